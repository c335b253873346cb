"""Telling a poster or a coat stand from a person: it never comes, goes or moves."""

import numpy as np

from resight.base.types import Array
from resight.video import boxes
from resight.video.frame import Frame
from resight.video.tracks import Track, Trail

KEPT = 32
"""Thumbnails, spread evenly over the footage so far."""
LEAST_SECONDS = 4.0
"""Less footage than this cannot tell a thing from someone who stands still."""
ALIKE, UNLIKE = 0.97, 0.6


class Scenery:
    def __init__(self) -> None:
        self._views: list[tuple[float, Array]] = []
        self._every = 0.5
        self._scale = np.ones(4)
        self._latest: tuple[float, Array] | None = None

    def see(self, frame: Frame) -> None:
        if self._latest and self._latest[1].shape != frame.thumbnail.shape:
            self._views = []
        self._latest = frame.seconds, frame.thumbnail
        self._scale = np.tile(
            frame.thumbnail.shape[::-1] / np.array([frame.width, frame.height]), 2
        )
        if not self._views or frame.seconds - self._views[-1][0] >= self._every:
            self._views.append(self._latest)
        if len(self._views) > KEPT:
            self._views, self._every = self._views[::2], 2 * self._every

    def without_fixtures(self, track: Track, now: float) -> Track | None:
        """A passer-by's track can also begin or end on a poster, and loses that part."""
        trail = track.trail
        if self._holds(trail, now):
            return None
        for end in (0, -1):
            away = np.flatnonzero(boxes.overlap(trail.boxes, trail.boxes[end]) < 0.7)
            if not len(away):
                break
            cut = away[0] if end == 0 else away[-1] + 1
            still, rest = (trail[:cut], trail[cut:]) if end == 0 else (trail[cut:], trail[:cut])
            beyond = now - still.seconds[-1] if end == 0 else still.seconds[0] - self._views[0][0]
            if np.ptp(still.seconds) > 1 and beyond > 3 * self._every and self._holds(still, now):
                trail = rest
        looks = [k for k in track.looks if trail.seconds[0] <= k.seconds <= trail.seconds[-1]]
        return Track(track.id, trail, looks) if looks else None

    def is_new(self, box: Array) -> bool:
        """Whether what the latest frame shows in a box was not there in most earlier ones."""
        assert self._latest is not None
        patches = self._patches(box[:4], [*self._views, self._latest])
        return patches is not None and bool(np.mean(patches[:-1] @ patches[-1] < UNLIKE) >= 0.5)

    def _patches(self, box: Array, views: list[tuple[float, Array]]) -> Array | None:
        """A spot in each view, as unit rows whatever the exposure. None if it is too small."""
        left, top, right, bottom = np.maximum(box * self._scale, 0).round().astype(int)
        patches = np.array([view[top:bottom, left:right].ravel() for _, view in views], float)
        if patches.shape[1] < 8:
            return None
        patches -= patches.mean(axis=1, keepdims=True)
        patches /= np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6
        return patches

    def _holds(self, trail: Trail, now: float) -> bool:
        """Whether the trail stays on one spot, which looks the same before, during and after."""
        usual = np.median(trail.boxes, axis=0)
        if now - self._views[0][0] < LEAST_SECONDS:
            return False
        if np.mean(boxes.overlap(trail.boxes, usual) > 0.6) < 0.8:
            return False
        times = np.array([seconds for seconds, _ in self._views])
        if (patches := self._patches(usual, self._views)) is None:
            return False
        during = np.abs(times - np.clip(times, trail.seconds[0], trail.seconds[-1])) <= self._every
        typical = np.median(patches[during] if during.any() else patches, axis=0)
        same = patches @ typical > ALIKE * max(float(np.linalg.norm(typical)), 0.9)
        # Passers-by hide it at times, so most views must do, on each side that has any.
        lasting = np.diff(times, append=max(now, times[-1] + 1e-3))
        sides = during, ~during & (times < trail.seconds[0]), ~during & (times > trail.seconds[-1])
        return all(np.average(same[s], weights=lasting[s]) >= 0.5 for s in sides if s.any())
