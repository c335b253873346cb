"""Where a detector looks: at the whole frame, and closer wherever people may be too small."""

from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import count, product
from typing import NamedTuple

import numpy as np
from PIL import Image

from resight.base.threads import read_ahead, thread_map
from resight.base.types import Array
from resight.video import boxes
from resight.video.detectors.detector import Detector
from resight.video.frame import Frame
from resight.video.motion import changes

SMALL = 36
"""A person who is less tall in the detector's input is often missed."""
COMFORTABLE = 64
"""A close look makes them this tall, if that needs no more than MOST_ZOOM."""
MOST_ZOOM = 1.5
SEARCH_EVERY = 0.5
"""Seconds between close looks at movement that no box explains."""
SEARCHES, FOLLOWS = 2, 16
"""The most close looks in a frame: at such movement, and at small people who were found."""

NOBODY = np.empty((0, 5), np.float32)


def look_at_whole(detector: Detector, frame: Frame) -> Array:
    width, height = detector.whole_size(frame)
    rows = detector.run(frame.resized(width, height))
    rows[:, :4] *= np.tile([frame.width / width, frame.height / height], 2)
    return boxes.suppress_doubles(rows)


def least_height(detector: Detector, frame: Frame) -> float:
    """In the frame's pixels, how tall someone must be for a look at the whole to find them."""
    scale = detector.whole_size(frame)[1] / frame.height
    return SMALL / scale if 1.5 * scale < MOST_ZOOM else 0


class Window(NamedTuple):
    box: Array
    zoom: float


def window_at(frame: Frame, centre: Array, tall: float, size: tuple[int, int]) -> Window:
    """The part of the frame that fills an input of some size at the zoom for someone so tall."""
    limits, zoom = np.array([frame.width, frame.height]), min(COMFORTABLE / max(tall, 1), MOST_ZOOM)
    sides = np.minimum(np.divide(size, (zoom * frame.stretch, zoom)), limits).astype(int)
    corner = np.clip(centre - sides / 2, 0, limits - sides).astype(int)
    return Window(np.array([*corner, *corner + sides]), zoom)


def look_closely(detector: Detector, frame: Frame, window: Window) -> Array:
    """The small people in a window, without those whom its edge cuts."""
    box, crop = window.box, frame.crop(window.box)
    assert crop is not None
    size = np.clip(np.multiply(crop.size, window.zoom), 1, detector.size).astype(int).tolist()
    rows = detector.run(np.asarray(crop.resize(size, Image.Resampling.BILINEAR)))
    inner = (box > 0) & (box < [frame.width, frame.height] * 2)
    cut = np.hstack([rows[:, :2] < 3, rows[:, 2:4] > np.subtract(size, 3)]) & inner
    rows[:, :4] = rows[:, :4] * np.tile(boxes.sides(box) / size, 2) + np.tile(box[:2], 2)
    small = boxes.heights(rows) < 1.5 * least_height(detector, frame)
    kept: Array = rows[small & ~cut.any(axis=1)]
    return kept


def _tiles(detector: Detector, frame: Frame) -> list[Window]:
    """Overlapping windows that cover the frame at each zoom that shows more than the last."""
    windows, tall = [], least_height(detector, frame) / 1.5
    while tall > SMALL / MOST_ZOOM / 1.5:
        sides = boxes.sides(window_at(frame, np.zeros(2), 2 * tall, detector.size).box)
        steps = (
            np.linspace(own / 2, whole - own / 2, int(np.ceil((whole - own) / (0.7 * own))) + 1)
            for own, whole in zip(sides, (frame.width, frame.height))
        )
        windows += [window_at(frame, np.array(c), 2 * tall, detector.size) for c in product(*steps)]
        tall /= 2.5
    return windows


def _joined(whole: Array, close: Iterable[Array], confidence: float) -> Array:
    """A close look can take a part of someone large for a person of its own."""
    rows, sure = np.vstack([NOBODY, *close]), whole[whole[:, 4] >= confidence]
    if not len(rows):
        return whole
    part = (boxes.covered(rows[:, None], sure) > 0.7) & (boxes.overlap(rows[:, None], sure) < 0.4)
    return boxes.suppress_doubles(np.vstack([whole, rows[~part.any(axis=1)]]))


def scan_photograph(detector: Detector, frame: Frame) -> Array:
    close = thread_map(
        lambda window: look_closely(detector, frame, window),
        _tiles(detector, frame),
        _threads(detector),
    )
    return _joined(look_at_whole(detector, frame), close, detector.confidence)


def _threads(detector: Detector) -> int:
    return 0 if detector.one_core else 1


class Scanner:
    """Finds the people in one camera's frames, and spends nothing on those that show no change."""

    def __init__(self, detector: Detector, confidence: float) -> None:
        self.detector, self.confidence = detector, confidence
        self._found, self._searched, self._turn = NOBODY, -np.inf, count()
        self._looked_at: Frame | None = None

    def moved(self, before: Frame, after: Frame) -> bool:
        """Whether someone may have moved. A clock that is printed on the picture is nobody."""
        patches = changes(before, after)
        if not len(patches):
            return False
        at_rim = (patches[:, 3] < 0.15 * after.height) | (patches[:, 1] > 0.85 * after.height)
        if len(patches) > 4 or not at_rim.all() or boxes.heights(patches).max() > after.height / 12:
            return True
        for frame in (before, after):
            for window in self._windows(frame, patches, 4):
                rows = look_closely(self.detector, frame, window)
                if (rows[:, 4] > self.confidence / 2).any():
                    return True
            rows = look_at_whole(self.detector, frame)
            if boxes.shared_area(rows[rows[:, 4] > self.confidence / 2, None], patches).any():
                return True
        return False

    def scan(self, frames: Iterable[Frame]) -> Generator[tuple[Frame, Array, bool], None, None]:
        """Each frame, its boxes, and whether it differs from the one before."""

        def look(job: tuple[Frame, Array]) -> tuple[Frame, Array, Array]:
            frame, patches = job
            return frame, patches, look_at_whole(self.detector, frame) if len(patches) else NOBODY

        with closing(read_ahead((frame, self._changes(frame)) for frame in frames)) as jobs:
            for frame, patches, whole in thread_map(look, jobs, _threads(self.detector)):
                if len(patches):
                    self._look_closer(frame, patches, whole)
                yield frame, self._found, len(patches) > 0

    def look(self, frame: Frame) -> Array:
        """`scan` for one frame, on the caller's thread."""
        if len(patches := self._changes(frame)):
            self._look_closer(frame, patches, look_at_whole(self.detector, frame))
        return self._found

    def _changes(self, frame: Frame) -> Array:
        """The patches that differ from the last frame that was looked at."""
        whole = np.array([[0, 0, frame.width, frame.height]])
        patches = whole if self._looked_at is None else changes(self._looked_at, frame)
        if len(patches):
            self._looked_at = frame
        return patches

    def _look_closer(self, frame: Frame, patches: Array, whole: Array) -> None:
        windows = self._worth_a_close_look(frame, patches, whole)
        close = (look_closely(self.detector, frame, window) for window in windows)
        self._found = _joined(whole, close, self.confidence)

    def _worth_a_close_look(self, frame: Frame, patches: Array, whole: Array) -> list[Window]:
        least, sure = least_height(self.detector, frame), whole[whole[:, 4] >= self.confidence]
        before = self._found[self._found[:, 4] >= self.confidence / 2]
        lost = (boxes.overlap(before[:, None], sure) < 0.3).all(axis=1)
        windows = self._windows(frame, before[lost & (boxes.heights(before) < least)], FOLLOWS)
        if least and frame.seconds - self._searched >= SEARCH_EVERY:
            around = boxes.from_centres(boxes.centres(sure), 1.5 * boxes.sides(sure))
            explained = (
                boxes.covered(patches[:, None], np.vstack([around, *(w.box for w in windows)]))
                > 0.5
            )
            patches = patches[~explained.any(axis=1)]
            small = patches[boxes.heights(patches) < least]
            # Taking turns keeps a tree in the wind from getting every look.
            turn = next(self._turn)
            searches = self._windows(frame, np.roll(small, -7 * turn, axis=0), SEARCHES)
            if boxes.areas(patches).sum() > frame.width * frame.height / 2:  # the camera moves
                tiles = _tiles(self.detector, frame)
                searches = tiles[turn % max(len(tiles), 1) :][:1]
            if searches:
                self._searched = frame.seconds
            windows += searches
        return windows

    def _windows(self, frame: Frame, targets: Array, most: int) -> list[Window]:
        """Up to `most` windows that hold the targets, earlier ones first."""
        windows: list[Window] = []
        while len(targets) and len(windows) < most and least_height(self.detector, frame):
            few = len(targets) <= most - len(windows) or most <= SEARCHES
            size = (few and self.detector.patch) or self.detector.size
            # A patch has one person to show, so it can show them larger.
            tall = float(boxes.heights(targets[0])) / (1 if size == self.detector.size else 1.5)
            windows.append(window_at(frame, boxes.centres(targets[0]), tall, size))
            targets = targets[1:][boxes.covered(targets[1:], windows[-1].box) < 0.99]
        return windows
