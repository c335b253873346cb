"""The people in a gallery, as users see them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from resight.base.errors import Missing, require
from resight.gallery.catalogue import Catalogue
from resight.gallery.entries import Condition, Entry, in_time_order, of_people, read_entries

PAUSE = 6.0
"""Seconds out of view that do not end a visit."""


@dataclass(frozen=True)
class Visit:
    """One stay in a camera's view, which may run through several clips."""

    camera: str | None
    time: datetime | None
    seconds: float
    tracks: list[Entry]


@dataclass(frozen=True)
class Person:
    id: str
    """It means this person for good, and no other."""
    name: str | None
    entries: list[Entry]
    """Their pictures and tracks, in time order."""
    number: int
    """Their id in MOT files and annotated videos."""

    @property
    def label(self) -> str:
        return self.id

    @property
    def tracks(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.track is not None]

    @property
    def visits(self) -> list[Visit]:
        stays: list[list[Entry]] = []
        latest: dict[tuple[str | None, str | None], tuple[float, list[Entry]]] = {}
        for track in self.tracks:
            clock = track.camera, None if track.time else track.path
            first, last = _span(track)
            until, stay = latest.get(clock, (first, []))
            if not stay or first > until + PAUSE:
                stays.append(stay := [])
            stay.append(track)
            latest[clock] = max(until, last), stay
        return [
            Visit(s[0].camera, s[0].time, max(_span(t)[1] for t in s) - _span(s[0])[0], s)
            for s in stays
        ]


def _span(track: Entry) -> tuple[float, float]:
    assert track.start is not None and track.end is not None
    first = track.time.timestamp() if track.time else track.start
    return first, first + track.end - track.start


def read_people(db: Catalogue, where: Condition, limit: int | None = None) -> list[Person]:
    """The people who have an entry that meets the condition, each whole, oldest id first."""
    chosen = f"""SELECT DISTINCT +person FROM entries e WHERE +person NOT NULL AND {where[0]}
                 ORDER BY 1 LIMIT ?"""
    values = [*where[1], -1 if limit is None else limit]
    entries = defaultdict(list)
    for entry in read_entries(db, (f"e.person IN ({chosen})", values)).values():
        entries[entry.linked].append(entry)
    rows = db.rows(f"SELECT id, name, number FROM people WHERE number IN ({chosen})", *values)
    return [Person(id, name, sorted(entries[id], key=in_time_order), n) for id, name, n in rows]


def name_behind(db: Catalogue, key: str) -> str:
    """The name of the person with this id. Any other text is returned as it is."""
    query = """SELECT own.name FROM people p JOIN entries e ON e.number = p.anchor
               JOIN people own ON own.number = e.person WHERE p.id = ?"""
    return str(db.value(query, key) or key)


def find_person(db: Catalogue, key: str) -> int:
    """The number of the person with this name or id, or whom the entry with this id shows."""
    sql, values = of_people([key])
    found = db.rows(
        f"""SELECT DISTINCT p.number, p.id FROM entries e JOIN people p ON p.number = e.person
            WHERE {sql} OR e.id = ?""",
        *values,
        key,
    )
    if not found:
        was = db.value("SELECT 1 FROM people WHERE id = ?", key)
        raise Missing(
            f"{key} is no longer in the gallery." if was else f"Nobody has the name or id {key!r}."
        )
    ids = ", ".join(id for _, id in found)
    require(len(found) == 1, f"{len(found)} people are called {key}: {ids}. Give one of the ids.")
    return int(found[0][0])
