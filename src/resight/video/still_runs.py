"""Finding the runs of a video in which nothing moves, by decoding as little as will show it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise
from typing import NamedTuple

import av

from resight.base.threads import thread_map
from resight.video.decoder import Codec
from resight.video.frame import Frame
from resight.video.packets import HIDDEN, Coded
from resight.video.recording import Moved

UNSEEN = 2.02
"""Seconds. Key frames that are no farther apart show everyone who stays for two seconds."""
GLIMPSE = 0.6
"""Seconds between the frames that are compared, between key frames that are farther apart."""
SETTLED = 0.7
"""Seconds that are read past the last packet that changes anything."""


class _Run(NamedTuple):
    frames: list[Coded]
    key: Frame | None


def scouted(
    runs: Iterable[list[Coded]], codec: Codec, moved: Moved | None
) -> Iterator[tuple[list[Coded], Frame | None]]:
    """The part of each run that is worth decoding, or else the one frame that can stand for it."""
    if moved is None:
        return ((run, None) for run in runs)

    def with_key(run: list[Coded]) -> _Run:
        with suppress(av.FFmpegError):
            if run[0].packet.is_keyframe and run[0].number != HIDDEN:
                return _Run(run, next(codec.glimpses(run[:1]), None))
        return _Run(run, None)

    def scout(pair: tuple[_Run, _Run]) -> tuple[list[Coded], Frame | None]:
        (run, key), (later, later_key) = pair
        if key is None or (later and later_key is None):
            return run, None
        lively = _without_idle_end(run, key)
        if later_key and moved(key, later_key):
            return lively, None
        if later_key and later_key.seconds - key.seconds <= UNSEEN:
            return lively, key
        return lively, key if _stays_still(lively, key, codec, moved) else None

    return thread_map(scout, pairwise(chain(thread_map(with_key, runs), [_Run([], None)])))


def _without_idle_end(run: list[Coded], key: Frame) -> list[Coded]:
    """A packet that is hardly larger than "as before" takes to say cannot show anyone move."""
    smallest = min(coded.packet.size for coded in run)
    idle = min(2 * smallest + 10, 40 + key.width * key.height / 12_000)
    changed = max((c.seconds for c in run if c.packet.size > idle), default=key.seconds)
    return run[: max(n for n, coded in enumerate(run, 1) if coded.seconds <= changed + SETTLED)]


def _stays_still(run: list[Coded], key: Frame, codec: Codec, moved: Moved) -> bool:
    compared, last = key.seconds, key
    try:
        # Frames that look both ways are most of a video, and the others show enough.
        for last in codec.glimpses(run, skipping="BIDIR"):
            if last.seconds - compared > GLIMPSE:
                if last.seconds - compared > UNSEEN or moved(key, last):
                    return False
                compared = last.seconds
    except av.FFmpegError:
        return False
    return run[-1].seconds - last.seconds < GLIMPSE and not moved(key, last)
