"""Whether two trails through the same footage follow the same person."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from resight.base.types import Array
from resight.video import boxes
from resight.video.tracks import Trail

OVERLAP = 0.45
"""Boxes from two detectors on one person overlap by more than this."""
BRIEF = 0.5
"""Seconds for which two people's boxes may coincide as they pass."""


class Agreement(NamedTuple):
    matched: Array
    """Which of the first trail's boxes lie on the second."""
    seconds: float
    """For how long they do."""
    same: bool
    """Whether they do for most of the time that both last."""
    weight: float
    """Higher for a longer and closer fit."""

    @property
    def is_lasting(self) -> bool:
        """Whether it is more than two people passing each other."""
        return self.same or self.seconds > 2 * BRIEF


def agreement(trail: Trail, other: Trail) -> Agreement:
    shared = (trail.seconds >= other.seconds[0] - 0.07) & (
        trail.seconds <= other.seconds[-1] + 0.07
    )
    if not shared.any():
        return Agreement(shared, 0, False, 0)
    theirs = boxes.interpolate(trail.seconds, other.seconds, other.boxes)
    overlaps = boxes.overlap(trail.boxes, theirs) * shared
    matched = overlaps > OVERLAP
    step = float(np.median(np.diff(trail.seconds))) if len(trail) > 1 else BRIEF
    seconds = step * int(matched.sum())
    shorter = min(np.ptp(trail.seconds), np.ptp(other.seconds))
    same = matched.sum() > shared.sum() / 2 and seconds >= min(BRIEF, shorter / 2)
    return Agreement(matched, seconds, bool(same), float((overlaps[matched] ** 2).sum()))


def best_fits(trail: Trail, others: Mapping[int, Trail]) -> dict[int, Agreement]:
    """The others that lie on a trail. Of several at one time, only the closest counts."""
    fits = {key: agreement(trail, other) for key, other in others.items()}
    best, taken = {}, np.zeros(len(trail), bool)
    for key in sorted(fits, key=lambda key: -fits[key].weight):
        matched = fits[key].matched
        if fits[key].is_lasting and (matched & taken).sum() <= matched.sum() / 2:
            best[key] = fits[key]
            taken |= matched
    return best
