"""What a gallery shows of each picture or track, and how entries are selected."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from resight.base.errors import Missing, ResightError, require
from resight.base.files import file_digest
from resight.base.types import StrPath
from resight.data.pictures import SUFFIXES, suffix
from resight.data.samples import camera_name
from resight.gallery import uploads
from resight.gallery.catalogue import LISTED, Catalogue, listed

DAY = 86_400
LIVE = "live:"
"""A live camera has no file, so its path is this and its name."""
Moment = datetime | str
Condition = tuple[str, list[Any]]
"""SQL on the table `entries` as `e`, and its parameters."""


@dataclass(frozen=True)
class Entry:
    id: str
    path: str
    """The picture's or the video's file, or "live:CAMERA"."""
    source: str
    """The folder or file that was given to `add`."""
    person: str | None
    """The person's name."""
    linked: str | None
    """The person's id."""
    camera: str | None
    time: datetime | None
    """A picture's modification time, or when a track begins if its video's start is known."""
    track: int | None
    start: float | None
    """Seconds into the video."""
    end: float | None
    guess: bool
    """Whether the name rests on a link, and not on the user's word."""


def read_entries(
    db: Catalogue, where: Condition = ("1", []), limit: int | None = None
) -> dict[int, Entry]:
    """By number."""
    rows = db.execute(
        f"""SELECT e.number, e.id, s.path, s.root, p.name, p.id, e.camera, e.time, e.track,
                   e.start, e.end, e.sure
            FROM entries e JOIN sources s ON s.number = e.source
            LEFT JOIN people p ON p.number = e.person
            WHERE {where[0]} ORDER BY e.number LIMIT ?""",
        [*where[1], -1 if limit is None else limit],
    )
    return {
        number: Entry(
            *(id, path, root, name, person, camera),
            None if time is None else datetime.fromtimestamp(time, UTC),
            None if track is None else int(track),
            *(start, end, name is not None and not sure),
        )
        for number, id, path, root, name, person, camera, time, track, start, end, sure in rows
    }


def numbered(numbers: Any) -> Condition:
    return f"e.number IN {LISTED}", [listed(numbers)]


def select(db: Catalogue, where: Condition) -> list[int]:
    return db.column(f"SELECT number FROM entries e WHERE {where[0]} ORDER BY 1", *where[1])


def numbers_of(db: Catalogue, ids: Sequence[str]) -> list[int]:
    found = dict(db.rows(f"SELECT id, number FROM entries WHERE id IN {LISTED}", listed(ids)))
    for id in ids:
        if id not in found:
            raise Missing(f"The gallery has no entry {id!r}. It may have been forgotten.")
    return [found[id] for id in ids]


def in_time_order(entry: Entry) -> tuple[bool, float, str, float]:
    """Entries with a known time first. The others share no clock, so they go by file."""
    return not entry.time, entry.time.timestamp() if entry.time else 0, entry.path, entry.start or 0


def stored_path(path: StrPath, real: Callable[[str], str] = os.path.realpath) -> str:
    """One name for a file, however its folder was reached. A linked file keeps its own name."""
    folder, name = os.path.split(os.fspath(path).rstrip(os.sep))
    return os.path.join(real(folder), name)


def moment(value: Moment) -> datetime:
    """A time in UTC. One without a zone is local time."""
    try:
        time = datetime.fromisoformat(value) if isinstance(value, str) else value
        require(1000 <= time.year < 9000, "no such year")
        return time.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise ResightError(f"{str(value)!r} is not a time like 2027-01-31T14:30:00.") from None


def end_of(value: Moment) -> datetime:
    """The first moment after a day, an hour, a minute or a second that is given as text."""
    first = moment(value)
    if not isinstance(value, str):
        return first + timedelta(microseconds=1)
    clock = re.match(r"\d{4}-?\d\d-?\d\d.([\d:.,]+)", value)
    if clock is None:  # a day on which the clocks change is not 24 hours long
        return moment(datetime.fromisoformat(value) + timedelta(days=1))
    digits = len(re.sub(r"\D", "", clock[1]))
    return first + timedelta(
        seconds={2: 3600, 4: 60, 6: 1}.get(digits, 10.0 ** (6 - min(digits, 12)))
    )


def duration(value: timedelta | str | float) -> float:
    """Seconds, from a timedelta, a number of days, or text such as 90min, 12h, 30d or 2w."""
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    found = re.fullmatch(r"(\d+\.?\d*(?:e-\d+)?) *([a-z]*)", str(value).lower())
    # "m" is left out, since six months must never be taken for six minutes.
    units = {"s sec second": 1, "min minute": 60, "h hour": 3600, "d day": DAY, "w week": 7 * DAY}
    for names, seconds in units.items():
        if found and float(found[1]) and (found[2].rstrip("s") or found[2] or "d") in names.split():
            return float(found[1]) * seconds
    raise ResightError(f"{str(value)!r} is not a length of time like 90min, 12h, 30d or 2w.")


def of_people(people: Sequence[str]) -> Condition:
    """Everything of the people with these names or ids. An id from before a merge leads on."""
    return (
        f"""e.person IN (SELECT number FROM people WHERE name IN {LISTED} UNION
            SELECT a.person FROM people p JOIN entries a ON a.number = p.anchor
            WHERE p.id IN {LISTED})""",
        [listed(people)] * 2,
    )


def under(source: StrPath) -> tuple[str, list[str]]:
    """SQL for a `path` that is this file or lies in this folder, through any symbolic link."""
    require(os.fspath(source), "The source is empty. Give a file or a folder.")
    names = {os.path.realpath(source), stored_path(os.path.abspath(source))}
    folders = [os.path.join(name, "") for name in names]
    terms = ["path = ?"] * len(names) + ["(path >= ? AND path < ?)"] * len(folders)
    bounds = [bound for f in folders for bound in (f, f[:-1] + chr(ord(os.sep) + 1))]
    values = [text.encode(errors="replace").decode() for text in (*names, *bounds)]
    return f"({' OR '.join(terms)})", values


def sources_under(source: StrPath) -> Condition:
    """A query for the numbers of the sources there."""
    if os.fspath(source).startswith(LIVE):
        path = LIVE + (camera_name(os.fspath(source).removeprefix(LIVE)) or "")
        return "SELECT number FROM sources WHERE path = ?", [path]
    paths, values = under(source)
    outdated = paths.replace("path", "replace(path, ' (replaced)', '')")
    query = f"""SELECT source FROM files WHERE {paths} OR root = ?
                UNION SELECT number FROM sources WHERE outdated AND {outdated}
                UNION SELECT source FROM contents WHERE content = ?"""
    # A picture may have been indexed through a link to it.
    is_picture = os.path.isfile(source) and suffix(os.fspath(source)) in SUFFIXES
    root = os.path.realpath(source).encode(errors="replace").decode()
    content = file_digest(source) if is_picture else uploads.content_of(source)
    return query, [*values, root, *values, content]


@dataclass(frozen=True)
class Filter:
    """Entries that meet every condition given.

    Example:
        >>> len(site.entries(Filter(cameras=["hall"], since="2027-01-04")))
        10
    """

    person: str | None = None
    """A name or an id."""
    cameras: Sequence[str] = ()
    """Entries from any of these."""
    source: StrPath | None = None
    """A file, or a folder at any level above it."""
    since: Moment | None = None
    """Entries that end at this time or later."""
    until: Moment | None = None
    """Entries that begin by this time. A day or a minute given as text is included whole."""
    ids: Sequence[str] | None = None
    """Entries' own ids."""

    def condition(self) -> Condition:
        terms: list[Condition] = [("1", [])]
        if self.person is not None:
            terms.append(of_people([self.person]))
        if self.cameras:
            names = [self.cameras] if isinstance(self.cameras, str) else self.cameras
            terms.append((f"e.camera IN {LISTED}", [listed(camera_name(n) or "" for n in names)]))
        if self.source is not None:
            query, values = sources_under(self.source)
            terms.append((f"e.source IN ({query})", values))
        if self.since is not None:
            terms.append(("e.until >= ?", [moment(self.since).timestamp()]))
        if self.until is not None:
            terms.append(("e.time < ?", [end_of(self.until).timestamp()]))
        if self.ids is not None:
            terms.append((f"e.id IN {LISTED}", [listed(self.ids)]))
        return " AND ".join(sql for sql, _ in terms), [v for _, values in terms for v in values]

    def untimed(self, db: Catalogue) -> int:
        """How many entries it leaves out only because their time is not known."""
        if self.since is None and self.until is None:
            return 0
        sql, values = replace(self, since=None, until=None).condition()
        return int(
            db.value(f"SELECT count(*) FROM entries e WHERE until IS NULL AND {sql}", *values)
        )
