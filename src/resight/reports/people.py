"""Linked people as a timeline, MOT files and annotated videos."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from resight.base import files
from resight.base.errors import ResightError, first_line, require, require_extra
from resight.base.types import StrPath
from resight.data.samples import digest
from resight.data.tables import to_csv
from resight.gallery.gallery import Gallery
from resight.gallery.people import Person
from resight.video.mot import format_mot

Sighting = tuple[int, int, list[float]]
"""A frame, a person's number, and a box."""


def write_timeline(people: Sequence[Person], out: StrPath) -> None:
    files.check_output(out, "CSV")
    rows = (
        (p.id, p.name, t.path, t.track, t.camera, t.time and t.time.isoformat(), t.start, t.end, n)
        for p in people
        for n, visit in enumerate(p.visits, 1)
        for t in visit.tracks
    )
    header = ("person", "name", "source", "track", "camera", "time", "start", "end", "visit")
    files.write(out, to_csv(header, rows))


def write_mot(gallery: Gallery, people: Sequence[Person], folder: StrPath) -> None:
    """A file for each video, in which a person has the same id throughout."""
    for _, name, sightings in _by_video(gallery, people):
        files.write(Path(folder, f"{name}.linked.txt"), format_mot(sightings))


def write_videos(gallery: Gallery, people: Sequence[Person], folder: StrPath) -> None:
    require_extra("video", "av")
    import av

    from resight.video.annotate import annotate

    labels = {person.number: person.name or person.id for person in people}
    failed = []
    for path, name, sightings in _by_video(gallery, people):
        if sightings:
            marks = defaultdict(list)
            for frame, number, box in sightings:
                marks[frame].append((number, labels[number], box))
            try:
                annotate(path, marks, Path(folder, f"{name}.linked.mp4"))
            except (ResightError, av.FFmpegError) as error:
                failed.append(f"{path} ({first_line(error)})")
    require(not failed, f"These could not be annotated: {', '.join(failed)}.")


def _by_video(
    gallery: Gallery, people: Sequence[Person]
) -> Iterator[tuple[str, str, list[Sighting]]]:
    """Each video's path, a name that no other shares, and its boxes."""
    numbers: dict[str, dict[str, int]] = {video["path"]: {} for video in gallery.info()["videos"]}
    for person in people:
        for track in person.tracks:
            numbers.get(track.path, {})[track.id] = person.number
    stems = Counter(Path(path).stem.lower() for path in numbers)
    for path, own in numbers.items():
        boxes = {
            (frame, own[id]): box
            for id, trail in gallery.trails(list(own)).items()
            for frame, box in zip(trail.frames.tolist(), trail.boxes.tolist())
        }
        stem = Path(path).stem
        name = stem if stems[stem.lower()] == 1 else f"{stem}-{digest([path, None])[:6]}"
        yield path, name, [(frame, number, box) for (frame, number), box in boxes.items()]
