"""A copy of a video with labelled boxes."""

import colorsys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import av
from PIL import ImageDraw, ImageFont

from resight.base import files
from resight.base.progress import progress
from resight.video.coding import Coder, placed, shown
from resight.video.sources import open_recording

Mark = tuple[int, str, Sequence[float]]
"""A number that picks the colour, a label, and a box."""


def annotate(source: str, marks: Mapping[int, Sequence[Mark]], out: Path) -> None:
    """`marks` is by frame number. Each frame keeps its time."""
    font_of_size = cache(ImageFont.load_default)
    with (
        open_recording(source) as video,
        files.replacing(out) as file,
        av.open(file, "w", "mp4") as container,
        progress(out.name, video.expected, "frames") as advance,
    ):
        coder = Coder(container, video.rate, {"preset": "veryfast"})
        for frame in video:
            image, font = shown(frame), font_of_size(max(12, frame.height // 40))
            draw = ImageDraw.Draw(image)
            for number, label, stored_box in marks.get(frame.number, ()):
                box = placed(stored_box, frame, image)
                colour = tuple(
                    int(255 * c) for c in colorsys.hsv_to_rgb(number * 0.618 % 1, 0.7, 1)
                )
                corner = max(box[0], 0), max(box[1], frame.height // 30)
                draw.rectangle(box, outline=colour, width=2)
                draw.rectangle(draw.textbbox(corner, label, font, "ld"), colour)
                draw.text(corner, label, "black", font, "ld")
            coder.add(image, frame.seconds)
            advance(1)
        coder.finish()
