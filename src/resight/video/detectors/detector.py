"""What every detector offers."""

import math

import numpy as np

from resight.base.types import Array
from resight.video.frame import Frame

GREY = 114
"""What YOLO models saw around their pictures in training."""
FAINTEST = 0.1
"""Boxes that score less are never of use."""


class Detector:
    """It may be shared between threads. Rows are left, top, right, bottom and score."""

    name: str
    """What `--detector` takes to get it again."""
    size: tuple[int, int]
    """The width and height of its usual input."""
    any_shape = False
    """Whether it takes other shapes than that."""
    patch: tuple[int, int] | None = None
    """A smaller input that suits a close look at one person."""
    confidence = 0.5
    """The score from which a box is more likely a person than not."""
    fps = 6.0
    """The frames a second that are worth its cost."""
    one_core = True
    """Whether a call keeps to one core, so that several can run at once."""

    def run(self, pixels: Array) -> Array:
        """The people in RGB pixels that are no larger than `size`, with double boxes left in."""
        raise NotImplementedError

    def whole_size(self, frame: Frame) -> tuple[int, int]:
        """The width and height at which a whole frame is looked at."""
        width, height = frame.width * frame.stretch, frame.height
        if self.any_shape:
            scale = math.sqrt(self.size[0] * self.size[1] / (width * height))
            scale = 32 * max(1, round(scale * width / 32)) / width
        else:
            scale = min(self.size[0] / width, self.size[1] / height)
        return max(1, round(width * scale)), max(1, round(height * scale))


def planes(pixels: Array, width: int, height: int) -> Array:
    """float32 [1, 3, height, width], padded at the right and bottom."""
    batch = np.full((1, 3, height, width), GREY, np.float32)
    batch[0, :, : pixels.shape[0], : pixels.shape[1]] = pixels.transpose(2, 0, 1)
    return batch


def scored(boxes: Array, scores: Array) -> Array:
    keep = scores > FAINTEST
    return np.column_stack([boxes[keep], scores[keep]]).astype(np.float32)
