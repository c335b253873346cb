"""Finding the entries that are most like a vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from resight.base.errors import require
from resight.base.types import Array
from resight.gallery.entries import Condition, Entry, Filter, numbered, read_entries
from resight.gallery.store import Session
from resight.metrics.thresholds import Calibration, Verdict

MOST_MATCHES = 10_000


@dataclass(frozen=True)
class Match(Entry):
    score: float
    """Cosine similarity."""
    verdict: Verdict | None
    """None until the gallery or its model is calibrated."""


class Matches(list[Match]):
    """The matches, best first, with what their verdicts rest on."""

    def __init__(
        self, matches: Iterable[Match], searched: int, untimed: int, threshold: float | None
    ) -> None:
        super().__init__(matches)
        self.searched = searched
        """The entries that passed the filter."""
        self.untimed = untimed
        """The entries that a filter on time left out because theirs is not known."""
        self.threshold = threshold
        """A match above this is `same`. It rises with the number of entries searched."""


def overall_verdict(matches: Sequence[Match]) -> Verdict | None:
    """Whether a query's person is in the gallery: same, unknown, or None before calibration."""
    verdict = matches[0].verdict if matches else None
    return "unknown" if verdict == "different" else verdict


class Searcher:
    """It keeps the last filter's entries until the gallery changes."""

    def __init__(self) -> None:
        self._last: tuple[object, Array] = (None, np.empty(0, bool))

    def search(
        self, db: Session, vector: Array, top: int, where: Filter, calibration: Calibration | None
    ) -> Matches:
        require(1 <= top <= MOST_MATCHES, f"top must be from 1 to {MOST_MATCHES:,}, not {top}.")
        vectors = db.vectors
        size = vectors.dimensions
        require(
            vector.shape == (size,), f"The gallery's vectors are ({size},), not {vector.shape}."
        )
        allowed = self._allowed(db, where.condition(), vectors.rows)
        numbers, scores = vectors.nearest(vector.astype(np.float32), top, allowed)
        entries, searched = read_entries(db, numbered(numbers)), int(np.count_nonzero(allowed))
        threshold = calibration.search_threshold(searched) if calibration else None
        matches = (
            Match(
                **vars(entries[number]),
                score=score,
                verdict=calibration.verdict(score, threshold) if calibration else None,
            )
            for number, score in zip(numbers.tolist(), np.minimum(scores, 1).tolist())
        )
        return Matches(matches, searched, where.untimed(db), threshold)

    def _allowed(self, db: Session, where: Condition, rows: int) -> Array:
        key, (last_key, mask) = (db.setting("generation"), rows, where), self._last
        if key != last_key:
            if where[1]:
                mask = np.zeros(rows, bool)
                mask[db.numbers(f"SELECT number FROM entries e WHERE {where[0]}", *where[1])] = True
            else:
                mask = np.ones(rows, bool)
                mask[db.numbers("SELECT number FROM free_rows")] = False
            self._last = key, mask
        return mask
