"""What may follow the last step: a blend towards the start, and a shorter embedding."""

from dataclasses import replace

import numpy as np
import torch

from resight.metrics.fitting import main_axes
from resight.models.devices import autocast, training_dtype
from resight.models.network import Network
from resight.spec.model import Trained, Weights
from resight.training.statistics import BATCH, estimate
from resight.training.store import PictureStore

MEASURED, PROJECTED = 2048, 6000
"""How many pictures give the statistics of a blend, and the axes of a projection."""


def blend(network: Network, start: Weights, share: float, store: PictureStore, seed: int) -> None:
    """Move the weights in `start` this share of the way back, and estimate BatchNorm again.

    A long run on few people forgets what the start knew of everyone else (Wortsman et al. 2022).
    """
    weights = network.weights()
    for name, first in start.items():
        weights[name] = (1 - share) * weights[name] + share * first
    network.load(weights)
    rows = np.random.default_rng(seed).permutation(len(store.paths))[:MEASURED]
    batches = np.resize(rows, (max(1, len(rows) // BATCH), BATCH))
    network.load(weights | estimate(network, store, batches))


def projected(model: Trained, network: Network, store: PictureStore, seed: int) -> Trained:
    """The model, ending in a map onto the main axes of these pictures' embeddings."""
    rows = np.random.default_rng(seed).permutation(len(store.paths))[:PROJECTED]
    batches = np.resize(rows, (-(-len(rows) // BATCH), BATCH))
    network.to(store.device).eval()
    with torch.no_grad(), autocast(store.device, training_dtype(store.device)):
        found = [network(network.normalise(pixels)).cpu() for pixels in store.batches(batches)]
    axes = main_axes(torch.cat(found).numpy(), model.spec.dimensions)
    weights = model.weights | {"projection.weight": axes}
    return replace(model, spec=replace(model.spec, projection=True), weights=weights, graph=None)
