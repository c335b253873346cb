"""What is known of who is who without the model: names, judgements, and being seen together."""

from dataclasses import dataclass

import numpy as np

from resight.base.types import Array
from resight.gallery.entries import Condition, Entry, read_entries
from resight.gallery.sightings import Sightings
from resight.gallery.store import Session


@dataclass(frozen=True)
class Knowledge:
    entries: list[Entry]
    names: list[str | None]
    """Those that the user gave, and none that `link` guessed."""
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


def gather_knowledge(db: Session, where: Condition) -> Knowledge:
    seen, entries = Sightings.read(db, where), list(read_entries(db, where).values())
    confirmed, rejected = (
        seen.pairs(db.rows("SELECT a, b FROM judgements WHERE same = ?", same))
        for same in (True, False)
    )
    names = [None if entry.guess else entry.person for entry in entries]
    last: dict[str | None, int] = {}
    namesakes = []
    for row, entry in enumerate(entries):
        if seen.names[row] and not entry.guess:
            namesakes += [(last[entry.linked], row)] if entry.linked in last else []
            last[entry.linked] = row
    same = np.concatenate([confirmed, np.array(namesakes, int).reshape(-1, 2)])
    return Knowledge(
        entries, names, db.vectors.table[seen.numbers], same, seen.together(), rejected
    )
