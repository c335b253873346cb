"""What the user says of who is who. Each change is recorded, so that it can be undone."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from resight.base.errors import Outdated, ResightError, require
from resight.base.progress import note
from resight.gallery import identity
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.entries import numbered, numbers_of
from resight.gallery.people import find_person, name_behind
from resight.gallery.sightings import Sightings
from resight.gallery.store import Session

UNDOABLE = 1000
LONGEST_NAME = 200


class Change:
    """One step of the user's. It notes how each thing stood before it alters it."""

    def __init__(self, db: Session, kind: str) -> None:
        self.db, self._touched = db, set[int]()
        self._number = db.insert("changes", kind=kind)
        db.run("DELETE FROM changes WHERE number <= ?", self._number - UNDOABLE)
        db.revise()

    def name(self, entries: Iterable[int], name: str | None, guessed: bool = False) -> None:
        for entry in entries:
            before, inherited = self.db.rows(
                "SELECT name, inherited FROM entries WHERE number = ?", entry
            )[0]
            self._note("guessed name" if inherited else "name", entry, None, before)
            _set(self.db, "guessed name" if guessed else "name", entry, None, name)

    def judge(self, pairs: Iterable[Sequence[int]], same: bool | None) -> None:
        for a, b in map(sorted, pairs):
            before = self.db.value("SELECT same FROM judgements WHERE a = ? AND b = ?", a, b)
            self._note("judgement", a, b, before)
            _set(self.db, "judgement", a, b, same)

    def anchor(self, person: int, entry: int) -> None:
        """Make an id stay with this entry, whatever else leaves the person."""
        before = self.db.value("SELECT anchor FROM people WHERE number = ?", person)
        self._note("anchor", before, None, person)
        self._touched.add(entry)
        _set(self.db, "anchor", entry, None, person)

    def finish(self) -> None:
        for a, b in identity.regroup(self.db, self._touched).overruled.tolist():
            first, second = self.db.column(
                f"SELECT id FROM entries WHERE number IN {LISTED}", listed([a, b])
            )
            note(
                f"{first} and {second} are confirmed, but stay two people: they would join two "
                "names, a rejected pair, or two tracks that were in view together."
            )

    def _note(self, what: str, a: int, b: int | None, value: object) -> None:
        self._touched |= {a} if b is None else {a, b}
        self.db.insert("earlier", change=self._number, what=what, a=a, b=b, value=value)


def _set(db: Session, what: str, a: int, b: int | None, value: object) -> None:
    if what == "anchor":
        db.run("UPDATE people SET anchor = ? WHERE number = ?", a, value)
    elif what == "judgement":
        db.run("DELETE FROM judgements WHERE a = ? AND b = ?", a, b)
        if value is not None:
            db.insert("judgements", a=a, b=b, same=value)
    else:
        db.update("entries", a, name=value, inherited=what == "guessed name")
        # Its name kept a picture from expiring, so its time starts when the name goes.
        db.run("UPDATE entries SET renewed = ? WHERE number = ? AND track IS NULL", time.time(), a)
    if what != "anchor":  # `link` had no need to guess what the user had said
        db.run("UPDATE entries SET linked = 0 WHERE number IN (?, ?)", a, b)


@dataclass(frozen=True)
class Undoable:
    number: int
    kind: str
    """name, judgement, merge or split."""


def latest_change(db: Session) -> Undoable | None:
    rows = db.rows("SELECT * FROM changes WHERE number = (SELECT max(change) FROM earlier)")
    return Undoable(*rows[0]) if rows else None


def undo(db: Session, expected: int | None) -> str:
    """Take back the latest change, and say what kind it was."""
    if (latest := latest_change(db)) is None:
        raise ResightError("There is nothing to undo.")
    change = latest.number
    if expected not in (None, change):
        raise Outdated("That is no longer the latest change, so nothing was undone.")
    rows = db.rows(
        "SELECT what, a, b, value FROM earlier WHERE change = ? ORDER BY rowid DESC", change
    )
    anchors = "SELECT anchor FROM people WHERE number = ?"
    touched = {db.value(anchors, value) for what, _, _, value in rows if what == "anchor"}
    for row in rows:
        _set(db, *row)
        touched |= set(row[1:3])
    db.run("DELETE FROM changes WHERE number >= ?", change)
    identity.regroup(db, touched - {None})
    db.revise()
    return latest.kind


def checked_name(db: Session, name: str | None) -> str | None:
    name = None if name is None else name_behind(db, name.strip()) or None
    if name is not None:
        require(len(name) <= LONGEST_NAME, f"A name has at most {LONGEST_NAME} characters.")
        require(
            not db.value("SELECT 1 FROM people WHERE id = ?", name),
            f"{name} is a person's id, so it cannot be a name.",
        )
    return name


def name_entries(db: Session, ids: Sequence[str], name: str | None) -> None:
    numbers, name = numbers_of(db, list(dict.fromkeys(ids))), checked_name(db, name)
    change = Change(db, "name")
    for person, members in _by_person(db, numbers).items():
        named = set(_members(db, person, "name IS NOT NULL"))
        if person:
            _keep_an_id(db, change, person, sorted(named - set(members)) or members)
    change.name(numbers, name)
    change.finish()


def name_person(db: Session, key: str, name: str | None) -> int:
    """Returns one of the person's entries."""
    members, name = _entries_for(db, key), checked_name(db, name)
    named = db.column(
        f"SELECT number FROM entries WHERE name NOT NULL AND number IN {LISTED}", listed(members)
    )
    require(name or named, f"{key} has no name to take away.")
    namesakes = set(db.column("SELECT number FROM entries WHERE name = ?", name)) - set(members)
    if namesakes:
        _require_never_together(db, [members, sorted(namesakes)])
    change = Change(db, "name")
    if name is None:  # they stay one person
        change.judge(pairwise(named), True)
    change.name(named if named or name is None else members, name)
    change.finish()
    return members[0]


def judge(db: Session, a: str, b: str, same: bool | None) -> None:
    require(a != b, "Judge two different entries.")
    pair = numbers_of(db, [a, b])
    if same:
        _require_never_together(db, [pair[:1], pair[1:]])
        _require_one_name(db, pair)
    change = Change(db, "judgement")
    change.judge([pair], same)
    if same and sorted(pair) in identity.Cast(db, pair).overruled.tolist():
        raise ResightError(
            f"{a} and {b} cannot be confirmed: with what was said before, that would join two who "
            "were told apart or were in view together. Withdraw that, or merge the two people."
        )
    change.finish()


def merge(db: Session, keys: Sequence[str]) -> int:
    """Returns one of the merged person's entries."""
    require(len(keys) > 1, "Give two or more people to merge.")
    people = list(
        {min(members): members for members in (_entries_for(db, k) for k in keys)}.values()
    )
    everyone = [number for members in people for number in members]
    if len(people) == 1:
        find_person(db, keys[0])
        return everyone[0]
    _require_never_together(db, people)
    _require_one_name(db, everyone)
    change = Change(db, "merge")
    rejected = f"SELECT a, b FROM judgements WHERE NOT same AND a IN {LISTED} AND b IN {LISTED}"
    change.judge(db.rows(rejected, *[listed(everyone)] * 2), None)
    named = f"SELECT number FROM entries WHERE name NOT NULL AND number IN {LISTED} LIMIT 1"
    # A named person's guessed entries stay guesses.
    vouched = [n for members in people for n in db.column(named, listed(members)) or members]
    change.judge(pairwise(vouched), True)
    change.finish()
    return everyone[0]


def split(db: Session, ids: Sequence[str]) -> list[int]:
    """Take entries from their person, to be another. Returns them."""
    require(ids, "Give the entries to split off.")
    numbers, change = numbers_of(db, list(dict.fromkeys(ids))), Change(db, "split")
    for person, leaving in _by_person(db, numbers).items():
        staying = sorted(set(_members(db, person)) - set(leaving))
        require(staying, "That would leave nobody to split from. Give some of a person's entries.")
        named = set(_members(db, person, "name IS NOT NULL"))
        said = set(_members(db, person, "name IS NOT NULL AND NOT inherited"))
        if said and said <= set(leaving):  # the name was given to these, so it goes with them
            leaving, staying = staying, leaving
        keeper = min(named.intersection(staying) or staying)
        kin = _linked_to(db, leaving) | (named if named.intersection(leaving) else set())
        _keep_an_id(db, change, person, sorted(kin.intersection(staying)) or [keeper, *staying])
        if named and keeper not in named:
            name = db.value("SELECT name FROM people WHERE number = ?", person)
            change.name([keeper], name, guessed=True)
        bridges = identity.confirmed_bridges(db, leaving)
        change.name(named.intersection(leaving), None)
        confirmed = identity.ties_within(db, "judgements", leaving)
        change.judge([p for p in confirmed if not set(p) <= set(leaving)], None)
        change.judge(bridges, True)
        identity.bridge_links(db, leaving)
        change.judge(pairwise(leaving), True)
        change.judge({(leaving[0], n) for n in staying} | {(n, keeper) for n in leaving}, False)
    change.finish()
    return numbers


def _keep_an_id(db: Session, change: Change, person: int, entries: Sequence[int]) -> None:
    """Give these entries the person's id, unless one from before a merge is theirs already."""
    if not db.value(f"SELECT 1 FROM people WHERE anchor IN {LISTED}", listed(entries)):
        change.anchor(person, entries[0])


def _linked_to(db: Session, numbers: Sequence[int]) -> set[int]:
    """The entries that a chain of guesses ties to these."""
    query = """WITH RECURSIVE kin(n) AS (SELECT value FROM json_each(?) UNION
               SELECT a + b - n FROM links JOIN kin ON a = n OR b = n) SELECT n FROM kin"""
    return set(db.column(query, listed(numbers)))


def _members(db: Session, person: int | None, condition: str = "1") -> list[int]:
    return db.column(f"SELECT number FROM entries WHERE person = ? AND {condition}", person)


def _entries_for(db: Session, key: str) -> list[int]:
    """A person's entries. An entry that has no person yet stands for itself."""
    lone = db.column("SELECT number FROM entries WHERE id = ? AND person IS NULL", key)
    return lone or _members(db, find_person(db, key))


def _by_person(db: Session, numbers: Sequence[int]) -> dict[int, list[int]]:
    """0 stands for no person."""
    found = defaultdict(list)
    query = f"SELECT coalesce(person, 0), number FROM entries WHERE number IN {LISTED}"
    for person, number in db.rows(query, listed(numbers)):
        found[person].append(number)
    return found


def _require_never_together(db: Session, groups: Sequence[Sequence[int]]) -> None:
    seen = Sightings.read(db, numbered(number for group in groups for number in group))
    sides = np.empty(len(seen), int)
    for side, group in enumerate(groups):
        sides[seen.rows(group)] = side
    pairs = seen.together(bool((db.setting("linked") or {}).get("exclusive")))
    if len(across := pairs[sides[pairs[:, 0]] != sides[pairs[:, 1]]]):
        query = f"SELECT id FROM entries WHERE number IN {LISTED}"
        a, b = db.column(query, listed(seen.numbers[across[0]]))
        raise ResightError(
            f"The tracks {a} and {b} were in view together, so they are two people. "
            "If one of them is with the wrong person, split it off first."
        )


def _require_one_name(db: Session, numbers: Sequence[int]) -> None:
    names = db.column(
        f"""SELECT DISTINCT p.name FROM entries e JOIN people p ON p.number = e.person
            WHERE e.number IN {LISTED} AND (sure OR inherited) AND p.name NOT NULL""",
        listed(numbers),
    )
    require(len(names) < 2, f"{' and '.join(names)} are named apart. Give them one name instead.")
