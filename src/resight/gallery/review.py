"""The pairs of tracks that `link` is least sure of, as questions for the user."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from resight.base.types import Array
from resight.gallery.entries import Condition, Entry, Filter, read_entries
from resight.gallery.identity import CAST, Cast
from resight.gallery.linking import Rules
from resight.gallery.sightings import Sightings
from resight.gallery.store import Session
from resight.metrics.close_pairs import close_pairs
from resight.metrics.clustering import Groups
from resight.metrics.thresholds import Calibration

LATEST = 20_000
"""The most tracks that questions are drawn from."""
MOST, NEIGHBOURS = 1000, 8
REACH = 0.3
"""Farther below `link`'s bar than this, a score leaves no doubt."""

Pair = tuple[int, int, float]
"""Two rows of a cast, and the mean score between the tracks on either side."""


@dataclass(frozen=True)
class Doubt:
    a: str
    b: str
    joined: bool
    """Whether `link` took them for one person."""
    score: float
    """The mean between the tracks on either side, on the scale of `link`'s threshold."""


@dataclass(frozen=True)
class Question:
    """Are these two one person? `Gallery.judge` takes the answer."""

    a: Entry
    b: Entry
    joined: bool
    score: float


def find_doubts(db: Session, where: Condition, calibration: Calibration | None) -> list[Doubt]:
    """Those whose score speaks most against the guess come first."""
    latest = f"""number IN (SELECT number FROM entries e WHERE track NOT NULL AND person NOT NULL
                 AND {where[0]} ORDER BY until DESC LIMIT {LATEST})"""
    seen, rules, stored = Sightings.read(db, (latest, where[1])), Rules.last(db), db.vectors.table
    if len(seen) < 2:
        return []
    together = seen.together(rules.exclusive)
    bar = rules.bar(stored[seen.numbers], together, seen.steadiness, calibration)
    even, cast = bar.cohesion, Cast(db, seen.numbers)
    cast.limit_to(rules.within)
    vectors = bar.prepare(stored[cast.seen.numbers])
    ids = db.column(f"SELECT id FROM entries WHERE number IN {CAST} ORDER BY number")
    doubts = [Doubt(ids[a], ids[b], False, s) for a, b, s in _misses(cast, vectors, even - REACH)]
    doubts += [Doubt(ids[a], ids[b], True, s) for a, b, s in _links(cast, vectors)]

    def sureness(doubt: Doubt) -> float:
        return doubt.score - even if doubt.joined else even - doubt.score

    return sorted(doubts, key=sureness)[:MOST]


def _misses(cast: Cast, vectors: Array, least: float) -> Iterator[Pair]:
    """People who look alike and could be one. Each is shown by the track most like them both."""
    labels = cast.groups.labels()
    sizes, order = np.bincount(labels), np.argsort(labels, kind="stable")
    members = np.split(order, np.cumsum(sizes)[:-1])
    means = np.array([vectors[rows].mean(axis=0) for rows in members])
    pairs, scores = close_pairs(means, means, least, NEIGHBOURS + 1)
    ranked = {(min(pair), max(pair)): s for pair, s in zip(pairs.tolist(), scores.tolist())}
    possible = (p for p in ranked if cast.groups.could_join(members[p[0]][0], members[p[1]][0]))
    for x, y in islice(possible, MOST):
        both = means[x] + means[y]
        a, b = (int(rows[(vectors[rows] @ both).argmax()]) for rows in (members[x], members[y]))
        yield a, b, ranked[x, y]


def _links(cast: Cast, vectors: Array) -> Iterator[Pair]:
    """The guesses by looks that hold people together. It takes `vectors` over."""
    groups = Groups(len(cast.seen))
    firsts = np.unique(cast.said, return_index=True)[1]
    groups.join(np.column_stack([firsts[cast.said], np.arange(len(cast.said))]))
    groups.weigh_by(vectors)
    links = cast.db.rows(f"SELECT a, b, score > 1 FROM links WHERE a IN {CAST} ORDER BY score DESC")
    rows = cast.seen.rows([link[:2] for link in links]).tolist()
    for (a, b), (*_, by_motion) in zip(rows, links):
        if groups.find(a) != groups.find(b) and cast.groups.find(a) == cast.groups.find(b):
            if not by_motion:
                yield a, b, float(groups.mean(a) @ groups.mean(b))
            groups.unite(a, b)


def open_questions(db: Session, doubts: Iterable[Doubt]) -> Iterator[Question]:
    """The doubts that nothing has settled since they were found."""
    asked = set()
    for doubt in doubts:
        pair = read_entries(db, Filter(ids=[doubt.a, doubt.b]).condition())
        if len(pair) < 2:
            continue
        a, b = pair.values()
        sides = frozenset([a.id, b.id] if doubt.joined else [a.linked, b.linked])
        if sides in asked or (a.linked == b.linked) != doubt.joined:
            continue
        cast = Cast(db, pair)
        x, y = cast.seen.rows(list(pair)).tolist()
        if cast.said[x] != cast.said[y] if doubt.joined else cast.groups.could_join(x, y):
            asked.add(sides)
            yield Question(a, b, doubt.joined, doubt.score)
