"""A track: one person's boxes through a video, and a few good crops."""

import math
from array import array

import numpy as np
from PIL import Image

from resight.base.types import Array
from resight.data.pictures import clip_box
from resight.video.decode import Frame

CROPS = 6
"""The most that a track keeps: the best from each of as many equal stretches of it."""


class Track:
    def __init__(self, number: int) -> None:
        self.id = number
        self.frames, self.seconds, self.boxes = array("i"), array("d"), array("f")
        self._stretch = 1
        self._best: list[tuple[float, Image.Image]] = []

    def observe(self, frame: Frame, box: Array, quality: float) -> None:
        """Add a box. One that covers nothing of the frame is ignored."""
        if (inside := clip_box(box, frame.width, frame.height)) is None:
            return
        if len(self.frames) == CROPS * self._stretch:
            pairs = zip(self._best[::2], self._best[1::2])
            self._best = [max(pair, key=lambda crop: crop[0]) for pair in pairs]
            self._stretch *= 2
        slot = len(self.frames) // self._stretch
        self.frames.append(frame.number)
        self.seconds.append(frame.seconds)
        self.boxes.extend(box.tolist())
        if slot == len(self._best) or quality > self._best[slot][0]:
            left, top, right, bottom = inside
            crop = Image.fromarray(frame.pixels[top:bottom, left:right].copy())
            crop.thumbnail((256, 512), Image.Resampling.BILINEAR)
            self._best[slot:] = [(quality, crop)]

    def best_crops(self) -> list[Image.Image]:
        """Best first, without those that are far worse than the best."""
        ranked = sorted(self._best, key=lambda crop: -crop[0])
        return [crop for quality, crop in ranked if quality >= ranked[0][0] / 3]


def qualities(boxes: Array, width: int, height: int) -> list[float]:
    """How good a crop each box makes: tall, inside the frame, and clear of the other boxes."""

    def shared(a: Array, b: Array) -> Array:
        sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
        area: Array = sides.clip(min=0).prod(axis=-1)
        return area

    area = np.maximum(shared(boxes, boxes), 1)
    overlaps = shared(boxes[:, None], boxes[None]) * (1 - np.eye(len(boxes)))
    clear = 1 - overlaps.max(axis=1, initial=0) / area
    visible = shared(boxes, np.array([0, 0, width, height])) / area
    at_edge = (boxes[:, 0] < 1) | (boxes[:, 2] > width - 1)
    heights = (boxes[:, 3] - boxes[:, 1]).clip(min=0).tolist()
    shares = ((0.05 + clear * visible) ** 2 * np.where(at_edge, 0.5, 1)).tolist()
    return [math.sqrt(tall) * share for tall, share in zip(heights, shares)]
