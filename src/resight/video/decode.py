"""Frames of a video file, upright and with their true times."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self, cast

import av
import numpy as np

from resight.base.errors import ResightError
from resight.base.types import Array


class UnreadableVideo(ResightError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.reason = reason


class Frame:
    def __init__(self, number: int, seconds: float, coded: Any) -> None:
        self.number, self.seconds, self._coded = number, seconds, coded
        self._turns = round(coded.rotation / 90) % 4
        sides = coded.width, coded.height
        self.width, self.height = sides[::-1] if self._turns % 2 else sides

    @cached_property
    def pixels(self) -> Array:
        """RGB [height, width, 3]. Frames that nobody looks at are never converted."""
        pixels: Array = self._coded.to_ndarray(format="rgb24")
        return np.rot90(pixels, self._turns)


class Video:
    """Iterate over it for its frames, numbered from 1. `damage` then says if it ended early."""

    def __init__(self, path: str) -> None:
        self.path, self.damage = path, ""
        try:
            # A playlist posing as a video must not make FFmpeg open the network.
            self._container = av.open(f"file:{path}", options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            reason = f"it is not a video, or it was cut off before its index ({error.strerror})"
            raise UnreadableVideo(path, reason) from None
        if not self._container.streams.video:
            self._container.close()
            raise UnreadableVideo(path, "it has no video stream")
        # The first stream can be a cover picture.
        self._stream = cast(av.VideoStream, self._container.streams.best("video"))
        self._stream.thread_type = "AUTO"
        self.rate = float(self._stream.average_rate or self._stream.guessed_rate or 25)
        self.frames = self._stream.frames or round(self._seconds() * self.rate) or None

    def _seconds(self) -> float:
        """The length that the file claims for its pictures, or 0."""
        stream = self._stream
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        if "DURATION" in stream.metadata:  # Matroska
            hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
            return 3600 * hours + 60 * minutes + seconds
        return 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def __iter__(self) -> Iterator[Frame]:
        number, seconds, origin, last_step, errors = 0, 0.0, None, 0.0, 0
        for coded in self._decoded():
            if coded is None:
                errors += 1
                continue
            stamp = number / self.rate if coded.time is None else coded.time
            origin = stamp if origin is None else origin
            last_step = max(stamp - origin - seconds, 0)
            number, seconds = number + 1, seconds + last_step
            yield Frame(number, seconds, coded)
        short = self._seconds() - seconds > 3 * max(last_step, 1 / self.rate) + 0.25
        counted = self._stream.frames
        if (
            errors
            or not number
            or (number < counted and (short or self._is_avi) if counted else short)
        ):
            self.damage = f"it is cut off or damaged: {number} frames ({seconds:.1f} s) were read"

    @property
    def _is_avi(self) -> bool:
        """FFmpeg estimates a cut-off AVI file's length from its size, but keeps its frame count."""
        return bool(self._container.format.name == "avi")

    def _decoded(self) -> Iterator[Any]:
        """Frames, with None for each stretch that cannot be read."""
        try:
            for packet in self._container.demux(self._stream):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    yield None
        except av.FFmpegError:
            yield None
