"""What a gallery stores of each picture or track, and how entries are selected."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from resight.base.errors import ResightError
from resight.base.types import Array, StrPath
from resight.data.samples import camera_name, digest

Row = dict[str, Any]
Moment = datetime | str


@dataclass(frozen=True)
class Entry:
    id: str
    path: str
    """The picture's or the video's file."""
    source: str
    """The folder or file that was given to `add`."""
    person: str | None
    linked: str | None
    """The person that `link` put a track with."""
    camera: str | None
    time: datetime | None
    """A picture's modification time, or when a track begins if its video's start is known."""
    track: int | None
    start: float | None
    """Seconds into the video."""
    end: float | None


SHOWN = [field.name for field in fields(Entry)]


def in_time_order(entry: Entry) -> tuple[bool, float, str, float]:
    """Entries with a known time first. The others share no clock, so they go by file."""
    return not entry.time, entry.time.timestamp() if entry.time else 0, entry.path, entry.start or 0


def schema(dimensions: int) -> pa.Schema:
    text = ("id", "path", "source", "person", "linked", "camera", "digest", "stamp")
    return pa.schema(
        [
            *((name, pa.string()) for name in text),
            ("time", pa.timestamp("us", "UTC")),
            ("track", pa.int64()),
            ("start", pa.float64()),
            ("end", pa.float64()),
            ("frames", pa.list_(pa.int32())),  # from 1, as in MOT files
            ("seconds", pa.list_(pa.float64())),
            ("boxes", pa.list_(pa.float32())),  # left, top, right, bottom in each of the frames
            ("crops", pa.large_list(pa.large_binary())),
            ("vector", pa.list_(pa.float32(), dimensions)),
        ]
    )


def entry_id(path: str, track: int | None = None) -> str:
    return digest([path, track])


def stored_path(path: StrPath, real: Callable[[str], str] = os.path.realpath) -> str:
    """One name for a file, however its folder was reached. A linked file keeps its own name."""
    folder, name = os.path.split(os.fspath(path).rstrip(os.sep))
    return os.path.join(real(folder), name)


def stamp_of(path: str) -> str:
    """Changes when the file does."""
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}"


def vectors_of(table: pa.Table) -> Array:
    column = table["vector"].combine_chunks()
    vectors: Array = column.flatten().to_numpy().reshape(-1, column.type.list_size)
    return vectors


def moment(value: Moment) -> datetime:
    """A time in UTC. One without a zone is local time."""
    try:
        return (datetime.fromisoformat(value) if isinstance(value, str) else value).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ResightError(f"{value!r} is not a time like 2027-01-31T14:30:00.") from None


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def among(column: str, values: Iterable[str]) -> str:
    listed = ", ".join(map(quoted, values))
    return f"{column} IN ({listed})" if listed else "false"


@dataclass(frozen=True)
class Filter:
    """Entries that meet every condition given."""

    person: str | None = None
    """A name, or a label from `link`."""
    cameras: Sequence[str] = ()
    source: StrPath | None = None
    """A file, or a folder at any level above it."""
    since: Moment | None = None
    until: Moment | None = None
    ids: Sequence[str] | None = None

    def sql(self) -> str | None:
        terms = []
        if self.person is not None:
            terms.append(f"(person = {quoted(self.person)} OR linked = {quoted(self.person)})")
        if self.cameras:
            names = [self.cameras] if isinstance(self.cameras, str) else self.cameras
            terms.append(among("camera", (camera_name(name) or "" for name in names)))
        if self.source is not None:
            path = (
                os.path.realpath(self.source)
                if os.path.isdir(self.source)
                else stored_path(self.source)
            )
            inside = f"strpos(path, {quoted(os.path.join(path, ''))}) = 1"
            terms.append(f"(path = {quoted(path)} OR {inside})")
        for comparison, value in ((">=", self.since), ("<=", self.until)):
            if value is not None:
                terms.append(f"time {comparison} timestamp '{moment(value):%Y-%m-%d %H:%M:%S.%f}'")
        if self.ids is not None:
            terms.append(among("id", self.ids))
        return " AND ".join(terms) or None
