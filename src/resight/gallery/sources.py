"""Pictures and recordings, known by their content wherever their files are."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from resight.base.errors import require
from resight.data.samples import digest
from resight.gallery import identity
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.store import Session, from_blobs
from resight.video.tracks import Trail

REPLACED = " (replaced)"
"""Follows the path of a source whose file now holds something else."""


@dataclass
class Added:
    """What `Gallery.add` did. The counts are of files, apart from `tracks`."""

    embedded: int = 0
    unchanged: int = 0
    """Those whose content the gallery had, wherever it was."""
    forgotten: int = 0
    tracks: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """Files that could not be read, or not to their end, each with the reason."""
    expired: int = 0
    """Those that are older than the gallery keeps anything."""
    passed_over: dict[str, int] = field(default_factory=dict)
    """How many files of each other suffix the folders hold."""
    kept: list[str] = field(default_factory=list)
    """Entries that a changed file no longer shows, which stay for their names or judgements."""

    def __add__(self, other: "Added") -> "Added":
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Added(*(a | b if isinstance(a, dict) else a + b for a, b in pairs))


class Found(NamedTuple):
    """A file or a folder of frames, with what the user said of it."""

    path: str
    root: str
    """The folder or file that was given."""
    camera: str | None
    person: str | None
    typed_person: bool = False
    """Whether `person` was typed, and not a folder's name."""


class Source(NamedTuple):
    """A row of the table `sources`."""

    number: int
    is_video: bool
    path: str | None
    root: str | None
    camera: str | None
    time: float | None
    typed_time: bool
    label: str | None
    outdated: bool
    recipe: str | None
    seconds: float
    settled: float
    finished: bool
    head: str | None
    footage: str | None
    pieces: int | None


Labels = Callable[[Source], Iterable[tuple[object, object]]]
"""For a source, pairs of what is said of a file and what the source has. None is unsaid."""


def read_sources(db: Session, condition: str, *values: Any) -> list[Source]:
    query = f"SELECT * FROM sources WHERE {condition} ORDER BY outdated, number"
    return [Source(*row) for row in db.rows(query, *values)]


def source_at(db: Session, path: str) -> Source | None:
    found = read_sources(db, "number = (SELECT source FROM files WHERE path = ?)", path)
    return found[0] if found else None


def sources_with(db: Session, content: str) -> list[Source]:
    return read_sources(db, "number IN (SELECT source FROM contents WHERE content = ?)", content)


def choose(db: Session, path: str, candidates: list[Source], labels: Labels) -> Source | None:
    """Which of the sources with a file's content it is. A copy with other labels is its own."""
    here = source_at(db, path)
    if here in candidates:
        return here
    for source in candidates:
        if all(None in pair or pair[0] == pair[1] for pair in labels(source)):
            return source
    return next((source for source in candidates if not is_at_hand(db, source.number, path)), None)


def twins(db: Session, source: int) -> list[int]:
    """The sources that have had the same content, with itself."""
    return db.column(
        """SELECT source FROM contents WHERE content IN (SELECT content FROM contents
           WHERE source = ?) UNION SELECT ?""",
        *(source, source),
    )


def erasures_of(db: Session, source: int) -> tuple[list[Trail], float]:
    """A recording's forgotten tracks, and the second before which all were forgotten, or -1."""
    query = f"""SELECT frames, seconds, boxes, until FROM erasures
                WHERE source IN {LISTED} AND (until IS NULL OR source = ?)"""
    rows = db.rows(query, listed(twins(db, source)), source)
    until = max((row[3] for row in rows if row[3] is not None), default=-1)
    return [from_blobs(*row[:3]) for row in rows if row[3] is None], until


def is_blocked(db: Session, content: str) -> bool:
    return bool(db.value("SELECT 1 FROM blocked WHERE content = ?", content))


def stamp_of(status: os.stat_result) -> str:
    """Changes when the file does."""
    return f"{status.st_size}:{status.st_mtime_ns}"


def is_at_hand(db: Session, source: int, besides: str) -> bool:
    """Whether another of the source's files is still in its place."""
    paths = db.column("SELECT path FROM files WHERE source = ? AND path != ?", source, besides)
    return any(map(os.path.exists, paths))


def attach(db: Session, source: int, found: Found, stamp: str, device: int) -> None:
    """Record that a file holds this source."""
    before: int | None = db.value("SELECT source FROM files WHERE path = ?", found.path)
    if before != source:  # it may have moved, and other files can take its old place
        paths = db.column("SELECT path FROM files WHERE source = ?", source)
        left = [path for path in paths if not os.path.exists(path)]
        db.run(f"DELETE FROM files WHERE path IN {LISTED}", listed(left))
    row = found.path, source, found.root, stamp, str(device)
    db.run("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", *row)
    shown = db.value("SELECT path FROM sources WHERE number = ? AND NOT outdated", source)
    holds_it = db.value("SELECT 1 FROM files WHERE path = ? AND source = ?", shown, source)
    if shown != found.path and not (holds_it and os.path.exists(shown)):
        db.update("sources", source, path=found.path, root=found.root, outdated=False)
    if before is not None and before != source and not show_another_file(db, before):
        db.run("INSERT OR IGNORE INTO replaced VALUES (?)", before)


def show_another_file(db: Session, source: int) -> bool:
    """After a source has lost a file. Returns whether it has any left."""
    rows = db.rows("SELECT path, root FROM files WHERE source = ?", source)
    shown = db.value("SELECT path FROM sources WHERE number = ?", source)
    if rows and shown not in dict(rows):
        path, root = max(rows, key=lambda row: os.path.exists(row[0]))
        db.update("sources", source, path=path, root=root)
    return bool(rows)


def apply_label(db: Session, source: Source, found: Found) -> list[int]:
    """Name the entries if the label is new. A folder's name never undoes a correction."""
    if found.person is None or found.person == source.label:
        return []
    db.update("sources", source.number, label=found.person)
    query = "SELECT number FROM entries WHERE source = ? AND (? OR name IS ?)"
    numbers = db.column(query, source.number, found.typed_person, source.label)
    statement = f"UPDATE entries SET name = ?, inherited = 0, linked = 0 WHERE number IN {LISTED}"
    db.run(statement, found.person, listed(numbers))
    return numbers


def require_no_ids(db: Session, names: set[str]) -> None:
    taken = db.value(f"SELECT id FROM people WHERE id IN {LISTED}", listed(names))
    require(not taken, f"{taken} is a person's id, so it cannot be a name. Name them first.")


def with_knowledge(db: Session, numbers: list[int]) -> list[int]:
    """The entries of which the user has said something."""
    return db.column(
        f"""SELECT number FROM entries WHERE number IN {LISTED} AND (name NOT NULL
            OR EXISTS (SELECT 1 FROM judgements WHERE a = number)
            OR EXISTS (SELECT 1 FROM judgements WHERE b = number))""",
        listed(numbers),
    )


def entries_of(db: Session, sources: list[int]) -> list[int]:
    return db.column(f"SELECT number FROM entries WHERE source IN {LISTED}", listed(sources))


def retire_replaced(db: Session) -> list[str]:
    """Drop the sources whose files hold something else now. Returns the ids of entries that stay.

    This comes last in a run, since what left one path may turn up at another.
    """
    homeless = db.column("SELECT source FROM replaced EXCEPT SELECT source FROM files")
    db.run("DELETE FROM replaced")
    # A name that the path's new picture has too is not lost with the old one.
    passed_on = db.column(
        f"""SELECT e.number FROM entries e JOIN sources s ON s.number = e.source
            JOIN files f ON f.path = s.path JOIN entries n ON n.source = f.source
            WHERE e.source IN {LISTED} AND n.name = e.name AND e.track IS NULL
            AND NOT EXISTS (SELECT 1 FROM judgements WHERE a = e.number OR b = e.number)""",
        listed(homeless),
    )
    entries = entries_of(db, homeless)
    keep = set(with_knowledge(db, entries)) - set(passed_on)
    identity.remove_entries(db, sorted(set(entries) - keep))
    db.run(
        f"""UPDATE sources SET outdated = 1, finished = 0, settled = 0, path = path || ?
            WHERE number IN {LISTED} AND NOT outdated""",
        *(REPLACED, listed(homeless)),
    )
    drop_empty(db, homeless)
    return db.column(f"SELECT id FROM entries WHERE number IN {LISTED}", listed(keep))


def drop_empty(db: Session, sources: list[int]) -> None:
    """Delete those that have no file and no entry. Of one with erasures, only those remain."""
    empty = f"""number IN {LISTED}
                AND NOT EXISTS (SELECT 1 FROM files WHERE source = sources.number)
                AND NOT EXISTS (SELECT 1 FROM entries WHERE source = sources.number)"""
    erased = "EXISTS (SELECT 1 FROM erasures WHERE source = sources.number)"
    db.run(f"DELETE FROM sources WHERE {empty} AND NOT {erased}", listed(sources))
    db.run(
        f"UPDATE sources SET path = NULL, root = NULL, label = NULL WHERE {empty}", listed(sources)
    )


def new_id(db: Session, *words: object) -> str:
    """An entry's id, which follows from its content unless that is taken."""
    while db.value("SELECT 1 FROM entries WHERE id = ?", id := digest(words)):
        words = (id,)
    return id
