"""A live camera's frames, timed by the clock on the wall and never left to pile up."""

import errno
import os
import re
import ssl
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

import av

from resight.base.errors import require
from resight.video.decoder import Codec, DecodedFrame
from resight.video.frame import Frame
from resight.video.recording import is_due

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "udp", "tcp")
_ENCRYPTED = ("rtsps", "rtmps", "https")
OPENING, SILENCE = 10.0, 5.0
"""Seconds without an answer, and without a frame, after which a camera counts as lost."""
BEHIND = 1.0
"""Seconds. A reader that is later than this stops decoding until the next key frame in time."""
_NETWORK = {
    # A playlist must not make FFmpeg read this machine's files.
    "protocol_whitelist": ",".join([*SCHEMES, "rtp", "tls", "crypto", "httpproxy"]),
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "500000",
    "live_start_index": "-1",
}
_WEBCAMS = {"linux": ("v4l2", "/dev/video{}"), "darwin": ("avfoundation", "{}")}


class Lost(Exception):
    """The camera gives no frames. The message never holds its address."""


def is_file(address: str) -> bool:
    return os.path.isfile(address)


def check_address(camera: str, address: str) -> None:
    scheme, is_url, _ = address.partition("://")
    require(
        (is_url and scheme.lower() in SCHEMES) or is_file(address) or _webcam(address),
        f"Camera {camera} is neither a file, nor a webcam's number, nor an address that begins "
        f"with one of {', '.join(f'{each}://' for each in SCHEMES)}.",
    )


def _webcam(address: str) -> tuple[str, str] | None:
    """FFmpeg's format and device."""
    found = re.fullmatch(r"(?:/dev/video)?(\d+)", address)
    if found and sys.platform in _WEBCAMS:
        form, device = _WEBCAMS[sys.platform]
        return form, device.format(found[1])
    return ("v4l2", address) if address.startswith("/dev/v4l/") else None


def _open(address: str) -> Any:
    if is_file(address):
        return av.open(f"file:{address}", options={"protocol_whitelist": "file"})
    if webcam := _webcam(address):
        return av.open(webcam[1], format=webcam[0], timeout=(OPENING, SILENCE))
    scheme, _, rest = address.partition("://")
    scheme, options = scheme.lower(), _NETWORK | _trusted_certificates()
    try:
        return av.open(f"{scheme}://{rest}", options=options, timeout=(OPENING, SILENCE))
    except OSError as error:
        if scheme in _ENCRYPTED and error.errno == errno.EIO:  # FFmpeg says no more than that
            reason = "its host is unknown, or its certificate is not trusted (see SSL_CERT_FILE)"
            raise Lost(reason) from None
        raise


def _trusted_certificates() -> dict[str, str]:
    """Python's, since PyAV's Linux wheels look for them only where Red Hat keeps them."""
    file = ssl.get_default_verify_paths().cafile
    return {"ca_file": file} if file else {}


class Clock:
    """From a stream's timestamps to the wall's time.

    A file and a playlist's segments come faster than they were filmed, and are `paced`.
    """

    def __init__(self, paced: bool) -> None:
        self.paced, self._offset, self._last = paced, 0.0, -float("inf")

    def lateness(self, stamp: float, now: float) -> float:
        """Below zero, a paced packet is early."""
        jumped = not -1 < stamp - self._last < SILENCE
        if jumped or (not self.paced and now - stamp < self._offset):
            self._offset = now - stamp
        self._last = stamp
        return now - stamp - self._offset

    def restart(self) -> None:
        self._last = -float("inf")


class Stream:
    """One connection. `skipped` counts the frames that were due, and left out to catch up."""

    def __init__(self, address: str, fps: float, stop: threading.Event) -> None:
        self._address, self._fps, self._stop = address, fps, stop
        self.skipped = 0

    def frames(self) -> Iterator[Frame]:
        """Up to `fps` a second. Only a file comes to an end: anything else raises Lost."""
        try:
            with _open(self._address) as container:
                stream = container.streams.best("video")
                if stream is None or stream.codec_context is None:
                    raise Lost("it sends no video that FFmpeg can decode")
                yield from self._decoded(container, stream)
        except av.ExitError:
            raise Lost("it sends nothing") from None
        except (av.FFmpegError, OSError) as error:  # whose text holds the address
            raise Lost(error.strerror or "it cannot be read") from None
        if not is_file(self._address) and not self._stop.is_set():
            raise Lost("the stream ended")

    def _decoded(self, container: Any, stream: Any) -> Iterator[Frame]:
        codec, context, number = Codec(stream), stream.codec_context, 0
        context.thread_count = 1
        stands_alone = context.codec.intra_only
        shown, last_frame = 0.0, time.monotonic()
        for packet, seconds, is_in_time in self._timed(container, stream):
            # The wall's clock can be set back.
            is_wanted = is_due(seconds, shown, self._fps) or seconds < shown - BEHIND
            if not is_in_time:
                self.skipped += is_wanted
                shown, last_frame = seconds if is_wanted else shown, time.monotonic()
                continue
            try:
                decoded = packet.decode() if is_wanted or not stands_alone else []
            except av.FFmpegError:
                decoded = []
            if decoded:
                last_frame = time.monotonic()
            elif time.monotonic() - last_frame > 2 * SILENCE:
                raise Lost("what it sends cannot be decoded")
            if decoded and is_wanted:
                shown, number = seconds, number + 1
                yield DecodedFrame(decoded[-1], number, seconds, codec.rotation, codec.stretch)

    def _timed(self, container: Any, stream: Any) -> Iterator[tuple[Any, float, bool]]:
        """Each packet, when it was filmed, and whether it can be decoded in time."""
        kind = container.format.name
        clock = Clock(is_file(self._address) or kind == "hls" or bool(container.duration))
        has_clock = clock.paced or kind not in ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")
        step = 1 / float(stream.average_rate or 25)
        stamp, asked, is_in_time = 0.0, time.monotonic(), True
        for packet in container.demux():
            if self._stop.is_set():
                return
            now = time.monotonic()
            if packet.stream.index != stream.index:
                if now - asked > SILENCE and not is_file(self._address):
                    raise Lost("it sends no more video")
                continue
            ticks = packet.pts if packet.dts is None else packet.dts
            stamp = stamp + step if ticks is None else float(ticks * stream.time_base)
            late = clock.lateness(stamp, now) if has_clock else 0.0
            if late > BEHIND / 2 and now - asked > (0.5 if is_in_time else 0.02):
                clock.restart()  # this reader had to wait, so it is the camera that is late
                late = clock.lateness(stamp, now)
            self._stop.wait(max(-late, 0))
            is_in_time = late < BEHIND and (is_in_time or packet.is_keyframe)
            if packet.size:
                yield packet, time.time() - max(late, 0), is_in_time
            asked = time.monotonic()
