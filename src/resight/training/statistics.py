"""BatchNorm statistics for each camera."""

import copy

import numpy as np
import torch
from torch.nn.modules.batchnorm import _BatchNorm

from resight.base.progress import progress
from resight.base.types import Array
from resight.models.devices import autocast, training_dtype
from resight.models.network import Network
from resight.spec.modelfile import Weights
from resight.training.store import PictureStore

BATCH = 32
FULL_GAP = 0.06
"""A camera whose last statistics are this far from the model's gets its own in full.

Market-1501's cameras are at 0.01 or less from the built-in model, and CUHK01's at 0.07 or more.
"""


def camera_statistics(
    network: Network, store: PictureStore, cameras: Array, most: int, seed: int, cautious: bool
) -> tuple[Weights, dict[int, Weights]]:
    """Site-wide statistics, and those of each camera that has a batch of pictures or more.

    Up to `most` pictures a camera are used. With `cautious`, a camera that is close to what the
    network knows moves only part of the way: there, estimates would cost more than they give.
    """
    rng, known = np.random.default_rng(seed), network.weights()
    numbers, counts = np.unique(cameras, return_counts=True)
    pools = {int(n): np.flatnonzero(cameras == n) for n in numbers[counts >= BATCH]}
    pools = pools or {-1: np.arange(len(cameras))}
    batches = {
        number: rng.permutation(rows)[: min(most, len(rows)) // BATCH * BATCH].reshape(-1, BATCH)
        for number, rows in pools.items()
    }
    found = {}
    with progress("Measuring cameras", sum(rows.size for rows in batches.values())) as advance:
        for number, rows in batches.items():
            found[number] = own = _estimate(network, store, rows)
            if cautious:
                trust = float(np.clip(_gap(own, known, rows.size) / FULL_GAP, 0, 1))
                found[number] = _pooled([own, known], [trust, 1 - trust])
            advance(rows.size)
    site = _pooled(list(found.values()), [len(pool) for pool in pools.values()])
    return site, {number: own for number, own in found.items() if number >= 0}


def _estimate(network: Network, store: PictureStore, batches: Array) -> Weights:
    network = copy.deepcopy(network).eval()
    network.to(store.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    layers = {name: each for name, each in network.named_modules() if isinstance(each, _BatchNorm)}
    for layer in layers.values():
        layer.reset_running_stats()
        layer.train().momentum = None  # a plain average over the batches
    with torch.no_grad(), autocast(store.device, training_dtype(store.device)):
        for pixels in store.batches(batches):
            network.features(network.normalise(pixels))
    weights = network.weights()
    return {key: weights[key] for n in layers for key in (f"{n}.running_mean", f"{n}.running_var")}


def _gap(own: Weights, known: Weights, pictures: int) -> float:
    """How far the last layer's statistics have moved, less what chance gives in such a sample."""
    *_, mean, variance = own
    before, after = known[variance] + 1e-5, own[variance] + 1e-5
    moved = (own[mean] - known[mean]) ** 2 / before + np.log(after / before) ** 2 / 2
    return float(moved.mean()) - 2 / pictures


def _pooled(parts: list[Weights], shares: list[float] | list[int]) -> Weights:
    """The statistics of a mixture."""
    pooled = {}
    for key in (key for key in parts[0] if key.endswith("running_mean")):
        spread = key.removesuffix("mean") + "var"
        pooled[key] = np.average([part[key] for part in parts], 0, shares)
        squares = [part[spread] + (part[key] - pooled[key]) ** 2 for part in parts]
        pooled[spread] = np.average(squares, 0, shares)
    return {key: value.astype(np.float32) for key, value in pooled.items()}
