"""What is known of who is who without the model: names, judgements, and being seen together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from resight.base.types import Array
from resight.gallery.entries import SHOWN, Entry, vectors_of
from resight.gallery.store import Store

GAP = 1.0
"""Seconds without a box after which a track no longer counts as in view."""


@dataclass(frozen=True)
class Knowledge:
    entries: list[Entry]
    vectors: Array
    same: Array
    """Pairs [N, 2] of entries that are one person, by name or by a user's word."""
    together: Array
    """Pairs of tracks that were in view at the same moment."""
    rejected: Array
    """Pairs that a user found to be two people."""

    @property
    def apart(self) -> Array:
        return np.concatenate([self.together, self.rejected])


def gather_knowledge(store: Store, where: str | None = None, exclusive: bool = False) -> Knowledge:
    """`exclusive` says that cameras' views do not overlap, so nobody is in two at once."""
    table = store.select([*SHOWN, "seconds", "vector"], where).sort_by(
        [("path", "ascending"), ("start", "ascending"), ("id", "ascending")]
    )
    entries = [Entry(**row) for row in table.select(SHOWN).to_pylist()]
    number = {entry.id: row for row, entry in enumerate(entries)}
    judged: dict[bool, list[tuple[int, int]]] = {True: [], False: []}
    for a, b, same in store.manifest.judgements:
        if a in number and b in number:
            judged[same].append((number[a], number[b]))
    last: dict[str, int] = {}
    for row, entry in enumerate(entries):
        if entry.person:
            judged[True] += [(last[entry.person], row)] if entry.person in last else []
            last[entry.person] = row

    clocks = defaultdict(list)
    for row, (entry, seconds) in enumerate(zip(entries, table["seconds"])):
        if entry.start is None:
            continue
        for first, final in _in_view(seconds.values.to_numpy()):
            clocks[entry.path].append((first, final, row))
            if exclusive and entry.time and entry.camera:
                offset = entry.time.timestamp() - entry.start
                clocks[""].append((first + offset, final + offset, row))
    together = {
        (a, b)
        for clock, spans in clocks.items()
        for a, b in _overlapping(spans)
        if clock or entries[a].camera != entries[b].camera
    }
    pairs = (judged[True], sorted(together), judged[False])
    return Knowledge(entries, vectors_of(table), *(np.array(p, int).reshape(-1, 2) for p in pairs))


def _in_view(seconds: Array) -> list[tuple[float, float]]:
    steps = seconds[1:] - seconds[:-1]
    # Video that is sampled sparsely has longer steps throughout.
    breaks = np.flatnonzero(steps > max(GAP, 2 * steps.min())) if len(steps) else np.array([], int)
    return list(zip(seconds[[0, *breaks + 1]].tolist(), seconds[[*breaks, -1]].tolist()))


def _overlapping(spans: Sequence[tuple[float, float, int]]) -> list[tuple[int, int]]:
    pairs: list[tuple[int, int]] = []
    active: list[tuple[float, int]] = []
    for first, final, row in sorted(spans):
        active = [(until, other) for until, other in active if until >= first]
        pairs += [(min(row, other), max(row, other)) for _, other in active]
        active.append((final, row))
    return pairs
