"""Writing pictures as H.264, and drawing boxes on them."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import av
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from resight.video.frame import Frame

TICK = Fraction(1, 1000)

Box = tuple[float, ...]


class Coder:
    """Adds a video stream to a container. Each picture keeps its time."""

    def __init__(self, container: Any, rate: float, options: dict[str, str]) -> None:
        self._container, self._last = container, -1
        self._stream = container.add_stream("libx264", round(rate) or 1, options)
        self._stream.cctx.time_base = TICK
        # Players guess by the size what a stream does not say.
        self._stream.cctx.colorspace = Colorspace.ITU601
        self._stream.cctx.color_range = ColorRange.MPEG

    def add(self, image: Image.Image, seconds: float) -> None:
        context = self._stream.cctx
        if self._last < 0:  # H.264 needs even sides
            context.width, context.height = (max(2, side // 2 * 2) for side in image.size)
        frame = av.VideoFrame.from_image(image)
        frame.pts = self._last = max(self._last + 1, round(seconds / TICK))
        frame.time_base = TICK
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._container.mux(self._stream.encode())


def shown(frame: Frame, most_pixels: float = float("inf")) -> Image.Image:
    """The frame in its true shape, and smaller if it has more pixels than that."""
    width = frame.width * frame.stretch
    scale = min(1, (most_pixels / (width * frame.height)) ** 0.5)
    size = max(2, round(width * scale)), max(2, round(frame.height * scale))
    is_stored_size = size == (frame.width, frame.height)
    return Image.fromarray(frame.pixels if is_stored_size else frame.resized(*size))


def placed(box: Sequence[float], frame: Frame, image: Image.Image) -> Box:
    """A box in the frame's stored pixels, as it lies in a picture that `shown` made of it."""
    scales = (image.width / frame.width, image.height / frame.height) * 2
    return tuple(float(edge) * scale for edge, scale in zip(box, scales))
