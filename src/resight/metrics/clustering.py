"""Joining vectors into groups along given edges."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from resight.base.types import Array
from resight.metrics.neighbours import nearest


def neighbour_edges(vectors: Array, k: int, threshold: float) -> Array:
    """The pairs [E, 2] among each vector's k nearest that score above the threshold, best first."""
    index, similarity, _ = nearest(vectors, k + 1)
    row, column = np.nonzero(similarity[:, 1:] > threshold)
    order = np.argsort(-similarity[row, column + 1], kind="stable")
    return np.stack([row, index[row, column + 1]], axis=1)[order]


class Groups:
    """Disjoint sets that never join a pair which is known to be apart, nor two different names."""

    def __init__(self, vectors: Array, apart: Array, names: Sequence[str | None] = ()) -> None:
        self.names = {item: name for item, name in enumerate(names) if name}
        self.parent = list(range(len(vectors)))
        self.sums, self.sizes = vectors.copy(), [1] * len(vectors)
        self.rivals: dict[int, set[int]] = defaultdict(set)
        for a, b in apart.tolist():
            self.rivals[a].add(b)
            self.rivals[b].add(a)

    def find(self, item: int) -> int:
        while self.parent[item] != item:
            self.parent[item] = self.parent[self.parent[item]]
            item = self.parent[item]
        return item

    def join(self, edges: Array, threshold: float = -np.inf) -> None:
        """Follow the edges in order, where two groups' mean similarity is above the threshold."""
        for edge in edges.tolist():
            a, b = sorted(map(self.find, edge), key=self.sizes.__getitem__, reverse=True)
            if a == b or b in self.rivals.get(a, ()):
                continue
            if self.sums[a] @ self.sums[b] <= threshold * self.sizes[a] * self.sizes[b]:
                continue
            if b in self.names and self.names.setdefault(a, self.names[b]) != self.names[b]:
                continue
            self.parent[b] = a
            self.sums[a] += self.sums[b]
            self.sizes[a] += self.sizes[b]
            for rival in self.rivals.pop(b, ()):
                self.rivals[rival].add(a)
                self.rivals[a].add(rival)

    def labels(self) -> Array:
        """Group numbers from 0, in order of first appearance."""
        numbers: dict[int, int] = {}
        roots = map(self.find, range(len(self.parent)))
        return np.array([numbers.setdefault(root, len(numbers)) for root in roots], np.int64)
