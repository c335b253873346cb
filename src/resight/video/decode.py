"""Frames of a video file, upright and with their true times. Only what is needed is decoded."""

from collections.abc import Collection, Generator, Iterator, MutableSequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import chain, dropwhile, pairwise
from typing import Any, cast

import av

from resight.video import packets
from resight.video.decoder import Codec, Decoder
from resight.video.frame import Frame
from resight.video.packets import HIDDEN, Coded
from resight.video.recording import Moved, Recording, UnreadableVideo, is_due
from resight.video.still_runs import scouted

WORTH_A_SEEK = 3.0
"""Seconds."""


class Video(Recording):
    def __init__(self, path: str, rate: float | None = None) -> None:
        """`rate` is for a raw stream, which has no clock of its own."""
        self.path, self._errors, self._highest, self._read_to_end = path, 0, 0, False
        try:
            # A playlist posing as a video must not make FFmpeg open the network.
            self._container = av.open(f"file:{path}", options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            reason = f"it is not a video, or it was cut off before its index ({error.strerror})"
            raise UnreadableVideo(path, reason) from None
        # The first stream can be a cover picture.
        self._stream = stream = cast(av.VideoStream, self._container.streams.best("video"))
        if stream is None or stream.codec_context is None:
            self.close()
            raise UnreadableVideo(path, "it has no video stream that FFmpeg can decode")
        self._flags = av.format.Flags(self._container.format.flags)
        raw = av.format.Flags.no_timestamps in self._flags
        self._raw = raw or self._container.format.name in ("mjpeg", "jpeg_pipe")
        rates = [rate, stream.cctx.framerate] if self._raw else []
        self.rate = float(
            next(filter(None, [*rates, stream.average_rate, stream.guessed_rate]), 25)
        )
        self.expected = stream.frames or round(self._claimed_seconds() * self.rate) or None
        with suppress(KeyError, ValueError):
            created = datetime.fromisoformat(self._container.metadata["creation_time"])
            if created.year > 2000:  # a camera whose clock was never set
                self.created = created.replace(tzinfo=created.tzinfo or UTC)

    def close(self) -> None:
        self._container.close()

    def sample(
        self, fps: float, since: float = 0, moved: Moved | None = None
    ) -> Generator[Frame, None, None]:
        def wanted(coded: Coded) -> bool:
            is_last = self._read_to_end and coded.number == self.length
            return coded.seconds >= since and (is_last or is_due(coded.seconds, coded.before, fps))

        def frames() -> Iterator[Frame]:
            runs = _needed_from(since, self._runs()) if since > 0 else self._runs()
            for run, still in scouted(runs, Codec(self._stream), moved):
                if still is None or still.seconds < since:
                    yield from decoder.feed(run, wanted)
                else:
                    yield from decoder.drain()
                    yield still
            yield from decoder.drain()

        decoder, latest = Decoder(self._stream), 0
        for frame in frames():
            if frame.number > latest:
                latest = frame.number
                yield frame
        self._judge_damage(latest > 0 or since > 0, decoder)

    def pick(self, numbers: Collection[int], times: MutableSequence[float]) -> Iterator[Frame]:
        decoder, can_restart = Decoder(self._stream), None
        for run, following in pairwise(chain(self._runs(), [[]])):
            times.extend(sorted(coded.seconds for coded in run if coded.number != HIDDEN))
            needed = len(run)
            if can_restart is None and following:  # a key frame may only begin a slow refresh
                can_restart = False
                with suppress(av.FFmpegError):
                    can_restart = any(Codec(self._stream).glimpses(following[:1]))
            if can_restart is not False and all(c.sure for c in run) and _stands_alone(following):
                places = (place for place, coded in enumerate(run, 1) if coded.number in numbers)
                needed = max(places, default=0)
            if needed:
                yield from decoder.feed(run[:needed], lambda coded: coded.number in numbers)
        yield from decoder.drain()
        self._judge_damage(self.length > 0, decoder)

    def skip_towards(self, seconds: float, length: float) -> float:
        claimed = self._claimed_seconds() or (self._container.duration or 0) / av.time_base
        # Where a clock jumps, only reading from the start gives each frame its time.
        if self._raw or seconds < WORTH_A_SEEK or abs(claimed - length) > self._slack:
            return 0.0
        with Video(self.path) as probe, suppress(av.FFmpegError, StopIteration):
            first = next(coded for coded in probe._timed() if coded.number != HIDDEN)
            origin = (packets.stamp_of(first.packet) or 0) - first.seconds
            # A file without an index is entered anywhere, so its next key frame may be too late.
            for back in (0, 1, 3, 10, 30):
                ticks = int((origin + seconds - back) / float(self._stream.time_base or 1))
                probe._container.seek(ticks, stream=probe._stream)
                key = next((packet for packet in probe._packets() if packet.is_keyframe), None)
                stamp = None if key is None else packets.stamp_of(key)
                if stamp is not None and 0 < stamp - origin <= seconds:
                    self._container.seek(ticks, stream=self._stream)
                    return stamp - origin
        return 0.0

    def pieces(self) -> Iterator[bytes]:
        return map(bytes, self._packets())

    def size(self) -> tuple[int, int]:
        with Video(self.path) as again, closing(again.sample(1)) as frames:
            first = next(frames)
            return first.width, first.height

    def _packets(self) -> Iterator[Any]:
        try:
            # These formats only count their packets, and FFmpeg's guess at the rest can be wrong.
            counted = self._container.format.name in ("avi", "asf")
            for packet in self._container.demux(self._stream):
                if packet.pts is not None:
                    self._highest = max(self._highest, packet.pts)
                if self._raw:
                    packet.pts = packet.dts = None
                elif counted and packet.dts is not None:
                    packet.pts = None
                if packet.size:
                    yield packet
        except av.FFmpegError:
            self._errors += 1

    def _timed(self) -> Iterator[Coded]:
        readable = dropwhile(lambda packet: not packet.is_keyframe, self._packets())
        keeps_pauses = av.format.Flags.ts_discont not in self._flags
        reordered = bool(self._stream.cctx.has_b_frames)
        return packets.timed(readable, 1 / self.rate, keeps_pauses, reordered)

    def _runs(self) -> Iterator[list[Coded]]:
        runs = packets.runs(packets.numbered(self._timed()))
        for run, following in pairwise(chain(runs, [[]])):
            for coded in run:
                coded.packet.pts, coded.packet.dts = coded.number, None
                self.length = max(self.length, coded.number)
                self.seconds = max(self.seconds, coded.seconds)
            self._read_to_end = not following
            yield run

    @property
    def _slack(self) -> float:
        """How far a sound file's claimed length may be from its last frame's time."""
        return 3 / self.rate + 0.25

    def _claimed_seconds(self) -> float:
        """The length that the file claims for its pictures, or 0."""
        stream = self._stream
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        with suppress(KeyError, ValueError):  # Matroska
            hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
            return 3600 * hours + 60 * minutes + seconds
        return 0.0

    def _judge_damage(self, any_frame: bool, decoder: Decoder) -> None:
        if not any_frame:
            raise UnreadableVideo(self.path, "it is cut off or damaged: no frame could be read")
        clock = (self._highest - (self._stream.start_time or 0)) * float(
            self._stream.time_base or 0
        )
        short = self._claimed_seconds() - max(self.seconds, clock) > self._slack
        if av.format.Flags.ts_discont in self._flags:  # whose claim is only its clock's span
            short = False
        elif self._stream.frames:
            # FFmpeg estimates a cut-off AVI file's length from its size, but keeps its count.
            is_avi = self._container.format.name == "avi"
            short = self.length < self._stream.frames and (short or is_avi)
        if short or self._errors or decoder.errors:
            self.damage = (
                f"it is cut off or damaged: {self.length} frames ({self.seconds:.1f} s) were read"
            )


def _stands_alone(run: list[Coded]) -> bool:
    """Whether its frames need no packet from before it."""
    return not run or (run[0].packet.is_keyframe and all(c.number >= run[0].number for c in run))


def _needed_from(seconds: float, runs: Iterator[list[Coded]]) -> Iterator[list[Coded]]:
    """Frames that are shown just before their own key frame also need the run before."""
    before: list[Coded] = []
    for run in runs:
        if any(coded.seconds >= seconds for coded in run):
            is_needed = before and run[0].seconds > seconds and not _stands_alone(run)
            return chain([before, run] if is_needed else [run], runs)
        before = run
    return runs
