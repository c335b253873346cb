"""Try for a better built-in model: python -m benchmarks.built_in --help"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro

import resight
from benchmarks.harness import report
from resight.data.pictures import resized
from resight.inference.building import with_int8
from resight.spec.modelfile import BUILT_IN


def main(teacher: Path, market: Path, elsewhere: Path, out: Path, epochs: float = 90) -> None:
    """Distil `compact` on Market-1501, and score it in int8 beside the built-in model.

    Args:
        teacher: The model to distil from.
        market: Market-1501.
        elsewhere: A test set from other cameras, such as CUHK01.
        out: The run folder. If the new model wins on both sets, it gets a compact.safetensors.
        epochs: The length of the run.
    """
    model = resight.train("compact", market, out, teacher=str(teacher), epochs=epochs)
    halved = {name: array.astype(np.float16) for name, array in model.weights.items()}
    paths = np.random.default_rng(0).permutation(
        [s.path for s in resight.read_dataset(market).train]
    )
    pictures = [resized(str(path), model.spec.input.size) for path in paths[:256]]
    model = with_int8(replace(model, weights=halved, classifier=None), pictures)
    wins = []
    for data in (market, elsewhere):
        old, new = (100 * resight.evaluate(each, data, device="cpu").mAP for each in (None, model))
        report(f"mAP on {data.name}", f"{new:.1f}; the built-in model has {old:.1f}")
        wins.append(new > old)
    if all(wins):
        print(f"Copy {model.save(out / BUILT_IN.name)} over {BUILT_IN}.")


if __name__ == "__main__":
    tyro.cli(main)
