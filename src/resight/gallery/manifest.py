"""`gallery.json`: the file that marks a folder as a gallery, and says its format."""

import json
from pathlib import Path
from typing import Any

from resight.base import files
from resight.base.errors import ResightError, first_line, require

FORMAT = 2
MANIFEST = "gallery.json"


def is_gallery(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        values: dict[str, Any] = json.loads(path.read_bytes())
        require(values["format"] <= FORMAT, "a newer resight wrote it, so upgrade resight")
    except (ValueError, KeyError, TypeError) as error:
        raise ResightError(f"Cannot open {path}: {first_line(error)}.") from None
    return values


def write_manifest(folder: Path) -> None:
    files.write_json(folder / MANIFEST, {"format": FORMAT})
