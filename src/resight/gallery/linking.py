"""Joining tracks into people."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from resight.base.errors import require
from resight.base.progress import note
from resight.base.types import Array
from resight.gallery.entries import Entry
from resight.gallery.gallery import Gallery
from resight.gallery.knowledge import Knowledge, gather_knowledge
from resight.metrics.clustering import Groups, neighbour_edges
from resight.metrics.neighbours import pair_similarity, unit
from resight.metrics.thresholds import Tail

LEAST_PAIRS = 50
NEIGHBOURS = 20


@dataclass(frozen=True)
class Person:
    label: str
    """Such as person-7. `search` and `forget` accept it until the next `link`."""
    name: str | None
    tracks: list[Entry]


def link(gallery: Gallery, threshold: float | None = None, exclusive: bool = False) -> list[Person]:
    """Group the gallery's tracks, and store each one's label.

    Without a `threshold` (a score, as `search` shows them), the tracks that were in view together
    set one. `exclusive` says that the cameras' views do not overlap.
    """
    require(threshold is None or -1 <= threshold <= 1, "The threshold is a score from -1 to 1.")
    known = gather_knowledge(gallery.store, "track IS NOT NULL", exclusive)
    require(known.entries, "The gallery has no tracks. Add videos with resight index.")
    people = []
    for number, tracks in enumerate(group_tracks(known, threshold), 1):
        label = f"person-{number}"
        name = next((track.person for track in tracks if track.person), None)
        people.append(Person(label, name, [replace(track, linked=label) for track in tracks]))
    with gallery.store.writing():
        gallery.store.amend([{"id": t.id, "linked": p.label} for p in people for t in p.tracks])
        gallery.store.maintain()
    return people


def group_tracks(known: Knowledge, threshold: float | None) -> list[list[Entry]]:
    vectors, cohesion = known.vectors, threshold
    if threshold is None or cohesion is None:
        # What all of a site's pictures share says nothing of who is in them.
        vectors = unit(vectors - vectors.mean(axis=0))
        threshold, cohesion = _own_thresholds(vectors, known.together)
    groups = Groups(vectors, known.apart, [entry.person for entry in known.entries])
    groups.join(known.same)
    groups.join(neighbour_edges(vectors, NEIGHBOURS, threshold), cohesion)
    members = defaultdict(list)
    for entry, label in zip(known.entries, groups.labels().tolist()):
        members[label].append(entry)
    return list(members.values())


def _own_thresholds(vectors: Array, together: Array) -> tuple[float, float]:
    """The score that joins two tracks, and the lower mean that their two groups must keep."""
    require(
        len(together) >= LEAST_PAIRS,
        f"Only {len(together)} pairs of tracks were in view together, and setting a threshold "
        f"takes {LEAST_PAIRS}. Give --threshold, a score as resight search shows them.",
    )
    # Above every known non-match, unless those far outnumber the tracks; higher in a large gallery.
    rate = np.clip(1 / (len(together) + 1), 1 / (40 * len(vectors)), 1 / (4 * len(vectors)))
    tail = Tail.of(pair_similarity(vectors, *together.T))
    note(f"{len(together):,} pairs of tracks in view together set the threshold.")
    return tail.threshold(float(rate)), tail.threshold(3 * float(rate))
