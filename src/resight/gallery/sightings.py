"""Many entries as columns, and which of them were in view together."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from resight.base.types import Array
from resight.gallery.catalogue import Catalogue
from resight.gallery.entries import Condition


@dataclass(frozen=True)
class Sightings:
    """In order of number. What is not known is NaN, None or -1."""

    numbers: Array
    sources: Array
    people: Array
    sure: Array
    inherited: Array
    linked: Array
    start: Array
    end: Array
    time: Array
    until: Array
    steadiness: Array
    names: tuple[str | None, ...]
    cameras: tuple[str | None, ...]
    spans: tuple[str | None, ...]

    @classmethod
    def read(cls, db: Catalogue, where: Condition) -> "Sightings":
        rows = db.rows(
            f"""SELECT number, source, coalesce(person, -1), sure, inherited, linked, start, end,
                       time, until, steadiness, name, camera, spans
                FROM entries e WHERE {where[0]} ORDER BY number""",
            *where[1],
        )
        columns = list(zip(*rows)) or [()] * 14
        arrays: list[Any] = [np.array(column, np.int64) for column in columns[:6]]
        arrays += [np.array(column, float) for column in columns[6:11]]
        return cls(*arrays, *columns[11:])

    def __len__(self) -> int:
        return len(self.numbers)

    def rows(self, numbers: object) -> Array:
        """Where entries are in the columns."""
        return np.searchsorted(self.numbers, np.asarray(numbers, np.int64))

    def pairs(self, numbers: object) -> Array:
        """Pairs of entries as pairs of rows, without those that reach outside."""
        pairs = np.asarray(numbers, np.int64).reshape(-1, 2)
        return self.rows(pairs[np.isin(pairs, self.numbers).all(axis=1)])

    def together(self, exclusive: bool = False) -> Array:
        """Pairs [N, 2] of rows that were in view at one moment, and so are two people.

        `exclusive` says that the cameras' views do not overlap, so nobody is in two at once.
        """
        rows, first, last = self._in_view()
        pairs = [rows[_overlapping(self.sources[rows], first, last)]]
        if exclusive:
            offset = (self.time - self.start)[rows]
            cameras = np.unique([c or "" for c in self.cameras], return_inverse=True)[1]
            known = np.isfinite(offset) & np.array(self.cameras, bool)[rows]
            times = (first + offset)[known], (last + offset)[known]
            across = rows[known][_overlapping(np.zeros(known.sum(), int), *times)]
            pairs.append(across[cameras[across[:, 0]] != cameras[across[:, 1]]])
        low, high = np.sort(np.concatenate(pairs), axis=1).T
        keys = np.sort(low * len(self) + high)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return np.column_stack(np.divmod(keys, max(len(self), 1)))

    def _in_view(self) -> tuple[Array, Array, Array]:
        """The row, first second and last second of each stretch in which a track is in view."""
        unbroken = np.flatnonzero(np.isfinite(self.start) & ~np.array(self.spans, bool))
        broken = [(row, *span) for row, s in enumerate(self.spans) if s for span in json.loads(s)]
        whole = np.column_stack([unbroken, self.start[unbroken], self.end[unbroken]])
        rows, first, last = np.vstack([whole, np.reshape(broken, (-1, 3))]).T
        return rows.astype(np.int64), first, last


def _overlapping(clocks: Array, first: Array, last: Array) -> Array:
    """Pairs of spans that overlap on one clock."""
    order = np.lexsort((first, clocks))
    # Complex numbers sort by their real part first.
    begins, ends = (clocks[order] + 1j * times[order] for times in (first, last))
    counts = np.searchsorted(begins, ends, "right") - np.arange(len(order)) - 1
    earlier = np.repeat(np.arange(len(order)), counts)
    later = earlier + 1 + np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    pairs: Array = order[np.column_stack([earlier, later])]
    return pairs
