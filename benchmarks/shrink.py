"""Store a model as the published ones are: python -m benchmarks.shrink --help"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import tyro

import resight
from resight.data.pictures import resized
from resight.inference.model_graphs import with_int8
from resight.models.devices import pick_device
from resight.models.network import load_network
from resight.training.packing import packed

RANGED = 250
"""How many of the pictures give the activations' ranges."""


def shrunk(model, data, count=1000):
    """The model with int8 weights and ranges that suit `count` of these sets' training pictures."""
    paths = [sample.path for each in data for sample in resight.read_dataset(each).train]
    chosen = np.random.default_rng(0).permutation(paths)[:count]
    pictures = np.stack([resized(str(path), model.spec.input.size) for path in chosen])
    device = pick_device(None)
    weights = packed(load_network(model).to(device), torch.tensor(pictures).to(device).split(16))
    return with_int8(replace(model, weights=weights, classifier=None), pictures[:RANGED])


def main(model: Path, data: list[Path], out: Path, pictures: int = 1000) -> None:
    """Round a model's weights to int8, in a quarter of the space.

    Args:
        model: A model file or a run folder.
        data: The sets that it was trained on.
        out: The file to write.
        pictures: How many training pictures the rounding is fitted to.
    """
    small = shrunk(resight.read_model(model).trainable("Shrinking"), data, pictures)
    print(f"Wrote {small.save(out)}, {out.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    tyro.cli(main)
