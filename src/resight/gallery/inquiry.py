"""A search that a user works on: its matches by person, and what they said of them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from resight.base.types import Array
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.entries import Condition
from resight.gallery.searching import MOST_MATCHES, Match, Matches
from resight.gallery.store import Session
from resight.metrics.thresholds import Verdict


@dataclass(frozen=True)
class Group:
    """One person's best matches. An entry that has no person is alone in its group."""

    matches: list[Match]
    has_more: bool


@dataclass(frozen=True)
class Inquiry:
    groups: list[Group]
    has_more: bool
    entry: str | None
    """The query, if it is an entry."""
    judged: dict[str, bool]
    """What was said of other entries against it."""
    verdict: Verdict | None
    threshold: float | None
    searched: int
    untimed: int


def sharpened(vectors: Array) -> Array:
    """One vector whose scores are the mean of those of a query and its confirmed matches.

    It is not made unit length: a stranger's mean score is no higher than their single ones, so the
    threshold still holds.
    """
    mean: Array = vectors.mean(axis=0)
    return mean


def closest_people(
    search: Callable[[int], Matches], entry: str | None, top: int, each: int
) -> tuple[list[list[Match]], Matches]:
    """The best matches of more than `top` people if there are so many, without the query's entry.

    `search` gives so many matches. Its last answer is returned too.
    """
    count = (top + 1) * (each + 1)
    while True:
        found, by_person = search(count := min(count, MOST_MATCHES)), defaultdict(list)
        for match in found:
            if match.id != entry:
                by_person[match.linked or match.id].append(match)
        if len(by_person) > top or len(found) < count or count == MOST_MATCHES:
            return [own[:each] for own in by_person.values()], found
        count *= 4


def as_groups(
    db: Session, people: list[list[Match]], entry: str | None, where: Condition
) -> list[Group]:
    query = f"""SELECT p.id, count(*) FROM people p JOIN entries e INDEXED BY entries_by_person
                ON e.person = p.number WHERE p.id IN {LISTED} AND e.id IS NOT ? AND {where[0]}
                GROUP BY 1"""
    ids = listed(own[0].linked or "" for own in people)
    counts = dict(db.rows(query, ids, entry, *where[1]))
    return [Group(own, counts.get(own[0].linked, 0) > len(own)) for own in people]
