"""Self-training against camera-aware proxies (after Wang et al. 2021).

A proxy is the mean embedding of one guessed person in one camera. In each camera, a picture must
pick its own person's proxy from among that camera's, so cameras' looks never tell people apart.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from resight.base.types import Array
from resight.metrics.pseudolabels import centres
from resight.models.network import Network
from resight.training.objective import Objective
from resight.training.sampler import identity_batches

TEMPERATURE = 0.07
FOLLOW = 0.3
"""How far a proxy moves toward each new embedding of its pictures."""


class Proxies(Objective):
    """Its labels are proxy numbers. Buffers have a row a picture, so shapes never change."""

    vectors: Tensor
    people: Tensor
    cameras: Tensor

    def __init__(self, network: Network, pictures: int, cameras: int) -> None:
        super().__init__(network)
        size = network.part_count * network.part_width
        self.register_buffer("vectors", torch.zeros(pictures, size))
        self.register_buffer("people", torch.zeros(pictures, dtype=torch.long))
        self.register_buffer("cameras", torch.zeros(pictures, cameras))

    def assign(self, vectors: Array, people: Array, cameras: Array) -> Array:
        """Make the proxies for these guesses, and return each picture's."""
        pairs, proxy = np.unique(np.stack([people, cameras], axis=1), axis=0, return_inverse=True)
        owner, camera = torch.as_tensor(pairs, device=self.people.device).T
        self.vectors[: len(pairs)] = torch.as_tensor(centres(vectors, proxy))
        self.people.fill_(-1)[: len(pairs)] = owner
        self.cameras.zero_()[: len(pairs)] = F.one_hot(camera, self.cameras.shape[1])
        return proxy

    def forward(self, pixels: Tensor, labels: Tensor) -> dict[str, Tensor]:
        embeddings = self.network(self.network.normalise(pixels))
        with torch.autocast(pixels.device.type, enabled=False):
            odds = (embeddings @ self.vectors.T.clone() / TEMPERATURE).exp()
            own = (odds * (self.people[labels, None] == self.people)) @ self.cameras
            present = own > 0
            # One cross-entropy for each camera in which the person has a proxy.
            losses = ((odds @ self.cameras).clamp(min=1e-20) / own.clamp(min=1e-20)).log() * present
            home = self.cameras[labels]
            across = (losses * (1 - home)).sum(dim=1) / (present.sum(dim=1) - 1).clamp(min=1)
            self._follow(embeddings.detach(), labels)
        return {"within": (losses * home).sum(dim=1).mean(), "across": across.mean()}

    def _follow(self, embeddings: Tensor, labels: Tensor) -> None:
        means = F.normalize((labels[:, None] == labels).float() @ embeddings, dim=1)
        self.vectors[labels] = F.normalize(self.vectors[labels].lerp(means, FOLLOW), dim=1)


def camera_batches(
    proxy: Array, cameras: Array, batch: int, steps: int, rng: np.random.Generator
) -> Array:
    """Batches that each come from one camera, so that BatchNorm learns to work per camera."""
    turns = rng.permutation(np.sort(cameras)[np.linspace(0, len(cameras) - 1, steps).astype(int)])
    batches = np.empty((steps, batch), np.int64)
    for camera, count in zip(*np.unique(turns, return_counts=True)):
        rows = np.flatnonzero(cameras == camera)
        names, local = np.unique(proxy[rows], return_inverse=True)
        people = min(batch // 2, len(names))
        drawn = identity_batches(local, people, -(-batch // people), count, rng)
        batches[turns == camera] = rows[drawn[:, :batch]]
    return batches
