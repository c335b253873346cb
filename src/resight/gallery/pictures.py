"""Adding picture files to a gallery."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from pathlib import Path

from resight.base import processes
from resight.base.errors import option
from resight.base.files import file_digest
from resight.base.progress import note, progress
from resight.base.threads import thread_map
from resight.base.types import Array
from resight.data.pictures import UnreadablePicture, encode, open_picture
from resight.gallery import identity, sources
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.forgetting import oldest_kept
from resight.gallery.model_change import set_camera
from resight.gallery.sources import Added, Found, Source
from resight.gallery.store import NewEntry, Session, Store
from resight.inference.embedder import Embedder
from resight.inference.running import Prepared
from resight.video.folders import is_whole_frame

CHUNK = 1024
"""Pictures in one transaction: the most that an interruption can cost."""
KEPT_AS_IS = 100_000
"""A JPEG or PNG file up to this many bytes is stored unchanged, and so embeds the same again."""


@dataclass
class _Picture:
    found: Found
    status: os.stat_result
    camera: str | None
    """The one given, or else that of the file's earlier content."""
    content: str = ""
    crop: bytes = b""
    pixels: Prepared | None = None
    vector: Array | None = None
    is_frame: bool = False


def add_pictures(store: Store, embedder: Embedder, found: Sequence[Found], added: Added) -> None:
    jobs, frames = processes.on_lead(lambda: _plan(store, found, added)), []
    with progress("Indexing", len(jobs)) as advance:
        for chunk in batched(jobs, CHUNK * processes.count()):
            pictures = []
            for done, skipped in processes.gather(_work(store, embedder, processes.share(chunk))):
                pictures += done
                added.skipped |= skipped
            if processes.is_lead():
                with store.writing(embedder.model.fingerprint) as db:
                    _commit(db, embedder, pictures, added)
            frames += [picture.found.path for picture in pictures if picture.is_frame]
            advance(len(chunk))
    if frames:
        note(
            f"{len(frames)} picture(s) look like whole frames, such as {frames[0]}, but each is "
            f"indexed as a crop of one person. For a video's frames, give {option('frames', True)}."
        )


def _plan(store: Store, found: Sequence[Found], added: Added) -> list[_Picture]:
    """The files that are new, changed or labelled anew."""
    query = f"""SELECT f.path, stamp, label, camera FROM files f JOIN sources s ON s.number = source
                WHERE f.path IN {LISTED}"""
    with store.reading() as db:
        stored = {path: rest for path, *rest in db.rows(query, listed(f.path for f in found))}
        oldest, jobs = oldest_kept(db), []
        sources.require_no_ids(db, {each.person for each in found if each.person})
    for each in found:
        try:
            status = os.stat(each.path)
        except OSError as error:
            added.skipped[each.path] = error.strerror or "it cannot be read"
            continue
        stamp, label, camera = stored.get(each.path, (None,) * 3)
        same_labels = each.person in (None, label) and each.camera in (None, camera)
        if stamp == sources.stamp_of(status) and same_labels:
            added.unchanged += 1
        elif status.st_mtime < oldest and not (each.person or stamp):
            added.expired += 1
        else:
            jobs.append(_Picture(each, status, each.camera or camera))
    return jobs


def _work(
    store: Store, embedder: Embedder, jobs: Sequence[_Picture]
) -> tuple[list[_Picture], dict[str, str]]:
    """The readable files, with a crop and a vector where their content is new."""
    skipped: dict[str, str] = {}

    def read(job: _Picture, db: Session) -> _Picture | None:
        path = job.found.path
        try:
            job = replace(job, content=file_digest(path))
            if sources.is_blocked(db, job.content) or sources.sources_with(db, job.content):
                return job
            image = open_picture(path)
            content = Path(path).read_bytes() if job.status.st_size <= KEPT_AS_IS else b""
        except (OSError, UnreadablePicture) as error:
            skipped[path] = error.reason if isinstance(error, UnreadablePicture) else str(error)
            return None
        job.crop = content if content.startswith((b"\xff\xd8", b"\x89PNG")) else encode(image)
        job.pixels = embedder.prepared(image)
        job.is_frame = is_whole_frame(*image.size)
        return job

    def read_some(some: Sequence[_Picture]) -> list[_Picture | None]:
        with store.reading() as db:
            return [read(job, db) for job in some]

    readable = [job for batch in thread_map(read_some, batched(jobs, 32)) for job in batch if job]
    new = {job.content: job for job in reversed(readable) if job.crop}.values()
    vectors = embedder.embed([job.pixels for job in new], [job.camera for job in new])  # type: ignore[misc]
    for job, vector in zip(new, vectors):
        job.vector = vector
    return [replace(job, pixels=None) for job in readable], dict(sorted(skipped.items()))


def _commit(db: Session, embedder: Embedder, pictures: list[_Picture], added: Added) -> None:
    new: list[NewEntry] = []
    named: list[int] = []

    def store_new() -> None:
        numbers = db.add_entries(new)
        named.extend(number for number, entry in zip(numbers, new) if entry.cells["name"])
        new.clear()

    for picture in pictures:
        found = picture.found
        if sources.is_blocked(db, picture.content):
            added.forgotten += 1
            continue
        known = sources.sources_with(db, picture.content)
        if not known and picture.vector is None:
            added.skipped[found.path] = "it was removed meanwhile, so index it again"
            continue
        if known:
            store_new()
        source = sources.choose(db, found.path, known, partial(_labels, found)) if known else None
        if source:
            number = source.number
            named += sources.apply_label(db, source, found)
            set_camera(db, embedder, source, found.camera)
        else:
            number = db.insert("sources", is_video=False, camera=picture.camera, label=found.person)
            db.insert("contents", content=picture.content, source=number)
            new.append(_entry(db, embedder, picture, number, known))
        added.unchanged += bool(known)
        added.embedded += not known
        stamp = sources.stamp_of(picture.status)
        sources.attach(db, number, found, stamp, picture.status.st_dev)
    store_new()
    identity.regroup(db, named)


def _labels(found: Found, source: Source) -> list[tuple[object, object]]:
    return [(found.camera, source.camera), (found.person, source.label)]


def _entry(
    db: Session, embedder: Embedder, picture: _Picture, source: int, known: list[Source]
) -> NewEntry:
    time = picture.status.st_mtime
    cells = {"id": sources.new_id(db, picture.content), "source": source, "time": time}
    cells |= {"until": time, "camera": picture.camera, "name": picture.found.person}
    if not known:
        assert picture.vector is not None
        return NewEntry(cells, picture.vector, [picture.crop])
    (twin,) = sources.entries_of(db, [known[0].number])
    crops = db.crops([twin])[twin]
    if embedder.model.cameras:
        return NewEntry(cells, embedder.embed_pooled(crops, picture.camera), crops)
    return NewEntry(cells, db.vectors.table[twin], crops)
