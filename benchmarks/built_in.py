"""Try for a better built-in model: python -m benchmarks.built_in --help"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import tyro

import resight
from benchmarks.harness import report
from resight.data.pictures import resized
from resight.inference.building import with_int8
from resight.models.network import load_network
from resight.spec.named import NAMED
from resight.training.packing import packed


def main(data: list[Path], elsewhere: list[Path], out: Path, epochs: float = 9) -> None:
    """Train `general`, store it as the built-in model is, and score the two in int8.

    Args:
        data: The sets to train on, such as Market-1501.
        elsewhere: Test sets from other cameras, such as VIPeR and CUHK01.
        out: The run folder. If the new model wins on every set, it gets a general.safetensors.
        epochs: The length of the run.
    """
    model = resight.train("general", data, out, epochs=epochs)
    paths = [sample.path for each in data for sample in resight.read_dataset(each).train]
    chosen = np.random.default_rng(0).permutation(paths)[:1000]
    pictures = np.stack([resized(str(path), model.spec.input.size) for path in chosen])
    weights = packed(load_network(model), torch.tensor(pictures).split(16))
    model = with_int8(replace(model, weights=weights), pictures[:250])
    wins = []
    for test in elsewhere:
        old, new = (100 * resight.evaluate(each, test, device="cpu").mAP for each in (None, model))
        report(f"mAP on {test.name}", f"{new:.1f}; the built-in model has {old:.1f}")
        wins.append(new > old)
    if all(wins):
        built_in = NAMED["general"].file
        print(f"Copy {model.save(out / built_in.name)} over {built_in}.")


if __name__ == "__main__":
    tyro.cli(main)
