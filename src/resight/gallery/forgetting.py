"""Erasing people, sources and old entries, so that exactly they go and do not come back."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from resight.base.errors import Missing, Outdated, option, require
from resight.base.files import file_digest
from resight.base.progress import note
from resight.base.types import StrPath
from resight.data.pictures import find_files
from resight.gallery import identity, queries, sources
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.entries import (
    LIVE,
    Condition,
    Moment,
    moment,
    of_people,
    select,
    sources_under,
)
from resight.gallery.recipes import Recipe
from resight.gallery.store import Session, to_blobs
from resight.video.agreement import best_fits


@dataclass(frozen=True)
class Request:
    """The entries that meet every kind of condition given, and any of each kind."""

    people: Sequence[str] = ()
    sources: Sequence[StrPath] = ()
    ids: Sequence[str] | None = None
    before: Moment | None = None

    def __post_init__(self) -> None:
        ways = ", ".join(map(option, ("person", "source", "before")))
        require(any(vars(self).values()), f"Say who or what to forget: {ways}, or entries' ids.")

    def _places(self) -> Condition:
        queries, values = zip(*map(sources_under, self.sources))
        return " UNION ".join(queries), [value for some in values for value in some]

    def entries(self, db: Session) -> list[int]:
        """With what shows the same in copies of their files."""
        terms: list[Condition] = [of_people(self.people)] if self.people else []
        if self.sources:
            query, values = self._places()
            terms.append((f"e.source IN ({query})", values))
        if self.ids is not None:
            terms.append((f"e.id IN {LISTED}", [listed(self.ids)]))
        if self.before is not None:
            terms.append(("e.until < ?", [moment(self.before).timestamp()]))
        where = " AND ".join(sql for sql, _ in terms), [v for _, values in terms for v in values]
        numbers = sorted({*select(db, where), *queries.cut_from(db, self.whole_videos(db))})
        return numbers if self.before else with_copies(db, numbers)

    def whole_videos(self, db: Session) -> list[int]:
        """Those of which nothing may be indexed again, whether or not they have tracks now."""
        if self.people or self.ids is not None:
            return []
        places, values = self._places() if self.sources else ("SELECT number FROM sources", [])
        limit = self.before and moment(self.before).timestamp()
        query = f"""SELECT number FROM sources WHERE is_video AND number IN ({places})
                    AND (? IS NULL OR finished AND time + seconds < ?)"""
        return db.column(query, *values, limit, limit)

    def check(self, db: Session) -> None:
        """Refuse what can only be a mistake. Forgetting an id or a file twice is none."""
        for key in self.people:
            if not db.value("SELECT 1 FROM people WHERE id = ? OR name = ?", key, key):
                raise Missing(f"Nobody has the name or id {key!r}, so nothing was forgotten.")
        for id in self.ids or ():
            if not db.value("SELECT 1 FROM entries WHERE id = ?", id):
                raise Missing(f"The gallery has no entry {id!r}, so nothing was forgotten.")
        for path in self.sources:
            query, values = sources_under(path)
            if not (db.value(query, *values) or _was_forgotten(db, os.fspath(path))):
                raise Missing(f"No entry is from {path}, so nothing was forgotten. Check the path.")
        if self.before and (count := db.value("SELECT count(*) FROM entries WHERE until IS NULL")):
            note(f"{count:,} track(s) have no known time, so they stay.")


def _was_forgotten(db: Session, path: str) -> bool:
    files = find_files(path, None) if os.path.isdir(path) else filter(os.path.isfile, [path])
    return any(sources.is_blocked(db, file_digest(file)) for file in files)


def with_copies(db: Session, numbers: list[int]) -> list[int]:
    """The entries, and the same pictures or boxes in sources with the same content."""
    rows = db.rows(
        f"""SELECT DISTINCT e.number, other.source, e.track IS NULL
            FROM entries e JOIN contents own ON own.source = e.source
            JOIN contents other ON other.content = own.content AND other.source != own.source
            WHERE e.number IN {LISTED}""",
        listed(numbers),
    )
    found = set(numbers)
    for number, source, is_picture in rows:
        others = sources.entries_of(db, [source])
        if not is_picture:
            others = _same_boxes(db, number, others)
        found.update(others)
    return sorted(found)


def _same_boxes(db: Session, number: int, others: list[int]) -> list[int]:
    """Those that lie on this track, and not closer on another of its own source."""
    source = db.value("SELECT source FROM entries WHERE number = ?", number)
    own = {each: db.trail(each) for each in sources.entries_of(db, [source])}
    fits = best_fits(own[number], {other: db.trail(other) for other in others})
    return [
        other for other in fits if fits[other].same and number in best_fits(db.trail(other), own)
    ]


def forget(db: Session, request: Request, expected: Collection[str] | None) -> int:
    numbers = request.entries(db)
    going = f"SELECT id FROM entries WHERE number IN {LISTED}"
    if expected is not None and set(expected) != set(db.column(going, listed(numbers))):
        raise Outdated("Other entries would go than those shown, so nothing was forgotten.")
    db.revise()
    erase(db, numbers, request.whole_videos(db), keep_names=request.ids is None)
    return len(numbers)


def oldest_kept(db: Session) -> float:
    """The time before which the gallery keeps nothing."""
    retention = db.setting("retention")
    return time.time() - retention if retention else -float("inf")


def older_than(seconds: float) -> Condition:
    """Pictures that the user named are never too old, since a person is recognised by them."""
    aged = "(e.track IS NOT NULL OR e.name IS NULL) AND coalesce(renewed, until, added) < ?"
    return aged, [time.time() - seconds]


def upkeep(db: Session) -> None:
    """What ends every change."""
    expire(db)
    queries.drop_unjudged(db)


def expire(db: Session) -> int:
    """Apply the retention period."""
    if not (retention := db.setting("retention")):
        return 0
    aged, limit = older_than(retention)
    numbers = db.column(f"SELECT number FROM entries e WHERE {aged}", *limit)
    videos = db.column(
        """SELECT number FROM sources WHERE is_video AND finished AND path NOT NULL
           AND time + seconds < ?""",
        *limit,
    )
    erase(db, numbers, videos, keep_names=True)
    return len(numbers)


def erase(db: Session, numbers: list[int], whole_videos: list[int], keep_names: bool) -> None:
    """Remove entries, and record only what it takes to keep them out."""
    if not numbers and not whole_videos:
        return
    tracks, whole = defaultdict(list), set(whole_videos)
    query = f"SELECT number, source, track IS NULL FROM entries WHERE number IN {LISTED}"
    for number, source, is_picture in db.rows(query, listed(numbers)):
        if is_picture:
            whole.add(source)
        else:
            tracks[source].append(number)
    # A live camera's footage never comes again, so nothing need be kept to keep it out.
    query = f"SELECT number FROM sources WHERE number IN {LISTED} AND path LIKE '{LIVE}%'"
    live = set(db.column(query, listed([*whole, *tracks])))
    whole_videos = [source for source in whole_videos if source not in live]
    for source in tracks.keys() - whole - live:
        rows = [(source, *to_blobs(db.trail(number))) for number in tracks[source]]
        db.run_each("INSERT INTO erasures VALUES (?, ?, ?, ?, NULL)", rows)
    db.run(f"DELETE FROM erasures WHERE source IN {LISTED} AND until IS NULL", listed(whole_videos))
    db.run(
        f"""INSERT INTO erasures (source, until) SELECT number, seconds + 0.001 FROM sources
            WHERE number IN {LISTED}""",
        listed(whole_videos),
    )
    db.run(
        f"""INSERT OR IGNORE INTO blocked SELECT content FROM contents own WHERE source IN {LISTED}
            AND NOT EXISTS (SELECT 1 FROM contents JOIN sources ON number = source
                WHERE content = own.content AND is_video AND path NOT NULL
                AND number NOT IN {LISTED})""",
        *[listed(whole)] * 2,
    )
    db.run(f"DELETE FROM files WHERE source IN {LISTED}", listed(whole))
    identity.remove_entries(db, numbers, keep_names)
    touched = [*whole, *tracks]
    _erase_names(db, touched)
    sources.drop_empty(db, touched)
    db.set(unswept="names" if db.erased_names else "entries")


def _erase_names(db: Session, touched: list[int]) -> None:
    """A name can also stand in a label, in the record for undoing, or in a video's path."""
    labelled = f"""number IN {LISTED} AND label != ''
                   AND NOT EXISTS (SELECT 1 FROM entries WHERE name = label)"""
    db.erased_names |= set(
        db.column(f"SELECT label FROM sources WHERE {labelled}", listed(touched))
    )
    names = listed(db.erased_names)
    db.run(f"UPDATE sources SET label = '' WHERE label IN {LISTED}", names)
    db.run(f"UPDATE earlier SET value = NULL WHERE what LIKE '%name' AND value IN {LISTED}", names)
    for source in sources.read_sources(db, f"is_video AND number IN {LISTED}", listed(touched)):
        paths = db.column("SELECT path FROM files WHERE source = ?", source.number)
        text = " ".join([*paths, Recipe.from_json(source.recipe).file or ""])
        words = (rf"(?<![^\W\d_]){re.escape(name)}(?![^\W\d_])" for name in db.erased_names)
        telling = any(re.search(word, text, re.IGNORECASE) for word in words)
        if telling and not sources.entries_of(db, [source.number]):
            db.run("DELETE FROM files WHERE source = ?", source.number)
            db.update("sources", source.number, recipe=None)
