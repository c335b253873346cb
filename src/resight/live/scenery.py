"""What a fixed camera shows where nobody is, to tell when a post or a sign hides someone."""

import numpy as np

from resight.base.types import Array
from resight.video.frame import Frame

ROWS = 180
"""About how many rows of the frame's pixels are kept."""
EVERY = 1.0
"""Seconds between updates."""
SAME = 16
"""The most that any colour of an unchanged pixel differs, of 255."""
SCREENED = 0.4
"""The share of a box's middle that must be scenery, for its person to count as hidden."""


class Scenery:
    def __init__(self, width: int, height: int) -> None:
        self._step = step = max(1, height // ROWS)
        self._pixels = np.full((-(-height // step), -(-width // step), 3), np.nan, np.float32)
        self._updated = -np.inf

    def update(self, frame: Frame, rows: Array) -> None:
        """Remember all that lies outside the boxes."""
        if abs(frame.seconds - self._updated) < EVERY:
            return
        is_free = np.ones(self._pixels.shape[:2], bool)
        for box in rows:
            is_free[self._cells(box)] = False
        np.copyto(self._pixels, self._sample(frame), where=is_free[..., None])
        self._updated = frame.seconds

    def screens(self, frame: Frame, box: Array) -> bool:
        """Whether much of where the person should be looks as it does without them."""
        quarter = (box[2] - box[0]) / 4
        middle = self._cells(box + np.array([quarter, 0, -quarter, 0]))
        gaps = np.abs(self._sample(frame)[middle] - self._pixels[middle]).max(axis=2)
        return bool((gaps <= SAME).sum() > SCREENED * gaps.size)

    def _sample(self, frame: Frame) -> Array:
        return frame.pixels[:: self._step, :: self._step]

    def _cells(self, box: Array) -> tuple[slice, slice]:
        left, top, right, bottom = np.ceil(box.clip(0, 1e6) / self._step).astype(int)
        return slice(top, bottom), slice(left, right)
