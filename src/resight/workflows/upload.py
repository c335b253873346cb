"""Taking a video into a gallery's own folder, and indexing it there."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import Self

from resight.base import files
from resight.base.errors import ResightError, require
from resight.data.pictures import suffix
from resight.gallery import uploads
from resight.gallery.entries import Filter, moment
from resight.gallery.gallery import Gallery
from resight.video import naming
from resight.video.settings import VIDEO_SUFFIXES, VideoSettings

SPARE = 200_000_000
"""Bytes that an upload leaves free, for the gallery to write in."""


class Arriving:
    """A file on its way in. What would refuse it in the end does so before its first byte."""

    def __init__(self, gallery: Gallery, name: str, size: int, settings: VideoSettings) -> None:
        self._folder, self._name = gallery.folder / uploads.FOLDER, _plain_name(name)
        require(gallery.store.is_writable, "The gallery is read-only, so nothing can be added.")
        require(size, f"{self._name} is empty.")
        free = shutil.disk_usage(gallery.folder).free
        require(size + SPARE < free, f"The gallery's disk has only {free // 10**6:,} MB free.")
        if settings.start:
            moment(settings.start)
        else:
            _require_clear_date(self._name)
        self._folder.mkdir(exist_ok=True)
        files.remove_partial_files(self._folder)
        self._partial = files.partial_file(self._folder / "upload")
        self._stream, self._digest = self._partial.open("wb"), hashlib.sha256()

    def write(self, piece: bytes) -> None:
        self._stream.write(piece)
        self._digest.update(piece)

    def finish(self) -> Path:
        """The same content again takes the place of the first upload, under that one's name."""
        self._stream.flush()
        os.fsync(self._stream.fileno())
        self._stream.close()
        (home := self._folder / self._digest.hexdigest()[:32]).mkdir(exist_ok=True)
        return next(home.iterdir(), None) or self._partial.replace(home / self._name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()
        self._partial.unlink(missing_ok=True)


def _plain_name(name: str) -> str:
    """The last part of it, with only what every file system takes."""
    last = re.split(r"[/\\]", name)[-1]
    stem, ending = os.path.splitext(re.sub(r'[\x00-\x1f<>:"|?*]', "_", last))
    kinds = ", ".join(sorted(VIDEO_SUFFIXES))
    require(suffix(last) in VIDEO_SUFFIXES, f"{last} is not named like a video: {kinds}.")
    return (stem.encode()[:200].decode(errors="ignore").lstrip(". ") or "video") + ending


def _require_clear_date(name: str) -> None:
    path = Path(os.sep, name)
    try:
        naming.read_path(path, path, None, None)
    except ResightError:
        raise ResightError(f"The date in {name} can be read two ways. Give its start.") from None


def index_upload(gallery: Gallery, path: Path, camera: str | None, settings: VideoSettings) -> str:
    """Returns what was wrong with it, if anything. One that is not taken in is removed."""
    try:
        added = gallery.add(path, camera=camera, video=settings)
        damage = next(iter(added.skipped.values()), "")
        require(not added.forgotten, "This video was forgotten, so it is not indexed again.")
        require(not added.expired, "This video is older than the gallery keeps anything.")
        require(added.embedded or added.unchanged, f"Cannot read {path.name}: {damage}.")
    except ResightError:
        if not gallery.entries(Filter(source=path), limit=1):
            shutil.rmtree(path.parent, ignore_errors=True)
        raise
    return f"Note that {damage}." if damage else ""
