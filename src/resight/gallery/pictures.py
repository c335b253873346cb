"""Adding picture files to a gallery."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from resight.base import processes
from resight.base.progress import progress
from resight.base.threads import batched, thread_map
from resight.base.types import Array
from resight.data.pictures import UnreadablePicture, encode, open_picture, resized
from resight.data.samples import Sample
from resight.gallery.entries import Row, entry_id, stamp_of
from resight.gallery.store import Store
from resight.inference.embedder import Embedder

CHUNK = 1024
"""Pictures in one transaction: the most that an interruption can cost."""
KEPT_AS_IS = 100_000
"""A JPEG or PNG file up to this many bytes is stored unchanged, and so embeds the same again."""


@dataclass
class Added:
    """What `Gallery.add` did. The counts are of files, apart from `tracks`."""

    embedded: int = 0
    unchanged: int = 0
    forgotten: int = 0
    tracks: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """Files that could not be read, or not to their end, each with the reason."""

    def __add__(self, other: "Added") -> "Added":
        counts = (
            getattr(self, each.name) + getattr(other, each.name) for each in fields(self)[:-1]
        )
        return Added(*counts, skipped=self.skipped | other.skipped)  # type: ignore[misc]


class _Job(NamedTuple):
    row: Row
    stored_digest: str | None
    """The digest of the entry whose vector is still good if the file's bytes are the same."""


def file_digest(path: str) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def add_pictures(
    store: Store, embedder: Embedder, found: Sequence[tuple[str, Sample]], added: Added
) -> None:
    """`found` pairs each sample with its source."""
    jobs = processes.on_lead(lambda: _plan(store, embedder, found, added))
    forgotten = set(store.manifest.forgotten)
    with progress("Indexing", len(jobs)) as advance:
        for chunk in batched(jobs, CHUNK * processes.count()):
            rows = []
            for done, skipped in processes.gather(
                _work(processes.share(chunk), embedder, forgotten)
            ):
                rows += done
                added.skipped |= skipped
            if processes.is_lead():
                _commit(store, embedder, rows, added)
            advance(len(chunk))


def _plan(
    store: Store, embedder: Embedder, found: Sequence[tuple[str, Sample]], added: Added
) -> list[_Job]:
    """The files that are new, changed or labelled anew."""
    columns = store.select(["path", "stamp", "digest", "person", "camera"], "track IS NULL")
    paths, *details = (column.to_pylist() for column in columns.columns)
    stored, jobs = dict(zip(paths, zip(*details))), []
    for source, (path, person, camera) in found:
        try:
            stamp, modified = stamp_of(path), os.path.getmtime(path)
            path.encode()
        except (OSError, UnicodeError) as error:
            added.skipped[path] = getattr(error, "strerror", None) or "its name is not UTF-8"
            continue
        old_stamp, digest, old_person, old_camera = stored.get(path, (None,) * 4)
        person, camera = person or old_person, camera or old_camera
        if (stamp, person, camera) == (old_stamp, old_person, old_camera):
            added.unchanged += 1
            continue
        row: Row = {"id": entry_id(path), "path": path, "source": source, "stamp": stamp}
        row |= {"person": person, "camera": camera, "time": datetime.fromtimestamp(modified, UTC)}
        same_weights = camera == old_camera or not embedder.model.cameras
        jobs.append(_Job(row, digest if same_weights else None))
    return jobs


def _work(
    jobs: Sequence[_Job], embedder: Embedder, forgotten: set[str]
) -> tuple[list[Row], dict[str, str]]:
    """The rows of the readable files, with a crop and a vector where they need new ones."""
    skipped: dict[str, str] = {}

    def read(job: _Job) -> tuple[Row, Array | None] | None:
        path = job.row["path"]
        try:
            row = job.row | {"digest": file_digest(path)}
            if row["digest"] == job.stored_digest or row["digest"] in forgotten:
                return row, None
            image = open_picture(path)
            content = Path(path).read_bytes() if os.path.getsize(path) <= KEPT_AS_IS else b""
        except (OSError, UnreadablePicture) as error:
            skipped[path] = error.reason if isinstance(error, UnreadablePicture) else str(error)
            return None
        crop = content if content.startswith((b"\xff\xd8", b"\x89PNG")) else encode(image)
        return row | {"crops": [crop]}, resized(image, embedder.model.spec.input.size)

    batches = thread_map(lambda some: [read(job) for job in some], batched(jobs, 32))
    readable = [result for batch in batches for result in batch if result]
    new = [(row, pixels) for row, pixels in readable if pixels is not None]
    vectors = embedder.embed([pixels for _, pixels in new], [row["camera"] for row, _ in new])
    for (row, _), vector in zip(new, vectors):
        row["vector"] = vector
    return [row for row, _ in readable], dict(sorted(skipped.items()))


def _commit(store: Store, embedder: Embedder, rows: list[Row], added: Added) -> None:
    with store.writing(embedder.model.fingerprint) as manifest:
        forgotten = set(manifest.forgotten)
        allowed = [row for row in rows if row["digest"] not in forgotten]
        new = [row for row in allowed if "vector" in row]
        kept = ("id", "stamp", "person", "camera")
        store.put(new)
        store.amend([{name: row[name] for name in kept} for row in allowed if "vector" not in row])
    added.embedded += len(new)
    added.unchanged += len(allowed) - len(new)
    added.forgotten += len(rows) - len(allowed)
