"""Who would be who at a stricter or a looser threshold. Nothing is stored."""

from resight.gallery.entries import Condition
from resight.gallery.identity import CAST, Cast
from resight.gallery.linking import NEIGHBOURS, Rules
from resight.gallery.sightings import Sightings
from resight.gallery.store import Session
from resight.metrics.close_pairs import close_pairs
from resight.metrics.thresholds import Calibration

LEEWAY = 0.25
"""Each lies this share of the way from the threshold to 1 above it, or below it."""

Grouping = dict[str, int]
"""A group's number for each entry's id."""


def other_groupings(
    db: Session, where: Condition, calibration: Calibration | None
) -> tuple[Grouping, Grouping]:
    """The stricter and the looser, of these tracks and all that is tied to them.

    What the user said, and walks that go on unbroken, hold in both.
    """
    seen, rules, stored = Sightings.read(db, where), Rules.last(db), db.vectors.table
    if not len(seen):
        return {}, {}
    vectors = stored[seen.numbers]
    bar = rules.bar(vectors, seen.together(rules.exclusive), seen.steadiness, calibration)
    leeway = LEEWAY * (1 - bar.threshold)
    stricter = _grouping(db, Cast(db, seen.numbers, least_score=bar.threshold + leeway))

    cast, vectors = Cast(db, seen.numbers), bar.prepare(vectors)
    pairs, _ = close_pairs(vectors, vectors, bar.threshold - leeway, NEIGHBOURS + 1)
    cast.groups.weigh_by(bar.prepare(stored[cast.seen.numbers]))
    cast.limit_to(rules.within)
    cast.groups.join(cast.seen.rows(seen.numbers[pairs]), bar.cohesion - leeway)
    return stricter, _grouping(db, cast)


def _grouping(db: Session, cast: Cast) -> Grouping:
    ids = db.column(f"SELECT id FROM entries WHERE number IN {CAST} ORDER BY number")
    return dict(zip(ids, cast.groups.labels().tolist()))
