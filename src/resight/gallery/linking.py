"""Guessing which tracks are one person. Only what is new since the last time is worked on."""

from dataclasses import dataclass

import numpy as np

from resight.base.types import Array
from resight.gallery.across_clips import continuations
from resight.gallery.catalogue import LISTED, Catalogue, listed
from resight.gallery.entries import DAY
from resight.gallery.identity import Cast
from resight.gallery.link_threshold import Bar, choose_bar
from resight.gallery.sightings import Sightings
from resight.gallery.store import Session
from resight.metrics.close_pairs import close_pairs
from resight.metrics.thresholds import Calibration

NEIGHBOURS = 20
CONTINUES = 2.0
"""The score of a link between the parts of one walk, which comes before any by looks."""
NEW = "entries INDEXED BY entries_to_link WHERE track IS NOT NULL AND NOT linked"
"""Left to itself, SQLite takes an index that has every track."""


@dataclass(frozen=True)
class Linked:
    """What `Gallery.link` did."""

    tracks: int
    """Those that it worked on."""
    people: int
    """Those that the gallery now has."""
    threshold: float | None
    basis: str
    """What the threshold rests on."""


@dataclass(frozen=True)
class Rules:
    threshold: float | None
    exclusive: bool
    within: float
    """Seconds."""

    @classmethod
    def last(cls, db: Session) -> "Rules":
        last = db.setting("linked") or {}
        return cls(last.get("threshold"), last.get("exclusive", False), last.get("within", DAY))

    def bar(
        self, vectors: Array, together: Array, steadiness: Array, calibration: Calibration | None
    ) -> Bar:
        if self.threshold is None:
            return choose_bar(vectors, together, steadiness, calibration)
        return Bar(self.threshold, self.threshold, "your choice")


def count_waiting(db: Catalogue, everything: bool = False) -> int:
    """The tracks that have no person yet, or with `everything` all that `link` would work on."""
    return int(db.value(f"SELECT count(*) FROM {NEW} AND (? OR person IS NULL)", everything))


def link_new(db: Session, rules: Rules, again: bool, calibration: Calibration | None) -> Linked:
    """With other rules or another model than last time, every guess is made again."""
    last = db.setting("linked") or {}
    other_rules = any(last.get(name, value) != value for name, value in vars(rules).items())
    if again or other_rules or last.get("stale"):
        db.run("DELETE FROM links")
        db.run("UPDATE entries SET linked = 0 WHERE linked")
    db.set(linked=last | vars(rules) | {"stale": False})
    count, bar = count_waiting(db, everything=True), None
    unsought = db.numbers("SELECT number FROM entries WHERE name NOT NULL AND NOT linked")
    any_linked = db.value("SELECT 1 FROM entries WHERE track NOT NULL AND linked")
    # A stretch of time at once, so that a month costs thirty days and not a month squared.
    while (first := db.value(f"SELECT min(time) FROM {NEW}")) is not None:
        nearby = """track IS NOT NULL AND (until >= ? AND time < ? AND (linked OR time < ?)
                    OR until IS NULL AND linked)"""
        bounds = [first - rules.within, first + 2 * rules.within, first + rules.within]
        bar = _link(db, Sightings.read(db, (nearby, bounds)), rules, calibration)
    # Tracks without a time may belong to any day, and so may someone who was just named.
    if db.value(f"SELECT 1 FROM {NEW}") or (any_linked and len(unsought)):
        tracks = Sightings.read(db, ("track IS NOT NULL", []))
        bar = _link(db, tracks, rules, calibration, unsought)
    db.run("UPDATE entries SET linked = 1 WHERE name NOT NULL AND NOT linked")
    if bar:
        db.set(linked=vars(rules) | {"score": bar.threshold, "basis": bar.basis})
    done = db.setting("linked")
    people = db.value("SELECT count(DISTINCT person) FROM entries WHERE person NOT NULL")
    return Linked(count, people, done.get("score"), done.get("basis", "no tracks"))


def _link(
    db: Session,
    seen: Sightings,
    rules: Rules,
    calibration: Calibration | None,
    unsought: Array = np.empty(0, np.int64),
) -> Bar:
    """Join the new ones among some tracks to the others and to the named.

    `unsought` are named entries that the earlier tracks have not been held against either.
    """
    stored, together = db.vectors.table, seen.together(rules.exclusive)
    vectors = stored[seen.numbers]
    bar = rules.bar(vectors, together, seen.steadiness, calibration)
    vectors, is_new = bar.prepare(vectors), seen.linked == 0
    new, queries = seen.numbers[is_new], vectors if is_new.all() else vectors[is_new]
    pairs, scores = close_pairs(queries, vectors, bar.threshold, NEIGHBOURS + 1)
    alike = np.column_stack([new[pairs[:, 0]], seen.numbers[pairs[:, 1]]])
    recognised, named_scores = _named_pairs(db, bar, seen.numbers, vectors, is_new, unsought)
    walks = np.array(continuations(db, seen, together), np.int64).reshape(-1, 2)

    db.run(f"UPDATE entries SET linked = 1 WHERE number IN {LISTED}", listed(new))
    cast = Cast(
        db, np.unique(np.concatenate([new, alike.ravel(), recognised.ravel(), walks.ravel()]))
    )
    groups, own = cast.groups, cast.seen
    links = [(*pair, CONTINUES) for pair in walks[groups.join(own.rows(walks))].tolist()]
    everyone = np.array_equal(own.numbers, seen.numbers)
    groups.weigh_by(vectors if everyone else bar.prepare(stored[own.numbers]))
    cast.limit_to(rules.within)
    followed = groups.join(own.rows(alike), bar.cohesion)
    links += zip(*alike[followed].T.tolist(), scores[followed].tolist())
    # Someone's other days are in other clothes, so a group is held against one named entry.
    for (track, named), score in zip(recognised.tolist(), named_scores.tolist()):
        a, b = own.rows([track, named]).tolist()
        fits = groups.mean(a) @ bar.prepare(stored[[named]])[0] > bar.cohesion
        if fits and groups.find(a) != groups.find(b) and groups.unite(a, b):
            links.append((track, named, score))
    db.run_each("INSERT OR REPLACE INTO links VALUES (?, ?, ?)", links)
    cast.settle()
    return bar


def _named_pairs(
    db: Session, bar: Bar, tracks: Array, vectors: Array, is_new: Array, unsought: Array
) -> tuple[Array, Array]:
    """Tracks and the named entries of any day that they are like, where either is new."""
    pairs, scores = [np.empty((0, 2), np.int64)], [np.empty(0)]
    everyone = db.numbers("SELECT number FROM entries WHERE name NOT NULL")
    for named, asking in ((everyone, is_new), (unsought, ~is_new)):
        if len(named):
            known = bar.prepare(db.vectors.table[named])
            found, score = close_pairs(vectors[asking], known, bar.threshold, 3)
            pairs.append(np.column_stack([tracks[asking][found[:, 0]], named[found[:, 1]]]))
            scores.append(score)
    order = np.argsort(-np.concatenate(scores), kind="stable")
    return np.concatenate(pairs)[order], np.concatenate(scores)[order]
