"""A timed picture, whatever it came from."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from PIL import Image

from resight.base.types import Array
from resight.data.pictures import clip_box

THUMBNAIL = 240 * 135
"""Pixels in the grey copy that shows what moves."""


class Frame:
    """Sizes and boxes are in the upright picture's stored pixels.

    `stretch` is how much wider than tall one of those pixels is shown.
    """

    number: int
    seconds: float
    width: int
    height: int
    stretch: float = 1.0

    @property
    def pixels(self) -> Array:
        """RGB [height, width, 3]."""
        raise NotImplementedError

    def resized(self, width: int, height: int, grey: bool = False) -> Array:
        raise NotImplementedError

    @cached_property
    def thumbnail(self) -> Array:
        shrink = max(2, (self.width * self.height / THUMBNAIL) ** 0.5)
        width, height = (max(4, round(side / shrink)) for side in (self.width, self.height))
        return self.resized(width, height, grey=True)

    def crop(self, box: Iterable[float]) -> Image.Image | None:
        """What the box shows, in its true shape. None if it covers nothing of the frame."""
        if (inside := clip_box(box, self.width, self.height)) is None:
            return None
        left, top, right, bottom = inside
        image = Image.fromarray(np.ascontiguousarray(self.pixels[top:bottom, left:right]))
        size = max(1, round(image.width * self.stretch)), image.height
        return image if size == image.size else image.resize(size, Image.Resampling.BILINEAR)


class ArrayFrame(Frame):
    def __init__(self, pixels: Array, seconds: float) -> None:
        self._pixels, self.number, self.seconds = pixels, 1, seconds
        self.height, self.width = pixels.shape[:2]

    @property
    def pixels(self) -> Array:
        return self._pixels


class PictureFrame(Frame):
    def __init__(self, image: Image.Image, number: int = 1, seconds: float = 0.0) -> None:
        self._image, self.number, self.seconds = image, number, seconds
        self.width, self.height = image.size

    @cached_property
    def pixels(self) -> Array:
        return np.asarray(self._image)

    def resized(self, width: int, height: int, grey: bool = False) -> Array:
        small = self._image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=1)
        return np.asarray(small.convert("L") if grey else small)
