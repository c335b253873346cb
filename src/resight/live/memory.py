"""The gallery's latest and named entries, held where a new look can be scored against them."""

import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from resight.base.types import Array
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.sightings import Sightings
from resight.gallery.store import Session
from resight.live.score_scale import KEPT, Scale, View
from resight.live.stays import Match
from resight.metrics.neighbours import unit

MOST_ENTRIES = 50_000
SHORTLIST = 48


@dataclass
class Known:
    entry: str
    person: str
    camera: str | None


class Memory:
    """An entry that is too old to be matched gives its row to the next, so the size stays level."""

    def __init__(self, dimensions: int, within: float) -> None:
        self.within = within
        self.known: list[Known] = []
        self._rows: dict[str, int] = {}
        self._vectors = np.zeros((0, dimensions), np.float32)
        self._times = np.zeros(0)
        """When each entry ends. NaN for one that may be matched on any day."""

    @classmethod
    def read(cls, db: Session, within: float) -> "Memory":
        """Named entries first, and then the latest."""
        rows = db.rows(
            """SELECT e.number, e.id, p.id, camera, iif(e.name IS NULL, until, NULL)
               FROM entries e JOIN people p ON p.number = e.person
               WHERE e.name NOT NULL OR until IS NULL
               OR until > (SELECT coalesce(max(until), 0) FROM entries
                           WHERE track NOT NULL AND until <= ?) - ?
               ORDER BY e.name IS NULL, until DESC LIMIT ?""",
            *(time.time(), within, MOST_ENTRIES),
        )
        memory = cls(db.setting("dimensions"), within)
        memory.known = [Known(*row[1:4]) for row in rows]
        memory._rows = {known.entry: row for row, known in enumerate(memory.known)}
        memory._vectors = db.vectors.table[[row[0] for row in rows]]
        memory._times = np.array([row[4] for row in rows], float)
        return memory

    def teach(self, scale: Scale, db: Session) -> None:
        """What earlier runs saw of the site."""
        latest = self.known[: 8 * KEPT]
        for row in {(k.person, k.camera): row for row, k in enumerate(latest)}.values():
            scale.learn_person((latest[row].camera, self._vectors[row].copy()))
        seen = Sightings.read(db, (f"id IN {LISTED}", [listed(k.entry for k in latest)]))
        vectors = db.vectors.table[seen.numbers]
        for a, b in seen.together()[-KEPT:].tolist():
            scale.learn_strangers((seen.cameras[a], vectors[a]), (seen.cameras[b], vectors[b]))

    def put(self, known: Known, vector: Array, seen: float) -> None:
        if (row := self._rows.get(known.entry)) is None:
            row = self._rows[known.entry] = self._free_row(seen)
        elif np.isnan(self._times[row]):
            seen = np.nan
        self.known[row : row + 1] = [known]
        self._vectors[row], self._times[row] = vector, seen

    def _free_row(self, now: float) -> int:
        count = len(self.known)
        times = np.nan_to_num(self._times[:count], nan=np.inf)
        if count and (times.min() < now - self.within or count >= MOST_ENTRIES):
            row = int(times.argmin())
            del self._rows[self.known[row].entry]
            return row
        if count == len(self._vectors):
            more = max(64, count // 4)
            self._vectors = np.pad(self._vectors, ((0, more), (0, 0)))
            self._times = np.pad(self._times, (0, more))
        return count

    def has_seen(self, person: str, camera: str | None) -> bool:
        return any(k.person == person and k.camera == camera for k in self.known)

    def camera_of(self, entry: str) -> str | None:
        return self.known[self._rows[entry]].camera if entry in self._rows else None

    def count(self, now: float) -> int:
        """How many entries someone who is seen now is held against."""
        return len(self._usable(now))

    def _usable(self, now: float) -> Array:
        return np.flatnonzero(~(np.abs(self._times[: len(self.known)] - now) > self.within))

    def candidates(self, view: View, now: float, scale: Scale) -> dict[str, Match]:
        """For each of the likeliest people, their nearest entry and their score."""
        query, rows = scale.centred([view[0]], view[1][None])[0], self._usable(now)
        if len(rows) > SHORTLIST:
            rough = (self._vectors[: len(self.known)] @ query)[rows]
            rows = rows[np.argpartition(rough, -SHORTLIST)[-SHORTLIST:]]
        if not len(rows):
            return {}
        centred = scale.centred([self.known[row].camera for row in rows], self._vectors[rows])
        by_person = defaultdict(list)
        for place in np.argsort(-(centred @ query)).tolist():
            by_person[self.known[rows[place]].person].append(place)
        found = {}
        for person, places in by_person.items():
            # Other views vouch for the nearest, but another day's clothes do not count against.
            score = centred[places[0]] @ query
            pooled = unit(centred[places[:4]].sum(axis=0, keepdims=True))[0] @ query
            found[person] = Match(self.known[rows[places[0]]].entry, float(max(score, pooled)))
        return found
