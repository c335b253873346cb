"""Linked people as a timeline, MOT files and annotated videos."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from resight.base import files
from resight.base.errors import require, require_extra
from resight.base.types import StrPath
from resight.data.tables import to_csv
from resight.gallery.entries import entry_id, in_time_order, quoted
from resight.gallery.gallery import Gallery
from resight.gallery.linking import Person
from resight.video.mot import format_mot

Sighting = tuple[int, int, list[float]]
"""A frame, a person's number from 1, and a box."""


def write_timeline(people: Sequence[Person], out: StrPath) -> None:
    rows = (
        (p.label, p.name, t.path, t.track, t.camera, t.time and t.time.isoformat(), t.start, t.end)
        for p in people
        for t in sorted(p.tracks, key=in_time_order)
    )
    header = ("person", "name", "source", "track", "camera", "time", "start", "end")
    files.write(out, to_csv(header, rows))


def write_mot(gallery: Gallery, people: Sequence[Person], folder: StrPath) -> None:
    """A file for each video, in which a person has the same id throughout."""
    for _, name, sightings in _by_video(gallery, people):
        files.write(Path(folder, f"{name}.linked.txt"), format_mot(sightings))


def write_videos(gallery: Gallery, people: Sequence[Person], folder: StrPath) -> None:
    require_extra("video", "av")
    from resight.video.annotate import annotate

    for path, name, sightings in _by_video(gallery, people):
        require(Path(path).is_file(), f"{path} is gone, so it cannot be annotated.")
        marks = defaultdict(list)
        for frame, number, box in sightings:
            marks[frame].append((number, people[number - 1].name or str(number), box))
        annotate(path, marks, Path(folder, f"{name}.linked.mp4"))


def _by_video(
    gallery: Gallery, people: Sequence[Person]
) -> Iterator[tuple[str, str, list[Sighting]]]:
    """Each video's path, a name that no other shares, and its boxes."""
    numbers = {t.id: number for number, person in enumerate(people, 1) for t in person.tracks}
    paths = sorted({track.path for person in people for track in person.tracks})
    stems = Counter(Path(path).stem.lower() for path in paths)
    for path in paths:
        rows = gallery.store.select(["id", "frames", "boxes"], f"path = {quoted(path)}").to_pylist()
        sightings = [
            (frame, numbers[row["id"]], box)
            for row in rows
            if row["id"] in numbers
            for frame, box in zip(row["frames"], np.reshape(row["boxes"], (-1, 4)).tolist())
        ]
        stem = Path(path).stem
        yield path, stem if stems[stem.lower()] == 1 else f"{stem}-{entry_id(path)[:6]}", sightings
