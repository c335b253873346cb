"""The one rule that says who is who.

Entries are joined by a shared name, then by confirmations, then by links from the surest down. No
step joins two names or a rejected pair, and no confirmation or link joins two in view together.
Each id then goes with its anchor, the entry that it was first given for.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from resight.base.types import Array
from resight.data.samples import digest
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.sightings import Sightings
from resight.gallery.store import Session
from resight.metrics.clustering import Groups

CAST = "(SELECT number FROM cast_)"
BRIDGE = 1.5
"""The score of a link that holds a person together where an entry was taken out."""

_OF_CAST = f"WHERE number IN {CAST}"
_TIES = (
    f"SELECT number FROM entries WHERE person IN (SELECT person FROM entries {_OF_CAST})",
    f"SELECT number FROM entries WHERE name IN (SELECT name FROM entries {_OF_CAST})",
    f"SELECT b FROM links WHERE a IN {CAST} UNION ALL SELECT a FROM links WHERE b IN {CAST}",
    f"SELECT b FROM judgements WHERE same AND a IN {CAST}",
    f"SELECT a FROM judgements WHERE same AND b IN {CAST}",
)


class Cast:
    """Some entries, with all that anything ties to them, grouped by the rule."""

    def __init__(
        self, db: Session, numbers: Iterable[int] | Array, least_score: float = -2
    ) -> None:
        self.db = db
        db.run("CREATE TEMP TABLE IF NOT EXISTS cast_ (number INTEGER PRIMARY KEY)")
        db.run("DELETE FROM cast_")
        db.run("INSERT OR IGNORE INTO cast_ SELECT value FROM json_each(?)", listed(numbers))
        while sum(db.run(f"INSERT OR IGNORE INTO cast_ {tie}") for tie in _TIES):
            pass
        self.seen = seen = Sightings.read(db, (f"number IN {CAST}", []))
        judged = f"SELECT a, b FROM judgements WHERE same = ? AND a IN {CAST} ORDER BY rowid"
        self.groups = groups = Groups(len(seen), seen.pairs(db.rows(judged, False)), seen.names)
        self._join_namesakes()
        groups.keep_apart(seen.together(bool((db.setting("linked") or {}).get("exclusive"))))
        confirmed = seen.pairs(db.rows(judged, True))
        groups.join(confirmed)
        self.said = said = groups.labels()
        """The groups that the user's word alone makes."""
        self.overruled = seen.numbers[confirmed[said[confirmed[:, 0]] != said[confirmed[:, 1]]]]
        """Confirmed pairs that stay two people."""
        self._sure = np.isin(said, said[np.array(seen.names, bool) & (seen.inherited == 0)])
        links = f"SELECT a, b FROM links WHERE a IN {CAST} AND coalesce(score, 1) >= ?"
        groups.join(seen.pairs(db.rows(f"{links} ORDER BY score DESC, a, b", least_score)))

    def _join_namesakes(self) -> None:
        """Two with one name are two people only where the user said so."""
        firsts: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(self.seen.names):
            if name and not any(self.groups.unite(first, row) for first in firsts[name]):
                firsts[name].append(row)

    def limit_to(self, within: float) -> None:
        """Let guesses follow someone without a name for no longer than this."""
        self.groups.limit_to(within, np.where(np.isnan(self.seen.start), np.nan, self.seen.time))

    def settle(self) -> None:
        """Store each entry's person. A lone picture or unlinked track has none."""
        db, seen, labels = self.db, self.seen, self.groups.labels()
        sizes = np.bincount(labels)
        names = {labels[row]: name for row, name in enumerate(seen.names) if name}
        people = np.full(len(sizes), -1)
        ids = db.rows(
            f"""SELECT p.number, anchor, p.name FROM people p JOIN entries e ON e.number = anchor
                WHERE anchor IN {CAST}
                ORDER BY p.name IS NULL, p.number"""
        )
        owners = labels[seen.rows([anchor for _, anchor, _ in ids])].tolist()
        for (number, _, name), label in zip(ids, owners):
            goes_by_it = people[label] < 0
            if goes_by_it:
                people[label] = number
            if name != (due := names.get(label) if goes_by_it else None):
                db.update("people", number, name=due)

        named = np.array(seen.names, bool)
        counts = named | (seen.linked > 0) & np.isfinite(seen.start) | (seen.people >= 0)
        rows = np.flatnonzero((people[labels] < 0) & (counts | (sizes[labels] > 1)))
        rows = rows[
            np.lexsort((seen.start[rows], seen.sources[rows], seen.time[rows], ~named[rows]))
        ]
        anchors = rows[np.sort(np.unique(labels[rows], return_index=True)[1])]
        own_names = [names.get(label) for label in labels[anchors]]
        people[labels[anchors]] = _new_people(db, seen.numbers[anchors].tolist(), own_names)

        changed = (people[labels] != seen.people) | (self._sure != seen.sure)
        db.run_each(
            "UPDATE entries SET person = nullif(?, -1), sure = ? WHERE number = ?",
            np.column_stack([people[labels], self._sure, seen.numbers])[changed].tolist(),
        )


def regroup(db: Session, numbers: Iterable[int] | Array) -> Cast:
    """Apply the rule again, after something changed for these entries."""
    cast = Cast(db, numbers)
    cast.settle()
    return cast


def _new_people(db: Session, anchors: Sequence[int], names: Sequence[str | None]) -> list[int]:
    taken = set(db.column("SELECT DISTINCT name FROM entries WHERE name GLOB 'p[0-9]*-*'"))
    number, rows = db.value("SELECT seq FROM sqlite_sequence WHERE name = 'people'") or 0, []
    for anchor, name in zip(anchors, names):
        number += 1
        while (id := person_id(number)) in taken:
            number += 1
        rows.append((number, id, anchor, name))
    db.run_each("INSERT INTO people VALUES (?, ?, ?, ?)", rows)
    return [row[0] for row in rows]


def person_id(number: int) -> str:
    """Its ending makes a mistyped id nobody's, and keeps ids unlike anything used as a name."""
    return f"p{number}-{digest([number])[:3]}"


def bridges(pairs: Sequence[tuple[int, int]], leaving: set[int]) -> list[tuple[int, int]]:
    """Pairs that keep together what `pairs` joined only through the entries that are leaving."""
    inside = sorted(leaving.intersection(n for pair in pairs for n in pair))
    place, groups = {number: row for row, number in enumerate(inside)}, Groups(len(inside))
    for a, b in pairs:
        if a in leaving and b in leaving:
            groups.unite(place[a], place[b])
    ends = defaultdict(set)
    for pair in pairs:
        for a, b in (pair, pair[::-1]):
            if a in leaving and b not in leaving:
                ends[groups.find(place[a])].add(b)
    return [(first, other) for first, *rest in map(sorted, ends.values()) for other in rest]


def ties_within(db: Session, table: str, numbers: Sequence[int]) -> list[tuple[int, int]]:
    """The links or confirmations that join these entries to others of their own person."""
    return db.rows(
        f"""SELECT a, b FROM {table} JOIN entries x ON x.number = a JOIN entries y ON y.number = b
            WHERE x.person = y.person AND (a IN {LISTED} OR b IN {LISTED})
            {"AND same" if table == "judgements" else ""}""",
        *[listed(numbers)] * 2,
    )


def confirmed_bridges(db: Session, leaving: Sequence[int]) -> list[tuple[int, int]]:
    """Confirmations that keep together what the user's word joined through those that leave."""
    query = f"""SELECT number, person FROM entries WHERE name NOT NULL AND NOT inherited
                AND person IN (SELECT person FROM entries WHERE number IN {LISTED})"""
    gone, named = set(leaving), db.rows(query, listed(leaving))
    keepers = {person: n for n, person in sorted(named, key=lambda row: row[0] not in gone)}
    namesakes = [(number, keepers[person]) for number, person in named if number in gone]
    return bridges([*ties_within(db, "judgements", leaving), *namesakes], gone)


def bridge_links(db: Session, leaving: Sequence[int]) -> None:
    pairs = bridges(ties_within(db, "links", leaving), set(leaving))
    db.run_each(f"INSERT OR IGNORE INTO links VALUES (?, ?, {BRIDGE})", pairs)


def remove_entries(db: Session, numbers: Sequence[int], keep_names: bool = True) -> None:
    """Delete entries. What remains of each person stays one person, with their ids.

    A name passes to a confirmed entry if no other has it, or with `keep_names` to a guessed one.
    """
    if not numbers:
        return
    gone = listed(numbers)
    people = f"(SELECT person FROM entries WHERE number IN {LISTED})"
    rest = db.rows(
        f"""SELECT number, person, name, sure FROM entries
            WHERE person IN {people} AND number NOT IN {LISTED}
            ORDER BY name IS NOT NULL, sure, time, number""",
        *(gone, gone),
    )
    heirs = {person: (number, name, sure) for number, person, name, sure in rest}
    bridge_links(db, numbers)
    confirmed = confirmed_bridges(db, numbers)
    db.run_each("INSERT OR IGNORE INTO judgements VALUES (?, ?, 1)", confirmed)
    _pass_on_rejections(db, gone, {person: heir[0] for person, heir in heirs.items()})
    anchored = f"""SELECT p.number, e.person FROM people p JOIN entries e ON e.number = p.anchor
                   WHERE anchor IN {LISTED}"""
    for id, person in db.rows(anchored, gone):
        if person in heirs:
            db.update("people", id, anchor=heirs[person][0])
        else:  # no undoing may give this id to someone else
            db.run("DELETE FROM earlier WHERE what = 'anchor' AND value = ?", id)
    for person, (number, name, sure) in heirs.items():
        known = db.value("SELECT name FROM people WHERE number = ?", person)
        if (keep_names or sure) and known and not name:
            db.update("entries", number, name=known, inherited=not sure)

    earlier = f"SELECT value FROM earlier WHERE what = 'name' AND a IN {LISTED}"
    names = db.column(
        f"SELECT name FROM entries WHERE number IN {LISTED} UNION {earlier}", gone, gone
    )
    db.run(f"UPDATE people SET name = NULL WHERE anchor IN {LISTED}", gone)
    db.run(f"DELETE FROM entries WHERE number IN {LISTED}", gone)
    regroup(db, [number for number, *_ in rest])
    in_use = "SELECT 1 FROM entries WHERE name = ?"
    db.erased_names |= {name for name in names if name and not db.value(in_use, name)}
    db.set(unswept="names" if db.erased_names else "entries")


def _pass_on_rejections(db: Session, gone: str, heirs: dict[int, int]) -> None:
    """Two people who were told apart stay apart when the entries that were judged go."""
    rows = db.rows(
        f"""SELECT a, x.person, a IN {LISTED}, b, y.person, b IN {LISTED}
            FROM judgements JOIN entries x ON x.number = a JOIN entries y ON y.number = b
            WHERE NOT same AND (a IN {LISTED} OR b IN {LISTED})""",
        *[gone] * 4,
    )
    for row in rows:
        ends = [
            heirs.get(person) if goes else number for number, person, goes in (row[:3], row[3:])
        ]
        if None not in ends and ends[0] != ends[1]:
            db.run("INSERT OR IGNORE INTO judgements VALUES (?, ?, 0)", *sorted(ends))  # type: ignore[type-var]
