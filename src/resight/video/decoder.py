"""From packets to frames, for only those frames that are wanted."""

import math
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from resight.base.threads import cores
from resight.base.types import Array
from resight.video.frame import Frame
from resight.video.packets import HIDDEN, Coded

UNSPECIFIED = 2
MOST_THREADS = 16
SKIPS_BY_PACKET = ("h264", "hevc", "mpeg2video", "mpeg4")
"""Other decoders take what to skip once, when they open."""


class DecodedFrame(Frame):
    def __init__(
        self, decoded: Any, number: int, seconds: float, rotation: float, stretch: float
    ) -> None:
        self._decoded, self.number, self.seconds = decoded, number, seconds
        self._converting = threading.Lock()
        self._turns = round((decoded.rotation or rotation) / 90) % 4
        self.width, self.height, self.stretch = decoded.width, decoded.height, stretch
        if self._turns % 2:
            self.width, self.height, self.stretch = self.height, self.width, 1 / stretch

    @cached_property
    def pixels(self) -> Array:
        return self._converted(format="rgb24")

    def resized(self, width: int, height: int, grey: bool = False) -> Array:
        if self._turns % 2:
            width, height = height, width
        form = "gray" if grey else "rgb24"
        return self._converted(format=form, width=width, height=height, interpolation="AREA")

    def _converted(self, **options: Any) -> Array:
        with self._converting:  # PyAV changes the frame's colour tags while it converts
            try:
                converted = VideoReformatter().reformat(self._decoded, threads=1, **options)
            except OSError:  # odd firmware names a colour space that FFmpeg cannot convert
                self._decoded.colorspace = UNSPECIFIED
                converted = VideoReformatter().reformat(self._decoded, threads=1, **options)
        return np.rot90(converted.to_ndarray(), self._turns)


class Codec:
    """What it takes to decode a stream, apart from its container, so that any thread can."""

    def __init__(self, stream: Any) -> None:
        context = stream.cctx
        self._name = context.codec.name
        self._settings = {"extradata": context.extradata}
        self._settings |= {"width": context.width, "height": context.height}
        self.stretch, self.rotation = float(stream.sample_aspect_ratio or 1), 0.0
        if matrix := context.coded_side_data.get("display_matrix"):
            cosine, sine = struct.unpack_from("=ii", matrix)
            self.rotation = -math.degrees(math.atan2(sine, cosine))

    def glimpses(self, run: Sequence[Coded], skipping: str = "DEFAULT") -> Iterator[Frame]:
        """The frames of a run that starts at a key frame. Damage raises FFmpegError."""
        context: Any = av.CodecContext.create(self._name, "r")
        for name, value in self._settings.items():
            setattr(context, name, value)
        context.thread_count, context.skip_frame = 1, skipping
        if skipping != "DEFAULT":
            context.options = {"skip_loop_filter": "nokey"}
        by_number = {coded.number: coded for coded in run}
        for packet in (*(coded.packet for coded in run if coded.number >= run[0].number), None):
            for decoded in context.decode(packet):
                coded = by_number.get(decoded.pts, run[0])
                yield DecodedFrame(
                    decoded, coded.number, coded.seconds, self.rotation, self.stretch
                )


class Decoder:
    """Feed it runs of packets, each of which has its frame's number as its timestamp."""

    def __init__(self, stream: Any) -> None:
        self.errors = 0
        self._context, self._codec = stream.cctx, Codec(stream)
        self._context.thread_type = "AUTO"
        # FFmpeg's own choice counts the whole machine's cores, and not this process's share.
        self._context.thread_count = 1 if cores() == 1 else min(cores() + 1, MOST_THREADS)
        self._waiting: dict[int, tuple[Coded, bool]] = {}
        self._in_doubt: set[int] = set()
        self._first: int | None = None
        self._highest = 0

    def feed(self, run: Sequence[Coded], wanted: Callable[[Coded], bool]) -> Iterator[Frame]:
        sure = all(coded.sure for coded in run)
        skips = self._context.codec.name in SKIPS_BY_PACKET
        independent = all(coded.packet.is_keyframe for coded in run) and len(run) > 1
        if run[0].packet.is_keyframe and min(c.number for c in run) > self._highest + 1:
            yield from self.drain()  # some packets were left out
        self._first = self._first or run[0].number
        self._highest = max(coded.number for coded in run)
        for coded in run:
            wish = coded.number != HIDDEN and wanted(coded)
            if HIDDEN < coded.number < self._first or (independent and not wish):
                continue
            self._waiting[coded.number] = coded, wish
            if not sure:
                self._in_doubt.add(coded.number)
            self._context.skip_frame = "NONREF" if sure and not wish and skips else "DEFAULT"
            yield from self._decode(coded.packet)

    def drain(self) -> Iterator[Frame]:
        """The frames that are still inside. The next run must start at a key frame."""
        if self._first is not None:
            yield from self._decode(None)
            self._context.flush_buffers()
        self._waiting, self._in_doubt, self._first = {}, set(), None

    def _decode(self, packet: Any) -> Iterator[Frame]:
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError:
            self.errors += 1
            return
        for decoded in frames:
            # Frames come out in the order that they are shown, whatever their packets claimed.
            number = decoded.pts
            if number in self._in_doubt:
                self._in_doubt.remove(number)
                number = min(self._waiting, default=0)
            if number not in self._waiting:
                continue
            coded, wish = self._waiting[number]
            self._waiting = {n: each for n, each in self._waiting.items() if n > number}
            if wish:
                yield DecodedFrame(
                    decoded, coded.number, coded.seconds, self._codec.rotation, self._codec.stretch
                )
