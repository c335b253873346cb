"""From one live camera's frames to the boxes and track ids that are surely people."""

from dataclasses import dataclass

import numpy as np

from resight.base.types import Array
from resight.video import boxes
from resight.video.detectors.detector import Detector
from resight.video.fixtures import Scenery
from resight.video.frame import Frame
from resight.video.scanning import Scanner
from resight.video.site import Area, outside
from resight.video.tracker import Tracker

SURE_BOXES = 3
MOVED = 0.6
"""A box that overlaps its track's first less than this has moved."""


@dataclass
class _Candidate:
    first: Array
    since: float | None
    sure: int = 0
    is_person: bool = False


class Spotter:
    """A flicker, a second box on someone and a poster never get as far as an id."""

    def __init__(
        self, detector: Detector, confidence: float, ignore: tuple[Area, ...], keep_still: bool
    ) -> None:
        self._scanner, self._tracker = Scanner(detector, confidence), Tracker(confidence, False)
        self._scenery, self._ignore, self._keep_still = Scenery(), ignore, keep_still
        self._candidates: dict[int, _Candidate] = {}

    def end_wait(self, track: int) -> float | None:
        """When the track's first box was seen, if it has not had an id before."""
        own = self._candidates[track]
        since, own.since = own.since, None
        return since

    def update(self, frame: Frame) -> tuple[Array, list[int]]:
        size = frame.width, frame.height
        rows = self._scanner.look(frame)
        rows = outside(rows[boxes.covered(rows, np.array([0, 0, *size])) > 0.1], self._ignore, size)
        self._scenery.see(frame)
        tracks = self._tracker.update(frame, rows)
        self._candidates = {t: c for t, c in self._candidates.items() if t in self._tracker.live}
        rows, tracks = rows[tracks > 0], tracks[tracks > 0]
        shared = boxes.covered(rows[:, None], rows)
        lies_on_older = (np.maximum(shared, shared.T) > 0.7) & (tracks < tracks[:, None])
        for track, row, older in zip(tracks.tolist(), rows, lies_on_older):
            own = self._candidates.setdefault(track, _Candidate(row, frame.seconds))
            own.sure += bool(row[4] >= self._tracker.confidence and not older.any())
            if not own.is_person and own.sure >= SURE_BOXES:
                has_moved = bool(boxes.overlap(own.first, row) < MOVED)
                own.is_person = self._keep_still or has_moved or self._scenery.is_new(row)
        people = [self._candidates[track].is_person for track in tracks.tolist()]
        return rows[people, :4].astype(float), tracks[people].tolist()
