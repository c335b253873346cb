"""How a recording's tracks are made: what the user gave, over what the gallery remembers."""

import json
import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from resight.base.errors import ResightError, option, require
from resight.base.files import file_digest
from resight.gallery.sources import Found, stamp_of
from resight.video.columns import read_columns
from resight.video.settings import BOX_SUFFIXES, CameraSettings

WAYS = ("tracks", "detections", "detector")
DETAILS = (
    "fps",
    "confidence",
    "keep_still",
    "frame_rate",
    "boxes",
    "boxes_size",
    "person_class",
    "ignore",
)


@dataclass(frozen=True)
class Recipe:
    way: str | None = None
    """One of WAYS. None is the default detector, before it is known which that will be."""
    file: str | None = None
    """The file of boxes, or the detector."""
    digest: str | None = None
    """Of that file's content, or else the detector's name."""
    details: dict[str, Any] = field(default_factory=dict)
    size: list[int] | None = field(default=None, compare=False)
    """The frames' width and height, which say where a zone lies among the boxes."""

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        return cls(**json.loads(text or "{}"))

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def using(cls, way: str, file: str, details: dict[str, Any]) -> Self:
        return cls(way, file, _digest(file), details)

    def same_as(self, other: Self) -> bool:
        return (self.way, self.digest, self.details) == (other.way, other.digest, other.details)

    def settings(self) -> CameraSettings:
        if self.way in ("tracks", "detections"):
            require(
                os.path.isfile(self.file or ""),
                f"The clip's {self.way} came from {self.file}, which is gone. "
                f"Give {option(self.way)} again, or {option('detector')}.",
            )
        values = {k: tuple(v) if isinstance(v, list) else v for k, v in self.details.items()}
        return CameraSettings(**values, **({self.way: self.file} if self.way else {}))  # type: ignore[arg-type]


def _digest(file: str) -> str:
    return _file_digest(file, stamp_of(os.stat(file))) if os.path.isfile(file) else file


@lru_cache(maxsize=256)
def _file_digest(file: str, stamp: str) -> str:
    """One detector serves thousands of clips. A named detector's file stands for that name."""
    from resight.video.detect import detector_name

    name = detector_name(file)
    return file_digest(file) if name == file else name


def recipe_for(found: Found, given: CameraSettings, known: Recipe | None) -> Recipe:
    """`known` is None for a recording that the gallery has never seen."""
    details = {name: getattr(given, name) for name in DETAILS if getattr(given, name) is not None}
    details = json.loads(json.dumps(details))
    if details.get("ignore") == [] and not (known and known.details.get("ignore")):
        del details["ignore"]
    way = next((name for name in WAYS if getattr(given, name)), None)
    file = None
    if way == "detector":
        file = os.fspath(given.detector or "")
        file = os.path.realpath(file) if os.path.exists(file) else file
    elif way:
        file = _file_for(found, Path(getattr(given, way)))
        require(
            file or (known and known.way),
            f"{getattr(given, way)} has no file of {way} named like {Path(found.path).name}.",
        )
    elif known is None and (beside := _tracks_beside(found)):
        way, file = "tracks", beside
    if known is None:
        return Recipe.using(way, file, details) if way and file else Recipe(details=details)
    if way and file:
        recipe = Recipe.using(way, file, details)
        if (way, file) != (known.way, known.file) and recipe.digest != known.digest:
            rate = {k: v for k, v in known.details.items() if k == "frame_rate"}
            return Recipe(way, file, recipe.digest, rate | details)
        return Recipe(way, file, recipe.digest, known.details | details)
    file = known.file
    if known.way in ("tracks", "detections"):
        file = file if os.path.isfile(file or "") else _tracks_beside(found)
        if file:
            return Recipe.using(known.way, file, known.details | details)
    return Recipe(known.way, known.file, known.digest, known.details | details)


def _file_for(found: Found, place: Path) -> str | None:
    """The file itself, or the one in a folder that is named like the clip."""
    if not place.is_dir():
        return os.path.realpath(place)
    clip = Path(found.path)
    inside = (
        clip.parent.relative_to(found.root) if clip.parent.is_relative_to(found.root) else Path()
    )
    for folder in (place / inside, place):
        for stem in (clip.stem, clip.name):
            for ending in (*BOX_SUFFIXES, *map(str.upper, BOX_SUFFIXES)):
                if (file := folder / f"{stem}{ending}").is_file():
                    return os.path.realpath(file)
    return None


def _tracks_beside(found: Found) -> str | None:
    """A file of boxes that lies beside the clip under its name. Other text is not one."""
    file = _file_for(found, Path(found.path).parent)
    try:
        columns = read_columns(Path(file)) if file else None
        is_table = columns and (columns.named or columns.numbers("height").size)
        return file if columns and is_table and columns.whole_numbers("frame") else None
    except (ResightError, OSError):
        return None
