"""From frames and their boxes to finished tracks, one frame at a time."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from resight.base.types import Array
from resight.video import boxes, track_repair
from resight.video.fixtures import Scenery
from resight.video.frame import Frame
from resight.video.tracker import DOUBTFUL, Tracker
from resight.video.tracks import Look, Track, Trail, qualities, thinned

Embed = Callable[[Sequence[Image.Image]], Array]

LOOK_EVERY = 1.0
"""Seconds between the crops that are embedded of someone near others."""
LOOKS_A_SECOND = 8
"""In a crowd, each person gets a share of this many."""
MOST_LOOKS = 32
MEND_EVERY = 10.0
SURE_BOXES = 3
"""A track needs so many sure boxes, or half a second's worth if that is fewer.

A doubtful box counts as half.
"""


def look_at(embed: Embed, seconds: float, quality: float, crop: Image.Image) -> Look:
    if crop.height > 512:
        crop = crop.reduce(-(-crop.height // 512))
    return Look(seconds, quality, crop, embed([crop])[0])


class Pace(NamedTuple):
    """The usual step between the frames that are looked at."""

    frames: int
    seconds: float


class _Growing:
    """A track that may still get boxes."""

    def __init__(self, seconds: float) -> None:
        self.rows: list[tuple[float, ...]] = []
        self.looks: list[Future[Look]] = []
        self.best: tuple[float, float, Image.Image] | None = None
        """The time, quality and crop of the best box since the last look."""
        self.start = self.looked = self.end = seconds
        self.met = False
        """Whether anyone came close since the last look, so that the track may have jumped."""

    def trail(self) -> Trail:
        rows = np.array(self.rows)
        return Trail(rows[:, 0].astype(np.int32), rows[:, 1], rows[:, 2:6].astype(np.float32))


class Follower:
    """Follows the people in one camera's frames. Crops are embedded on the `pool` meanwhile."""

    def __init__(
        self, embed: Embed, pool: Executor, tracker: Tracker, pace: Pace, keep_still: bool = False
    ) -> None:
        self._embed, self._pool, self._tracker = embed, pool, tracker
        self._growing: dict[int, _Growing] = {}
        self._ended: list[_Growing] = []
        self._mended: list[Track] = []
        self._embedding: deque[Future[Look]] = deque()
        self._likeness, self._scenery = track_repair.Likeness(), Scenery()
        self._pace, self._keep_still = pace, keep_still
        self._number, self._seconds, self._due = 0, 0.0, -np.inf
        self._first = np.inf
        self.fixtures = 0
        """How many tracks were dropped for never coming, going or moving."""

    @property
    def settled(self) -> float:
        """Every track that begins before this second has been given out."""
        kept = [*self._growing.values(), *self._ended]
        return min([self._seconds, *(t.start for t in kept), *(t.start for t in self._mended)])

    def update(self, frame: Frame, rows: Array, changed: bool = True) -> list[Track]:
        """Take a frame's rows of box and score. Returns the tracks that are now finished."""
        self._first = min(self._first, frame.seconds)
        skipped, gap = frame.number - self._number, frame.seconds - self._seconds
        if self._tracker.pauses and skipped > 3 * self._pace.frames + 1:
            self._hold(frame.number - 1, frame.seconds - gap / skipped)
        elif gap > max(track_repair.LONGEST_GAP, 3 * self._pace.seconds):  # the recording paused
            self._tracker.lose_everyone()
        self._number, self._seconds = frame.number, frame.seconds
        self._scenery.see(frame)
        rows = rows[boxes.covered(rows, np.array([0, 0, frame.width, frame.height])) > 0.1]
        ids = self._tracker.update(frame, rows)
        for lost in self._growing.keys() - self._tracker.live:
            self._end(lost)
        self._observe(frame, rows[ids > 0], ids[ids > 0].tolist(), changed)
        if frame.seconds < self._due:
            return []
        self._due = frame.seconds + MEND_EVERY
        return self._release()

    def finish(self, number: int, seconds: float) -> list[Track]:
        """The remaining tracks, given the number and the time of the very last frame."""
        self._hold(number, seconds)
        for id in list(self._growing):
            self._end(id)
        self._seconds = seconds
        return self._release(everything=True)

    def _hold(self, number: int, seconds: float) -> None:
        """Frames were left out up to this one because nothing moved, so everyone is still there."""
        for track in self._growing.values() if self._tracker.pauses else ():
            if track.end == self._seconds and track.rows[-1][0] < number:
                track.rows.append((number, seconds, *track.rows[-1][2:]))

    def _observe(self, frame: Frame, rows: Array, ids: list[int], changed: bool) -> None:
        wide = boxes.from_centres(boxes.centres(rows), 1.3 * boxes.sides(rows))
        near = (boxes.shared_area(wide[:, None], wide) > 0).sum(axis=1) > 1
        every = max(LOOK_EVERY, len(ids) / LOOKS_A_SECOND)
        worth = qualities(rows, frame.width, frame.height) * rows[:, 4] ** 2
        for id, row, quality, met in zip(ids, rows.tolist(), worth.tolist(), near):
            track = self._growing.setdefault(id, _Growing(frame.seconds))
            track.met |= met or frame.seconds - track.end > 2.5 * self._pace.seconds
            age = frame.seconds - track.start
            wait = min(age / 4, 3 + age / 30) if track.met else age / 3
            if frame.seconds - track.looked >= max(every, wait):
                self._take_look(track)
                track.looked, track.met = frame.seconds, met
            track.rows.append((frame.number, frame.seconds, *row))
            track.end = frame.seconds
            fresh = changed or not track.looks
            better = track.best is None or quality > 1.05 * track.best[1]
            if fresh and better and (crop := frame.crop(row[:4])):
                track.best = frame.seconds, quality, crop

    def _take_look(self, track: _Growing) -> None:
        if track.best:
            track.looks.append(self._pool.submit(look_at, self._embed, *track.best))
            track.best = None
            self._embedding.append(track.looks[-1])
            if len(self._embedding) > 64:
                self._embedding.popleft().result()

    def _end(self, id: int) -> None:
        track = self._growing.pop(id)
        scores = np.array([row[6] for row in track.rows]) / self._tracker.confidence
        sure = np.sum(scores >= 1) + np.sum((scores >= DOUBTFUL) & (scores < 1)) / 2
        stayed = scores.min() >= 1 and track.rows[-1][1] - track.start > 1  # in frames left out
        if stayed or sure >= min(SURE_BOXES, 0.5 / self._pace.seconds):
            self._take_look(track)
            if track.looks:
                self._ended.append(track)

    def _release(self, everything: bool = False) -> list[Track]:
        """Mend the tracks that have ended, and give out those that nothing can continue."""
        ended = [Track(None, t.trail(), [look.result() for look in t.looks]) for t in self._ended]
        self._ended = []
        self._likeness.learn(ended)
        pieces = [piece for track in ended for piece in track_repair.split(track, self._likeness)]
        people = pieces
        if not self._keep_still:
            people = [t for p in pieces if (t := self._scenery.without_fixtures(p, self._seconds))]
        self.fixtures += len(pieces) - len(people)
        tracks = track_repair.join([*self._mended, *people], self._likeness)
        starts = [self._seconds, *(track.start for track in self._growing.values())]

        def may_go_on(track: Track) -> bool:
            gaps = np.array(starts) - track.end
            return bool(
                ((gaps >= -track_repair.LONGEST_OVERLAP) & (gaps <= track_repair.LONGEST_GAP)).any()
            )

        held = [] if everything else list(filter(may_go_on, tracks))
        self._mended = [replace(t, looks=thinned(t.looks, MOST_LOOKS)) for t in held]
        done = sorted((track for track in tracks if track not in held), key=lambda t: t.start)
        others = [
            *(track.trail for track in tracks),
            *(t.trail() for t in self._growing.values() if done),
        ]
        # At either end of a clip, a moment may be all that there is to see of someone.
        return [
            track
            for track in done
            if track.start <= self._first
            or (everything and track.end >= self._seconds)
            or not track_repair.is_glitch(track, others)
        ]
