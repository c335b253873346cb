"""Each watched camera's state, in a small file of the gallery, for other processes to show."""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from resight.base import files
from resight.data.samples import digest, in_natural_order
from resight.gallery.store import DATA
from resight.live.events import Event

BEAT, SILENT = 0.5, 10.0
"""Seconds between signs of life, and without one until `watch` counts as stopped."""
SKIPPING_LASTS = 15.0

State = Literal["connecting", "connected", "lost", "ended", "stopped"]


@dataclass(frozen=True)
class Status:
    camera: str
    state: State
    since: float
    """Seconds since 1970."""
    reason: str | None = None
    """Why it is lost, or is skipping frames."""
    present: tuple[str, ...] = ()
    """The ids of the people who have come and not left."""


class Board:
    """It takes in the cameras' events, and a thread of its own does the writing."""

    def __init__(self, gallery: Path, cameras: list[str]) -> None:
        self._folder, self._stop = _folder(gallery), threading.Event()
        self._statuses = {name: Status(name, "connecting", time.time()) for name in cameras}
        self._skipped_at = dict.fromkeys(cameras, 0.0)
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._write_all, daemon=True)
        self._thread.start()

    def passing_on(
        self, report: Callable[[Event | BaseException], None]
    ) -> Callable[[Event | BaseException], None]:
        def noting(event: Event | BaseException) -> None:
            if isinstance(event, Event):
                with self._lock:
                    self._statuses[event.camera] = self._after(event)
            report(event)

        return noting

    def close(self) -> None:
        with self._lock:
            for name, status in self._statuses.items():
                if status.state != "ended":
                    self._statuses[name] = Status(name, "stopped", time.time())
        self._stop.set()
        self._thread.join()

    def _after(self, event: Event) -> Status:
        status = self._statuses[event.camera]
        others = tuple(person for person in status.present if person != event.person)
        match event.event:
            case "arrived" | "recognised":
                return replace(status, present=(*others, event.person or ""))
            case "left":
                return replace(status, present=others)
            case "skipping":
                self._skipped_at[event.camera] = event.time
                return replace(status, reason=f"frames are skipped: {event.reason}")
            case "connected" | "back":
                return replace(status, state="connected", since=event.time, reason=None)
            case "lost" | "ended":
                return Status(event.camera, event.event, event.time, event.reason)

    def _write_all(self) -> None:
        written: dict[str, Status] = {}
        is_last = False
        while not is_last:
            is_last = self._stop.wait(BEAT)
            for name, status in self._statuses.copy().items():
                keeps_up = time.time() - self._skipped_at[name] > SKIPPING_LASTS
                if status.state == "connected" and keeps_up:
                    status = replace(status, reason=None)
                path = self._folder / f"{digest([name])}.json"
                with suppress(OSError):  # the gallery's own writer reports a full disk
                    if written.get(name) == status:
                        os.utime(path)
                    else:
                        files.write_json(path, asdict(status))
                        written[name] = status


def read_board(gallery: Path) -> list[Status]:
    """Every camera that has been watched. One whose `watch` was killed has stopped."""
    found = []
    for path in _folder(gallery).glob("*.json"):
        status, changed = Status(**json.loads(path.read_bytes())), path.stat().st_mtime
        if time.time() - changed > SILENT and status.state not in ("ended", "stopped"):
            status = Status(status.camera, "stopped", changed)
        found.append(replace(status, present=tuple(status.present)))
    return sorted(found, key=lambda status: in_natural_order(status.camera))


def _folder(gallery: Path) -> Path:
    return gallery / DATA / "cameras"
