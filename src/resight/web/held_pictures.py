"""Uploaded pictures, held in memory so that a search's address works again. None is stored."""

import secrets
import threading
import time
from dataclasses import dataclass, field

from resight.base.errors import Missing

MOST_BYTES, LASTS = 256_000_000, 12 * 3600


@dataclass
class Upload:
    content: bytes
    since: float = field(default_factory=time.monotonic)
    confirmed: frozenset[str] = frozenset()
    """The entries that show someone in it. It must not outlast them."""


class HeldPictures:
    def __init__(self) -> None:
        self._uploads: dict[str, Upload] = {}
        self._lock = threading.Lock()

    def hold(self, content: bytes) -> str:
        """Returns its key."""
        with self._lock:
            self._uploads[key := secrets.token_hex(12)] = Upload(content)
            self._drop_old()
        return key

    def get(self, key: str) -> Upload:
        with self._lock:
            self._drop_old()
            if key not in self._uploads:
                raise Missing(
                    "The server no longer holds this picture. It does so for 12 hours, or until it "
                    "restarts. Choose the picture again."
                )
            return self._uploads[key]

    def note(self, key: str, entry: str, is_confirmed: bool) -> None:
        with self._lock:
            if upload := self._uploads.get(key):
                others = upload.confirmed - {entry}
                upload.confirmed = others | {entry} if is_confirmed else others

    def drop(self, key: str) -> None:
        with self._lock:
            self._uploads.pop(key, None)

    def _drop_old(self) -> None:
        size = sum(len(upload.content) for upload in self._uploads.values())
        for key, upload in list(self._uploads.items()):
            if size > MOST_BYTES or time.monotonic() - upload.since > LASTS:
                size -= len(upload.content)
                del self._uploads[key]
