"""A copy of a video with labelled boxes."""

import colorsys
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont

from resight.base import files
from resight.base.progress import progress
from resight.video.sources import open_recording

Mark = tuple[int, str, Sequence[float]]
"""A number that picks the colour, a label, and a box."""


def annotate(source: str, marks: Mapping[int, Sequence[Mark]], out: Path) -> None:
    """`marks` is by frame number. Each frame keeps its time."""
    with (
        open_recording(source) as video,
        files.replacing(out) as file,
        av.open(file, "w", "mp4") as container,
        progress(out.name, video.expected, "frames") as advance,
    ):
        stream = container.add_stream("libx264", round(video.rate) or 1, {"preset": "veryfast"})
        stream.cctx.time_base = tick = Fraction(1, 1000)
        last = -1
        for frame in video:
            size = round(frame.width * frame.stretch), frame.height
            if last < 0:  # H.264 needs even sides
                stream.cctx.width, stream.cctx.height = size[0] // 2 * 2, size[1] // 2 * 2
                font = ImageFont.load_default(max(12, frame.height // 40))
            image = Image.fromarray(frame.pixels).resize(size, Image.Resampling.BILINEAR)
            draw = ImageDraw.Draw(image)
            for number, label, box in marks.get(frame.number, ()):
                box = [edge * scale for edge, scale in zip(box, (frame.stretch, 1) * 2)]
                colour = tuple(
                    int(255 * c) for c in colorsys.hsv_to_rgb(number * 0.618 % 1, 0.7, 1)
                )
                corner = max(box[0], 0), max(box[1], frame.height // 30)
                draw.rectangle(tuple(box), outline=colour, width=2)
                draw.rectangle(draw.textbbox(corner, label, font, "ld"), colour)
                draw.text(corner, label, "black", font, "ld")
            coded = av.VideoFrame.from_image(image)
            coded.pts = last = max(last + 1, round(frame.seconds / tick))
            coded.time_base = tick
            container.mux(stream.encode(coded))
            advance(1)
        container.mux(stream.encode())
