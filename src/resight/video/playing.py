"""A stretch of a recording as any browser plays it, without the people who were forgotten."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from io import BytesIO

import av
import numpy as np
from PIL import Image, ImageDraw

from resight.base.types import Array
from resight.video import boxes
from resight.video.coding import Box, Coder, placed, shown
from resight.video.frame import Frame
from resight.video.recording import UnreadableVideo
from resight.video.sources import open_recording
from resight.video.tracks import Trail

FPS, PIXELS = 15, 1024 * 576
"""The most that is played. A still has all its pixels."""
CODING = {"preset": "ultrafast", "tune": "zerolatency", "crf": "25", "g": "30", "threads": "1"}
FRAGMENTS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "200000"}
OUTLINE, COVER = (255, 212, 59), (64, 64, 64)
LINGER = 1.0
"""Seconds for which a cover comes before and stays after a track, which a detector cuts short."""


@dataclass(frozen=True)
class Footage:
    path: str
    stamp: str
    """It changes when the file does."""
    rate: float | None
    """The frame rate that it was indexed at, if it has none of its own."""
    seconds: float
    """Its length when it was indexed."""
    forgotten: Sequence[Trail] = field(compare=False)

    def still(self, seconds: float, trails: Sequence[Trail]) -> tuple[Image.Image, list[Box]]:
        """The frame at this time, or the next, and where the trails are in it."""
        with _decoding_a_still:
            own, frame = _frame_at(self, seconds)
            image = self._covered(frame, own, shown(frame))
        return image, [placed(trail.box_at(own), frame, image) for trail in trails]

    def film(self, trail: Trail, spans: Array) -> Generator[bytes, None, None]:
        """An MP4 file of the spans end to end, with the trail's box drawn, in pieces as it is made.

        Each piece can be played before the next exists.
        """
        made, played = BytesIO(), 0.0
        with av.open(made, "w", "mp4", options=FRAGMENTS) as container:
            coder = Coder(container, FPS, CODING)
            for first, last in spans.tolist():
                with closing(self.frames(first, FPS)) as frames:
                    for number, (seconds, frame) in enumerate(frames):
                        if seconds > last + 1e-3:
                            break
                        image = self._covered(frame, seconds, shown(frame, PIXELS))
                        box = placed(trail.box_at(seconds), frame, image)
                        ImageDraw.Draw(image).rectangle(box, outline=OUTLINE, width=3)
                        coder.add(image, played + (seconds - first if number else 0))
                        if piece := _taken(made):
                            yield piece
                played += last - first + 1 / FPS
            coder.finish()
        yield _taken(made)

    def frames(self, since: float, fps: float) -> Generator[tuple[float, Frame], None, None]:
        """Each with its time in the recording, and with nobody covered."""
        with open_recording(self.path, self.rate) as video:
            skipped = video.skip_towards(since, self.seconds)
            for frame in video.sample(fps, since - skipped - 1e-3):
                yield skipped + frame.seconds, frame

    def _covered(self, frame: Frame, seconds: float, image: Image.Image) -> Image.Image:
        for trail in self.forgotten:
            if trail.seconds[0] - LINGER <= seconds <= trail.seconds[-1] + LINGER:
                ImageDraw.Draw(image).rectangle(placed(_cover(trail, seconds), frame, image), COVER)
        return image


_decoding_a_still = threading.Lock()


@lru_cache(maxsize=2)
def _frame_at(footage: Footage, seconds: float) -> tuple[float, Frame]:
    """A page asks for a still and for its people at once."""
    with closing(footage.frames(seconds, 1e6)) as frames:
        if found := next(frames, None):
            return found
    raise UnreadableVideo(footage.path, f"it ends before {seconds:.1f} s")


def _cover(trail: Trail, seconds: float) -> list[float]:
    """A box with room for arms and bags, and for a walk that goes on past the trail's ends."""
    box = np.array(trail.box_at(seconds))
    outside = max(trail.seconds[0] - seconds, seconds - trail.seconds[-1], 0)
    margin = boxes.heights(box) * np.array([0.15 + 0.8 * outside, 0.1 + 0.3 * outside])
    return [*(box[:2] - margin), *(box[2:] + margin)]


def _taken(stream: BytesIO) -> bytes:
    content = stream.getvalue()
    stream.seek(0)
    stream.truncate()
    return content
