"""What `watch` reports, and posting it to a webhook."""

import base64
import json
import queue
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from resight.base.errors import require
from resight.base.progress import note

Kind = Literal["arrived", "recognised", "left", "connected", "lost", "back", "ended", "skipping"]
PATIENCE, WAITING = 5.0, 1000


@dataclass(frozen=True)
class Event:
    event: Kind
    time: float
    """Seconds since 1970."""
    camera: str
    person: str | None = None
    name: str | None = None
    seconds: float | None = None
    """For one who has come, how long they were in view before this. For one who left, in all."""
    frames: int | None = None
    """How many were skipped."""
    reason: str | None = None

    def as_dict(self) -> dict[str, Any]:
        """Without what does not apply. A person always has a name, if only None."""
        own = {key: value for key, value in vars(self).items() if value is not None}
        time = datetime.fromtimestamp(self.time, UTC).isoformat(timespec="milliseconds")
        return own | {"time": time} | ({"name": self.name} if self.person else {})


class Webhook:
    """Posts each event as JSON, in order, and holds no camera up. It follows no redirect."""

    def __init__(self, address: str) -> None:
        try:
            self._url = url = urlsplit(address)
            is_whole = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            is_whole = False
        require(is_whole, "The webhook is not an http:// or https:// address.")
        self._headers = {"Content-Type": "application/json"}
        if url.username:
            secret = f"{unquote(url.username)}:{unquote(url.password or '')}".encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(secret).decode()}"
        self._waiting = queue.Queue[Event | None](WAITING)
        self._thread = threading.Thread(target=self._post_all, daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(event)

    def close(self) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(None)
        self._thread.join(PATIENCE)

    def _post_all(self) -> None:
        was_failing = False
        while event := self._waiting.get():
            failure = self._post(event)
            if failure and not was_failing:
                note(f"The webhook failed ({failure}). Until it answers, events are only printed.")
            was_failing = bool(failure)

    def _post(self, event: Event) -> str | None:
        url = self._url
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        try:
            with closing(kind(url.hostname or "", url.port, timeout=PATIENCE)) as connection:
                connection.request("POST", target, json.dumps(event.as_dict()), self._headers)
                status = connection.getresponse().status
        except (OSError, HTTPException, ValueError) as error:  # whose text may hold the address
            return getattr(error, "strerror", None) or type(error).__name__
        return None if status < 300 else f"status {status}"
