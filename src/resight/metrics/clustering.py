"""Joining items into groups along given edges."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from resight.base.types import Array


class Groups:
    """Disjoint sets that never join a pair which is known to be apart, nor two different names."""

    def __init__(
        self, count: int, apart: Array | None = None, names: Sequence[str | None] = ()
    ) -> None:
        self.names = {item: name for item, name in enumerate(names) if name}
        self.parent, self.sizes = list(range(count)), [1] * count
        self._rivals: dict[int, set[int]] = defaultdict(set)
        self._sums: Array | None = None
        self._times: list[tuple[float, float]] = []
        self._longest = np.inf
        if apart is not None:
            self.keep_apart(apart)

    def keep_apart(self, pairs: Array) -> None:
        for a, b in self.roots()[pairs].tolist():
            if a != b:
                self._rivals[a].add(b)
                self._rivals[b].add(a)

    def weigh_by(self, vectors: Array) -> None:
        """Let `join` go by the groups' mean similarity. It takes the array over."""
        roots = self.roots()
        members = np.flatnonzero(roots != np.arange(len(roots)))
        for member, root in zip(members.tolist(), roots[members].tolist()):
            vectors[root] += vectors[member]
        self._sums = vectors

    def limit_to(self, longest: float, times: Array) -> None:
        """Let `join` make no group without a name that lasts longer. NaN is no time."""
        roots = self.roots()
        low, high = np.full(len(roots), np.inf), np.full(len(roots), -np.inf)
        np.fmin.at(low, roots, times)
        np.fmax.at(high, roots, times)
        self._times, self._longest = list(zip(low.tolist(), high.tolist())), longest

    def find(self, item: int) -> int:
        while self.parent[item] != item:
            self.parent[item] = self.parent[self.parent[item]]
            item = self.parent[item]
        return item

    def mean(self, item: int) -> Array:
        assert self._sums is not None
        mean: Array = self._sums[self.find(item)] / self.sizes[self.find(item)]
        return mean

    def join(self, edges: Array, threshold: float | None = None) -> Array:
        """Follow the edges in order, and return which of them joined two groups.

        With a threshold, the two groups' mean similarity must be above it.
        """
        followed = np.zeros(len(edges), bool)
        for number, (first, second) in enumerate(edges.tolist()):
            a, b = self.find(first), self.find(second)
            if a != b and (threshold is None or self._belong_together(a, b, threshold)):
                followed[number] = self.unite(a, b)
        return followed

    def could_join(self, first: int, second: int) -> bool:
        """Whether they are two groups, which only their looks keep apart."""
        a, b = self.find(first), self.find(second)
        return a != b and not self._are_apart(a, b) and not self._would_last_too_long(a, b)

    def _belong_together(self, a: int, b: int, threshold: float) -> bool:
        assert self._sums is not None
        if self._would_last_too_long(a, b):
            return False
        return bool(self._sums[a] @ self._sums[b] > threshold * self.sizes[a] * self.sizes[b])

    def _are_apart(self, a: int, b: int) -> bool:
        named_apart = a in self.names and b in self.names and self.names[a] != self.names[b]
        return named_apart or b in self._rivals.get(a, ())

    def _would_last_too_long(self, a: int, b: int) -> bool:
        if not self._times or a in self.names or b in self.names:
            return False
        first, last = self._time_of_both(a, b)
        return last - first > self._longest

    def _time_of_both(self, a: int, b: int) -> tuple[float, float]:
        first, last = zip(self._times[a], self._times[b])
        return min(first), max(last)

    def unite(self, first: int, second: int) -> bool:
        """Whether the two are one group afterwards."""
        a, b = self.find(first), self.find(second)
        if a == b:
            return True
        if self.sizes[a] < self.sizes[b]:
            a, b = b, a
        if self._are_apart(a, b):
            return False
        if b in self.names:
            self.names[a] = self.names[b]
        self.parent[b] = a
        self.sizes[a] += self.sizes[b]
        if self._sums is not None:
            self._sums[a] += self._sums[b]
        if self._times:
            self._times[a] = self._time_of_both(a, b)
        for rival in self._rivals.pop(b, ()):
            self._rivals[rival].add(a)
            self._rivals[a].add(rival)
        return True

    def roots(self) -> Array:
        roots = np.array(self.parent, np.int64)
        while (roots != (above := roots[roots])).any():
            roots = above
        return roots

    def labels(self) -> Array:
        """Group numbers from 0, in order of first appearance."""
        _, first, inverse = np.unique(self.roots(), return_index=True, return_inverse=True)
        labels: Array = np.argsort(np.argsort(first))[inverse]
        return labels
