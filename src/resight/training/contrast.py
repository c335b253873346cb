"""Learning by contrast: against the batch's other pictures, and against everyone's centre."""

from itertools import permutations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from resight.base.types import Array
from resight.metrics.neighbours import nearest, unit

TEMPERATURE = 0.07
ORDERS = list(permutations(range(3)))
"""A person whose colour channels are in another order is a new person, with a centre of their own.

Label `order * people + person` stands for them.
"""
NEAREST = 10


def contrast_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Each picture must pick its own person's from among the batch's others."""
    itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    logits = (embeddings @ embeddings.T / TEMPERATURE).masked_fill(itself, -1e4)
    own = (labels[:, None] == labels) & ~itself
    return -((logits.log_softmax(dim=1) * own).sum(dim=1) / own.sum(dim=1).clamp(min=1)).mean()


class Centres(nn.Module):
    """A running unit mean for each person. A batch has one order of the colours."""

    vectors: Tensor
    neighbours: Tensor
    looked: Tensor

    def __init__(self, people: int, dimensions: int, orders: int) -> None:
        super().__init__()
        self.people = people
        self.register_buffer("vectors", 1e-6 * torch.randn(orders * people, dimensions))
        self.register_buffer("neighbours", torch.zeros(people, NEAREST, dtype=torch.long))
        self.register_buffer("looked", torch.tensor(-1))

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        """The loss against the centres, which then move halfway to the batch's pictures."""
        by_order = self.vectors.unflatten(0, (-1, self.people))
        rivals = by_order.index_select(0, labels[:1] // self.people)[0]
        loss = F.cross_entropy(embeddings @ rivals.T / TEMPERATURE, labels % self.people)
        means = F.normalize((labels[:, None] == labels).float() @ embeddings.detach(), dim=1)
        self.vectors[labels] = F.normalize(self.vectors[labels] + means, dim=1)
        return loss

    def look_alikes(self, sets: Array, occasion: int) -> Array:
        """The nearest people to each, within their set. One occasion always has one answer,
        so that a pass that is resumed draws the same batches."""
        if self.looked != occasion:
            vectors = unit(self.vectors[: self.people].cpu().numpy())
            found = np.empty((self.people, NEAREST), np.int64)
            for members in (np.flatnonzero(sets == number) for number in np.unique(sets)):
                index = nearest(vectors[members], min(NEAREST + 1, len(members)))[0]
                found[members] = members[index[:, np.arange(1, NEAREST + 1) % index.shape[1]]]
            self.neighbours.copy_(torch.as_tensor(found))
            self.looked.fill_(occasion)
        return self.neighbours.cpu().numpy()
