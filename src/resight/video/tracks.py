"""A track: one person's boxes through a recording, and some looks at them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from resight.base.types import Array
from resight.metrics.neighbours import unit
from resight.video import boxes

CROPS = 6
"""The most that are stored of a track: the best from each of as many equal stretches of it."""
GAP = 1.0
"""Seconds without a box after which someone in a track file no longer counts as in view."""


@dataclass(frozen=True)
class Trail:
    """Where a person was, in the frames that were looked at."""

    frames: Array
    """Numbers from 1, as in MOT files."""
    seconds: Array
    boxes: Array

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.frames[rows], self.seconds[rows], self.boxes[rows])

    def then(self, later: Self) -> Self:
        """This trail, and what the other has after its end."""
        rest = later[later.frames > self.frames[-1]]
        return type(self)(
            np.concatenate([self.frames, rest.frames]),
            np.concatenate([self.seconds, rest.seconds]),
            np.concatenate([self.boxes, rest.boxes]),
        )

    def box_at(self, seconds: float) -> list[float]:
        """Before and after the trail, its first and its last."""
        box: list[float] = boxes.interpolate(np.array(seconds), self.seconds, self.boxes).tolist()
        return box

    def spans(self) -> Array:
        """The first and last second of each stretch in view, judged by the gaps between boxes."""
        steps = np.diff(self.seconds)
        # Video that is sampled sparsely has longer steps throughout.
        breaks = np.flatnonzero(steps > max(GAP, 2 * steps.min(initial=np.inf)))
        return np.column_stack([self.seconds[[0, *breaks + 1]], self.seconds[[*breaks, -1]]])

    def filled(self, spans: Array) -> Self:
        """With a box in every frame of the spans, on straight lines between the known ones."""
        rows = np.searchsorted(self.seconds, spans + np.array([-1e-6, 1e-6])) - [0, 1]
        frames = np.concatenate([np.arange(a, b + 1) for a, b in self.frames[rows]])
        seconds = np.interp(frames, self.frames, self.seconds)
        return type(self)(frames, seconds, boxes.interpolate(frames, self.frames, self.boxes))


@dataclass(frozen=True)
class Look:
    seconds: float
    quality: float
    crop: Image.Image
    vector: Array


@dataclass(frozen=True, eq=False)
class Track:
    id: int | None
    """Its number in a track file. The gallery numbers the others."""
    trail: Trail
    looks: Sequence[Look]
    """In time order."""

    @property
    def spans(self) -> Array:
        """When the person is in view. resight's own tracks have gaps only where that goes on."""
        return np.array([[self.start, self.end]]) if self.id is None else self.trail.spans()

    @property
    def start(self) -> float:
        return float(self.trail.seconds[0])

    @property
    def end(self) -> float:
        return float(self.trail.seconds[-1])

    def best_looks(self) -> list[Look]:
        """Best first, without those that are far worse than the best.

        A crop that is unlike the track's others shows a passer-by or a lamp post.
        """
        vectors = np.array([look.vector for look in self.looks])
        unlike = np.maximum(1 - vectors @ appearance(self.looks), 0.05)
        odd = np.maximum(unlike / np.quantile(unlike, 0.3), 1).tolist()
        looks = [replace(look, quality=look.quality / n**2) for look, n in zip(self.looks, odd)]
        ranked = sorted(thinned(looks, CROPS), key=lambda look: -look.quality)
        return [look for look in ranked if look.quality >= ranked[0].quality / 5]


def thinned(looks: Sequence[Look], most: int) -> list[Look]:
    """The best of each of `most` equal shares."""
    shares = np.array_split(np.arange(len(looks)), min(most, len(looks)))
    return [
        max((looks[n] for n in share.tolist()), key=lambda look: look.quality) for share in shares
    ]


def appearance(looks: Sequence[Look]) -> Array:
    """One unit vector, in which better crops count for more."""
    total = np.array([look.quality for look in looks]) @ np.array([look.vector for look in looks])
    vector: Array = unit(total[None])[0]
    return vector


def qualities(rows: Array, width: int, height: int) -> Array:
    """How good a crop each box makes: tall, inside the frame, and clear of the other boxes."""
    hidden = boxes.covered(rows[:, None], rows) * (1 - np.eye(len(rows)))
    clear = 1 - hidden.max(axis=1, initial=0)
    visible = boxes.covered(rows, np.array([0, 0, width, height]))
    at_edge = (rows[:, 0] < 1) | (rows[:, 2] > width - 1)
    shares = (0.05 + clear * visible) ** 2 * np.where(at_edge, 0.5, 1)
    found: Array = np.sqrt(boxes.heights(rows).clip(min=0)) * shares
    return found
