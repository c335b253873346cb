"""The number and time of each frame, worked out without decoding it."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

REORDERED = 32
"""A packet is stored at most this many places from where its frame is shown."""
JUMP = 10.0
"""Seconds. A longer step may be a fault of the clock, and not a pause in the recording."""
HIDDEN = -1
RUN_SECONDS, RUN_BYTES = 0.9, 64_000_000


@dataclass(slots=True)
class Coded:
    """One frame's packet."""

    packet: Any
    seconds: float
    sure: bool
    """Whether its own timestamp placed it. Otherwise only decoding shows the frames' order."""
    number: int = 0
    before: float = -1e9
    """When the frame before it is shown."""


def timed(
    packets: Iterable[Any], step: float, keeps_pauses: bool, reordered: bool
) -> Iterator[Coded]:
    """Seconds from 0, which go on across any jump of the clock.

    `step` is the usual time between frames. Streams such as MPEG-TS are joined end to end, so
    they do not keep pauses: there a long step forward is a jump too. `reordered` says that
    frames are not stored in the order that they are shown.
    """
    offset, latest, recent = None, -step, deque([0.0], maxlen=REORDERED)
    is_trimmed, clock = False, _Clock(step)
    for packet, upcoming in _with_upcoming(packets):
        stamp = stamp_of(packet)
        fault = None if keeps_pauses else clock.check(packet, upcoming)
        if fault == "stray":
            latest += step / 100
            yield Coded(packet, latest, sure=False)
            continue
        if fault == "reset":  # and frames before the next key frame cannot be decoded
            offset = None
            if not packet.is_keyframe:
                continue
        if packet.is_discard:  # trimmed off by an edit list, though later frames need it
            is_trimmed = True
            yield Coded(packet, latest, sure=True, number=HIDDEN)
            continue
        if stamp is None:
            latest += step
            yield Coded(packet, latest, sure=not reordered)
            continue
        if offset is None:
            offset = latest + step - min([stamp, *_stamps(upcoming)] if is_trimmed else [stamp])
        ahead = stamp + offset - latest
        if ahead > JUMP or stamp + offset < min(recent) - JUMP:
            later = _stamps(upcoming)
            returns = any(abs(each + offset - latest) < JUMP for each in later)
            if returns and not any(abs(each - stamp) < JUMP for each in later):
                latest += step / 100  # one stray timestamp
                yield Coded(packet, latest, sure=False)
                continue
            if ahead < 0 or not later or not keeps_pauses:
                offset = latest + step - stamp
        elif ahead <= 0 and packet.is_keyframe:
            offset = latest + step - stamp
        recent.append(seconds := round(stamp + offset, 6))
        latest = max(latest, seconds)
        yield Coded(packet, seconds, sure=packet.pts is not None or not reordered)


class _Clock:
    """A stream's decoding times rise with each packet, so they show faults of any size."""

    def __init__(self, step: float) -> None:
        self._latest: int | None = None
        self._reach, self._awaits_key = max(1.0, 20 * step), False

    def check(self, packet: Any, upcoming: deque[Any]) -> Literal["stray", "reset"] | None:
        latest, own = self._latest, packet.dts
        after = upcoming[0].dts if upcoming else None
        if own is not None and latest is not None and not self._awaits_key:
            lead = abs((own if packet.pts is None else packet.pts) - own) * float(packet.time_base)
            out_of_line = after is not None and latest < after and not latest <= own <= after
            if out_of_line or self._reach < lead < JUMP:
                return "stray"
            self._awaits_key = own < latest
        self._latest = latest if own is None else own
        is_reset, self._awaits_key = self._awaits_key, self._awaits_key and not packet.is_keyframe
        return "reset" if is_reset else None


def _with_upcoming(packets: Iterable[Any]) -> Iterator[tuple[Any, deque[Any]]]:
    upcoming: deque[Any] = deque()
    for packet in packets:
        upcoming.append(packet)
        if len(upcoming) > REORDERED:
            yield upcoming.popleft(), upcoming
    while upcoming:
        yield upcoming.popleft(), upcoming


def _stamps(packets: Iterable[Any]) -> list[float]:
    stamps = (stamp_of(packet) for packet in packets if not packet.is_discard)
    return [stamp for stamp in stamps if stamp is not None]


def stamp_of(packet: Any) -> float | None:
    ticks = packet.dts if packet.pts is None else packet.pts
    return None if ticks is None else ticks * float(packet.time_base)


def numbered(frames: Iterable[Coded]) -> Iterator[Coded]:
    """Number the frames from 1 in the order that they are shown. They stay in stored order."""
    unnumbered: list[tuple[float, int, Coded]] = []
    waiting: deque[Coded] = deque()
    number, shown = 0, -1e9
    for position, frame in enumerate(chain(frames, [None])):
        # Frames before 0 lead up to the first key frame, and need an earlier one that is missing.
        if frame is not None and frame.number == HIDDEN:
            waiting.append(frame)
        elif frame is not None and frame.seconds >= 0:
            waiting.append(frame)
            heapq.heappush(unnumbered, (frame.seconds, position, frame))
        while len(unnumbered) > (0 if frame is None else REORDERED):
            seconds, _, first = heapq.heappop(unnumbered)
            number += 1
            first.number, first.before = number, shown
            first.seconds = shown = max(seconds, shown + 1e-4)
        while waiting and waiting[0].number:
            yield waiting.popleft()


def runs(frames: Iterable[Coded]) -> Iterator[list[Coded]]:
    """A second of frames or more, from one key frame to another unless those are very rare."""
    run: list[Coded] = []
    size = 0
    for frame in frames:
        if run and (
            size > RUN_BYTES
            or (frame.packet.is_keyframe and frame.seconds - run[0].seconds > RUN_SECONDS)
        ):
            yield run
            run, size = [], 0
        run.append(frame)
        size += frame.packet.size + 2000
    if run:
        yield run
