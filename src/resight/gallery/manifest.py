"""`gallery.json`: the one file that says which table and model make up a gallery."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from resight.base import files
from resight.base.errors import ResightError, first_line, require

FORMAT = 1
MANIFEST = "gallery.json"


@dataclass(frozen=True)
class Manifest:
    table: str
    model: str
    """The fingerprint of the model."""
    format: int = FORMAT
    calibration: dict[str, Any] | None = None
    indexed: int = 0
    """The number of rows that the approximate index was trained on."""
    forgotten: list[str] = field(default_factory=list)
    """Digests of the files that must not come back."""
    videos: dict[str, str] = field(default_factory=dict)
    """The stamp of each finished video, by the digest of its path."""
    judgements: list[tuple[str, str, bool]] = field(default_factory=list)
    """Two entry ids, and whether a user found them to be one person."""

    def without(self, ids: set[str]) -> "Manifest":
        return replace(self, judgements=[j for j in self.judgements if ids.isdisjoint(j[:2])])


@lru_cache(maxsize=2)
def _parse(content: bytes) -> Manifest:
    values = json.loads(content)
    require(values["format"] <= FORMAT, "a newer resight wrote it, so upgrade resight")
    return Manifest(**values)


def is_gallery(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        return _parse(path.read_bytes())
    except (ValueError, KeyError, TypeError) as error:
        raise ResightError(f"Cannot open {path}: {first_line(error)}.") from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    files.write_json(folder / MANIFEST, asdict(manifest))
