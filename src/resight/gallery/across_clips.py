"""Tracks that go on from the end of one clip into the next clip of the same camera."""

import os
from collections import defaultdict

import numpy as np

from resight.base.types import Array
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.sightings import Sightings
from resight.gallery.store import Session
from resight.metrics.neighbours import pair_similarity
from resight.video import track_repair

SEAMLESS = 1.5
"""Seconds. A path gives a clip's start only roughly, so clips this close count as touching."""


def continuations(db: Session, seen: Sightings, together: Array) -> list[tuple[int, int]]:
    """Pairs of entries, surest first, of which at least one is new."""
    likeness, vectors = track_repair.Likeness(), db.vectors.table
    strangers = pair_similarity(vectors, *seen.numbers[together[:500]].T)
    likeness.learn_scores(strangers, seen.steadiness[np.isfinite(seen.steadiness)][:500])
    by_source, scored = np.argsort(seen.sources, kind="stable"), []
    sources = seen.sources[by_source]

    def rows_of(source: int) -> Array:
        return by_source[slice(*np.searchsorted(sources, [source, source + 1]))]

    for earlier, seconds, later, pause in _touching(db, np.unique(sources)):
        ending, starting = rows_of(earlier), rows_of(later)
        for a in ending[seen.end[ending] > seconds - track_repair.LONGEST_GAP]:
            for b in starting[seen.start[starting] < track_repair.LONGEST_GAP]:
                first, second = seen.numbers[[a, b]].tolist()
                gap = seconds - seen.end[a] + pause + seen.start[b]
                alike = likeness(vectors[first], vectors[second])
                score = track_repair.evidence(db.trail(first), db.trail(second), gap, alike)
                if score > 0:
                    scored.append((score, first, second, not seen.linked[[a, b]].all()))
    pairs, left, entered = [], set(), set()
    for _, first, second, is_new in sorted(scored, reverse=True):
        if first not in left and second not in entered:
            left.add(first)
            entered.add(second)
            if is_new:
                pairs.append((first, second))
    return pairs


def _touching(db: Session, sources: Array) -> list[tuple[int, float, int, float]]:
    """A clip, its length, the clip that follows it, and the seconds between them."""
    query = f"""SELECT number, time, seconds, camera, path FROM sources
                WHERE number IN {LISTED} AND time NOT NULL AND NOT outdated ORDER BY time"""
    timelines: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
    found = []
    for number, time, seconds, camera, path in db.rows(query, listed(sources)):
        timeline = timelines[camera or os.path.dirname(path)]
        if timeline:
            earlier, length, end = timeline[-1]
            if -SEAMLESS <= time - end <= track_repair.LONGEST_GAP:
                found.append(
                    (earlier, length, number, 0.1 if time - end < SEAMLESS else time - end)
                )
        timeline.append((number, seconds, time + seconds))
    return found
