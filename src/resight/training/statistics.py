"""BatchNorm statistics for each camera."""

import copy

import numpy as np
import torch
from torch.nn.modules.batchnorm import _BatchNorm

from resight.base.progress import progress
from resight.base.types import Array
from resight.models.devices import autocast, place, training_dtype
from resight.models.network import Network
from resight.spec.model import Weights
from resight.training.store import PictureStore

BATCH = 32


def camera_statistics(
    network: Network, store: PictureStore, cameras: Array, most: int, seed: int
) -> tuple[Weights, dict[int, Weights]]:
    """Site-wide statistics, and those of each camera that has a batch of pictures or more.

    Up to `most` pictures a camera are used.
    """
    rng = np.random.default_rng(seed)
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
            found[number] = estimate(network, store, rows)
            advance(rows.size)
    site = _pooled(list(found.values()), [len(pool) for pool in pools.values()])
    return site, {number: own for number, own in found.items() if number >= 0}


def estimate(network: Network, store: PictureStore, batches: Array) -> Weights:
    """Every BatchNorm's mean and variance over these batches."""
    network = copy.deepcopy(network).eval()
    place(network, store.device)
    layers = {name: each for name, each in network.named_modules() if isinstance(each, _BatchNorm)}
    for layer in layers.values():
        layer.reset_running_stats()
        layer.train().momentum = None  # a plain average over the batches
    with torch.no_grad(), autocast(store.device, training_dtype(store.device)):
        for pixels in store.batches(batches):
            network.features(network.normalise(pixels))
    weights = network.weights()
    return {key: weights[key] for n in layers for key in (f"{n}.running_mean", f"{n}.running_var")}


def _pooled(parts: list[Weights], shares: list[int]) -> Weights:
    """The statistics of a mixture."""
    pooled = {}
    for key in (key for key in parts[0] if key.endswith("running_mean")):
        spread = key.removesuffix("mean") + "var"
        pooled[key] = np.average([part[key] for part in parts], 0, shares)
        squares = [part[spread] + (part[key] - pooled[key]) ** 2 for part in parts]
        pooled[spread] = np.average(squares, 0, shares)
    return {key: value.astype(np.float32) for key, value in pooled.items()}
