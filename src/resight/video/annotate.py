"""A copy of a video with labelled boxes."""

import colorsys
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont

from resight.base import files
from resight.base.progress import progress
from resight.video.decode import Video

Mark = tuple[int, str, Sequence[float]]
"""A number that picks the colour, a label, and a box."""

HOLD = 0.5
"""Seconds for which boxes stay up over frames that the detector skipped."""


def annotate(source: str, marks: Mapping[int, Sequence[Mark]], out: Path) -> None:
    """`marks` is by frame number. Each frame keeps its time."""
    with (
        Video(source) as video,
        files.replacing(out) as file,
        av.open(file, "w", "mp4") as container,
        progress(out.name, video.frames, "frames") as advance,
    ):
        stream = container.add_stream("libx264", round(video.rate) or 1, {"preset": "veryfast"})
        stream.codec_context.time_base = tick = Fraction(1, 1000)
        shown: Sequence[Mark] = ()
        since, last = 0.0, -1
        for frame in video:
            if frame.number == 1:  # H.264 needs even sides
                stream.width, stream.height = frame.width // 2 * 2, frame.height // 2 * 2
                font = ImageFont.load_default(max(12, frame.height // 40))
            if frame.number in marks or frame.seconds - since > HOLD:
                shown, since = marks.get(frame.number, ()), frame.seconds
            image = Image.fromarray(frame.pixels)
            draw = ImageDraw.Draw(image)
            for number, label, box in shown:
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
