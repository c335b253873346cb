"""Named models' files, fetched once from their makers and checked against a pinned checksum."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from resight.base import files
from resight.base.cache import cache_folder
from resight.base.errors import ResightError, first_line, require
from resight.base.progress import note, progress

PATIENCE = 15
"""Seconds without an answer before a download is given up."""


class Unavailable(ResightError):
    """The file is not here, and could not be fetched."""


@dataclass(frozen=True)
class Download:
    url: str
    size: int
    checksum: str
    algorithm: str = "sha256"

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def home(self) -> Path:
        return cache_folder() / "models" / self.name

    @property
    def is_at_hand(self) -> bool:
        """Whether it is in the cache, or in a folder that RESIGHT_MIRROR names."""
        mirror = os.environ.get("RESIGHT_MIRROR")
        return self.matches(self.home) or bool(mirror and self.matches(Path(mirror, self.name)))

    def matches(self, path: Path) -> bool:
        with suppress(OSError):
            if path.stat().st_size != self.size:
                return False
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, self.algorithm).hexdigest() == self.checksum
        return False

    def fetch(self) -> Path:
        """RESIGHT_MIRROR, a folder or an address, stands in for the makers' address."""
        from http.client import HTTPException

        if self.matches(self.home):
            return self.home
        mirror = os.environ.get("RESIGHT_MIRROR")
        address = f"{mirror.rstrip('/')}/{self.name}" if mirror else self.url
        try:
            self._save(address if "://" in address else Path(address).absolute().as_uri())
        except (OSError, ValueError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            why = getattr(cause, "strerror", None) or first_line(error)
            place = "RESIGHT_MIRROR" if mirror else self.url
            raise Unavailable(f"Cannot fetch {self.name} from {place} ({why}).") from None
        return self.home

    @property
    def by_hand(self) -> str:
        return f"Fetch {self.url} on any machine, and put it at {self.home}."

    def _save(self, address: str) -> None:
        from urllib.request import urlopen

        state, size = hashlib.new(self.algorithm), 0
        with (
            urlopen(address, timeout=PATIENCE) as response,
            files.replacing(self.home) as stream,
            progress(self.name, self.size, "bytes") as advance,
        ):
            note(f"Fetching {self.name} ({self.size / 1e6:.1f} MB).")
            while size <= self.size and (block := response.read(1 << 16)):
                state.update(block)
                size += stream.write(block)
                advance(len(block))
            require(size >= self.size, f"it ended after {size:,} of {self.size:,} bytes")
            require(state.hexdigest() == self.checksum, "its checksum is not the makers'")
