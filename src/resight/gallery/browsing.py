"""People in brief, a page at a time, however many the gallery has."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from resight.data.samples import in_natural_order
from resight.gallery.catalogue import LISTED, Catalogue, listed
from resight.gallery.edits import Undoable, latest_change
from resight.gallery.entries import DAY, Condition, Filter
from resight.gallery.linking import count_waiting
from resight.gallery.store import Session

LOOKED_BACK = 20_000
"""The most entries among which a camera's latest people are sought."""


@dataclass(frozen=True)
class Card:
    """A person, as the entries that pass a filter show them."""

    id: str
    name: str | None
    entry: str
    """The one whose crop stands for them: their longest track."""
    entries: int
    cameras: list[str]
    first: datetime | None
    last: datetime | None


@dataclass(frozen=True)
class Cards:
    people: list[Card]
    total: int
    """On all pages."""
    untimed: int
    """The entries that a filter on time left out because theirs is not known."""


@dataclass(frozen=True)
class State:
    """What takes no time to find out, at any size."""

    revision: int
    """It rises when anyone names, judges, links, forgets or undoes anything."""
    generation: int
    """It rises with every change."""
    undo: Undoable | None
    unlinked: int
    """Tracks that have no person yet."""
    first: datetime | None
    last: datetime | None


def read_state(db: Session) -> State:
    first, last = (db.value(f"SELECT {end}(until) FROM entries") for end in ("min", "max"))
    return State(
        *(db.setting("revision") or 0, db.setting("generation"), latest_change(db)),
        *(count_waiting(db), _moment(first), _moment(last)),
    )


def page_of_cards(db: Catalogue, where: Filter, name: str, skip: int, count: int) -> Cards:
    """The people who were seen last come first. `name` is a part of a name, or of an id."""
    sql, values = where.condition()
    if name := name.strip().casefold():
        query = "SELECT number, id, coalesce(name, '') FROM people"
        fitting = [n for n, id, own in db.rows(query) if name in own.casefold() or name in id]
        sql, values = f"{sql} AND e.person IN {LISTED}", [*values, listed(fitting)]
    # Reading the table in its own order is several times faster than through its index of people.
    rows = db.rows(
        f"""SELECT +person, count(*) OVER () FROM entries e WHERE +person NOT NULL AND {sql}
            GROUP BY 1 ORDER BY max(until) DESC, 1 LIMIT ? OFFSET ?""",
        *(*values, count, skip),
    )
    counted = f"SELECT count(DISTINCT person) FROM entries e WHERE {sql}"
    total = rows[0][1] if rows else db.value(counted, *values)
    return Cards(
        cards_of(db, [row[0] for row in rows], where.condition()), total, where.untimed(db)
    )


def cards_of(db: Catalogue, people: Sequence[int], where: Condition) -> list[Card]:
    rows = db.execute(
        f"""SELECT e.person, p.id, p.name, e.id, e.camera, e.time, e.until
            FROM entries e INDEXED BY entries_by_person JOIN people p ON p.number = e.person
            WHERE e.person IN {LISTED} AND {where[0]} ORDER BY e.end - e.start DESC, e.number""",
        [listed(people), *where[1]],
    )
    by_person = defaultdict(list)
    for person, *row in rows:
        by_person[person].append(row)
    cards = []
    for own in map(by_person.__getitem__, people):
        (id, name, entry, *_), (*_, cameras, begins, ends) = own[0], zip(*own)
        cards.append(
            Card(
                id,
                name,
                entry,
                entries=len(own),
                cameras=sorted(set(cameras) - {None}, key=in_natural_order),
                first=_moment(min(set(begins) - {None}, default=None)),
                last=_moment(max(set(ends) - {None}, default=None)),
            )
        )
    return cards


def latest_cards(db: Catalogue, cameras: Collection[str], count: int) -> dict[str, list[Card]]:
    """The people whom each camera's tracks showed last, within a day."""
    since, latest = time.time() - DAY, {camera: dict[int, None]() for camera in cameras}
    query = """SELECT camera, person FROM entries INDEXED BY entries_by_time WHERE until > ?
               AND track NOT NULL AND person NOT NULL ORDER BY until DESC LIMIT ?"""
    for camera, person in db.execute(query, (since, LOOKED_BACK)):
        if camera in latest and len(latest[camera]) < count:
            latest[camera][person] = None
    return {
        camera: cards_of(db, list(people), ("e.camera = ? AND e.until > ?", [camera, since]))
        for camera, people in latest.items()
    }


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
