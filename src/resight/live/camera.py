"""One watched camera: a thread that reads it, and one that looks at its latest frame."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import av

from resight.gallery.people import PAUSE
from resight.live.events import Event, Kind
from resight.live.identifier import Identifier
from resight.live.spotting import Spotter
from resight.live.stream import Lost, Stream, is_file
from resight.video.frame import Frame

RETRIES = (0.5, 1.0, 2.0, 4.0)
"""Seconds before each new try. The last goes on for ever."""
SKIPPING_EVERY = 10.0


@dataclass(frozen=True)
class Shared:
    """What all cameras have in common."""

    identifier: Identifier
    report: Callable[[Event | BaseException], None]
    stop: threading.Event
    turns: threading.Semaphore
    """One for each core. A camera takes its latest frame only when its turn has come."""
    fps: float


@dataclass
class _Present:
    first: float
    last: float


@dataclass(eq=False)
class Camera:
    name: str
    address: str = field(repr=False)
    make_spotter: Callable[[], Spotter]
    shared: Shared

    def __post_init__(self) -> None:
        self._stream = Stream(self.address, self.shared.fps, self.shared.stop)
        self._changed = threading.Condition()
        self._latest: Frame | None = None
        self._has_ended, self._overtaken, self._told_at = False, 0, time.monotonic()
        self._told, self.has_connected = 0, False
        self._present: dict[str, _Present] = {}
        self.reader, self.looker = (
            threading.Thread(target=self._guarded, args=(work,), daemon=True)
            for work in (self._read, self._look)
        )

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self.shared.report(error)

    def _tell(self, kind: Kind, reason: str | None = None, frames: int | None = None) -> None:
        self.shared.report(Event(kind, time.time(), self.name, reason=reason, frames=frames))

    def _read(self) -> None:
        last: Kind | None = None
        failures = 0
        while not self.shared.stop.is_set():
            try:
                for frame in self._stream.frames():
                    if last not in ("connected", "back"):
                        self._tell(last := "back" if last else "connected")
                    failures, self.has_connected = 0, True
                    self._offer(frame)
            except Lost as error:
                if last != "lost":
                    self._tell(last := "lost", str(error))
            if is_file(self.address):
                break
            self.shared.stop.wait(RETRIES[min(failures, len(RETRIES) - 1)])
            failures += 1
        with self._changed:
            self._has_ended = True
            self._changed.notify()

    def _offer(self, frame: Frame) -> None:
        with self._changed:
            self._overtaken += self._latest is not None
            self._latest = frame
            self._changed.notify()

    def _look(self) -> None:
        spotter, seen, size, lives = self.make_spotter(), time.time(), None, 0
        while not self.shared.stop.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._latest or self._has_ended, 0.25)
                has_frame, has_ended = self._latest is not None, self._has_ended
            if has_frame:
                with self.shared.turns:
                    with self._changed:
                        frame, self._latest = self._latest, None
                    assert frame is not None
                    if size not in (None, (frame.width, frame.height)):
                        spotter, lives = self.make_spotter(), lives + 1
                    self._identify(frame, spotter, lives)
                    seen, size = frame.seconds, (frame.width, frame.height)
            elif has_ended:
                break
            elif time.time() - seen > PAUSE / 2:
                self.shared.identifier.pause(self.name)
            self._see_off(time.time() - PAUSE)
            self._tell_of_skipping()
        if not self.shared.stop.is_set():
            self.shared.identifier.pause(self.name)
            self._see_off(float("inf"))
            self._tell("ended")

    def _identify(self, frame: Frame, spotter: Spotter, life: int) -> None:
        identifier = self.shared.identifier
        try:
            rows, tracks = spotter.update(frame)
        except (av.FFmpegError, OSError):  # a damaged frame shows only when it is converted
            return
        stays = identifier.follow(
            frame, rows, [(life, t) for t in tracks], self.name, one_core=True
        )
        for track, stay in zip(tracks, stays):
            if stay is None or (person := stay.id) is None:
                continue
            if (earlier := stay.told) in self._present and earlier != person:  # merged elsewhere
                self._present.setdefault(person, self._present[earlier])
                del self._present[earlier]
            stay.told, since = person, spotter.end_wait(track) or stay.scene.began + stay.start
            if person not in self._present:
                self._present[person] = _Present(frame.seconds, frame.seconds)
                kind: Kind = "recognised" if stay.match else "arrived"
                name, waited = identifier.name(person), time.time() - since
                self.shared.report(
                    Event(kind, frame.seconds, self.name, person, name, round(waited, 2))
                )
            self._present[person].last = frame.seconds

    def _see_off(self, before: float) -> None:
        for person in [person for person, own in self._present.items() if own.last < before]:
            own, name = self._present.pop(person), self.shared.identifier.name(person)
            stayed = round(own.last - own.first, 1)
            self.shared.report(Event("left", own.last, self.name, person, name, stayed))

    def _tell_of_skipping(self) -> None:
        if (waited := time.monotonic() - self._told_at) >= SKIPPING_EVERY:
            skipped = self._overtaken + self._stream.skipped
            if skipped - self._told > 0.1 * waited * self.shared.fps:
                self._tell("skipping", "the processor cannot keep up", skipped - self._told)
            self._told, self._told_at = skipped, time.monotonic()
