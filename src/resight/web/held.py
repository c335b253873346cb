"""Uploaded pictures, held in memory so that a search's address works again. None is stored."""

import secrets
import threading
import time

from resight.base.errors import Missing

MOST_BYTES, LASTS = 256_000_000, 12 * 3600


class HeldPictures:
    def __init__(self) -> None:
        self._pictures: dict[str, tuple[float, bytes]] = {}
        self._lock = threading.Lock()

    def hold(self, content: bytes) -> str:
        """Returns its key."""
        with self._lock:
            self._pictures[key := secrets.token_hex(12)] = time.monotonic(), content
            self._drop_old()
        return key

    def get(self, key: str) -> bytes:
        with self._lock:
            self._drop_old()
            if key not in self._pictures:
                raise Missing(
                    "The server no longer holds this picture. It does so for 12 hours, or until it "
                    "restarts. Choose the picture again."
                )
            return self._pictures[key][1]

    def _drop_old(self) -> None:
        size = sum(len(content) for _, content in self._pictures.values())
        for key, (since, content) in list(self._pictures.items()):
            if size > MOST_BYTES or time.monotonic() - since > LASTS:
                size -= len(content)
                del self._pictures[key]
