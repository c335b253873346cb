"""A recording's file: its content, and what its path and the user say of it."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from resight.base.errors import ResightError
from resight.base.files import file_digest
from resight.data.samples import digest
from resight.gallery import identity, sources
from resight.gallery.entries import moment
from resight.gallery.model_change import set_camera
from resight.gallery.recipes import Recipe, recipe_for
from resight.gallery.sources import Found, Source
from resight.gallery.store import Session
from resight.inference.embedder import Embedder
from resight.video import naming
from resight.video.folders import frame_files
from resight.video.settings import CameraSettings
from resight.video.sources import open_recording


@dataclass(frozen=True)
class Clip:
    found: Found
    stamp: str
    size: int
    device: int
    start: float | None
    """The time that the user typed."""
    named_camera: str | None
    named_start: float | None
    """What the path says."""
    way: str | None
    """The digest of the boxes or the detector that it would get as a new source."""
    content: str | None = None
    head: str | None = None
    """Digests of it and of its first frame. A file with a known stamp is not read for them."""

    def with_content(self) -> "Clip":
        path = self.found.path
        with open_recording(path) as video:
            head = hashlib.sha256(next(video.pieces(), b"")).hexdigest()[:32]
        is_folder = os.path.isdir(path)
        content = digest(map(file_digest, frame_files(path))) if is_folder else file_digest(path)
        return replace(self, content=content, head=head)

    def labels(self, source: Source) -> list[tuple[object, object]]:
        """A folder's name alone does not make a copy another camera's."""
        both_named = self.named_start and (source.camera or "") in (source.path or "").casefold()
        camera = self.found.camera or (self.named_camera if both_named else None)
        return [
            (camera, source.camera),
            (self.start or self.named_start, source.time),
            (self.found.person, source.label),
            (self.way, Recipe.from_json(source.recipe).digest),
        ]


def stamp_and_size(path: str) -> tuple[str, int]:
    """Of a file or a folder of frames."""
    if os.path.isdir(path):
        frames = list(map(os.stat, frame_files(path)))
        return digest(map(sources.stamp_of, frames)), sum(each.st_size for each in frames)
    status = os.stat(path)
    return sources.stamp_of(status), status.st_size


def describe(found: Found, settings: CameraSettings) -> Clip:
    device, (stamp, size) = os.stat(found.path).st_dev, stamp_and_size(found.path)
    typed = moment(settings.start).timestamp() if settings.start else None
    # With a typed start, it does not matter which day the path means.
    order = settings.date_order or ("dmy" if typed else None)
    named = naming.read_path(
        Path(found.path), Path(found.root), order, naming.time_zone(settings.zone)
    )
    from_path = named.start.timestamp() if named.start else None
    way = None
    with suppress(ResightError):  # it may have no file in a folder of them, and need none
        way = recipe_for(found, settings, None).digest
    return Clip(found, stamp, size, device, typed, named.camera, from_path, way)


def relabelled(source: Source, clip: Clip, settings: CameraSettings) -> Source:
    """What the user types wins, then what the gallery has, then the path."""
    time = source.time
    if time is None or (not source.typed_time and (settings.zone or settings.date_order)):
        time = clip.named_start or time
    return source._replace(
        camera=clip.found.camera or source.camera or clip.named_camera,
        time=clip.start or time,
        typed_time=bool(source.typed_time or clip.start),
        label=clip.found.person or source.label,
    )


def relabel(db: Session, embedder: Embedder, source: Source, wanted: Source, found: Found) -> None:
    set_camera(db, embedder, source, wanted.camera)
    db.update("sources", source.number, time=wanted.time, typed_time=wanted.typed_time)
    if wanted.time != source.time:
        statement = """UPDATE entries SET time = ?1 + start, until = ?1 + end, linked = 0
                       WHERE source = ?2"""
        db.run(statement, wanted.time, source.number)
    identity.regroup(db, sources.apply_label(db, source, found))


def footage_digests(path: str, counts: Collection[int]) -> tuple[int, dict[int, str]]:
    """The digests of the first so many frames, and of all but the last, which may be cut short.

    They stay the same as a recording grows, although its file's header and index do not.
    """
    state, found, count = hashlib.sha256(), dict[int, str](), 0
    with open_recording(path) as video:
        for count, piece in enumerate(video.pieces()):
            if count - 1 not in counts:
                found.pop(count - 1, None)
            found[count] = state.hexdigest()[:32]
            state.update(piece)
    return count, found


def remember_footage(db: Session, source: int, clip: Clip) -> None:
    """Format 1 kept nothing by which a recording is known again once it has grown."""
    pieces, digests = footage_digests(clip.found.path, ())
    with open_recording(clip.found.path) as video:
        seconds = pieces / video.rate
    db.update("sources", source, head=clip.head, footage=digests.get(pieces), pieces=pieces)
    db.run(
        "UPDATE sources SET seconds = ?1, settled = ?1 * finished WHERE number = ?2",
        seconds,
        source,
    )
    db.run("UPDATE erasures SET until = ? WHERE source = ? AND until NOT NULL", seconds, source)
