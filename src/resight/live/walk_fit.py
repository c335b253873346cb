"""How well a box fits the walk of someone who was lost a moment before."""

import numpy as np

from resight.base.types import Array
from resight.video import boxes
from resight.video.tracks import Trail

PERFECT = 10.0
"""The logarithm of the odds that a perfect fit in place, pace and size gives."""
JITTER, DRIFT, SWERVE = 0.05, 0.05, 0.15
"""The spread of a place in heights: at once, for each second, and for each height walked."""
GROWTH = 0.04
"""The spread of the logarithm of a height, at once and for each second."""
FADING = 1.0
"""What each second out of sight takes from the odds."""
AT_THE_EDGE = 9.0
"""What they lose where one may have left, and another come in."""
TAILS = 8.0


def walking_odds(lost: Trail, found: Trail, size: tuple[int, int]) -> float:
    gap, age = float(found.seconds[0] - lost.seconds[-1]), min(float(np.ptp(found.seconds)), 1.0)
    expected, later = (_carried_on(lost, seconds) for seconds in found.seconds[[0, -1]])
    first, last = found.boxes[[0, -1]]
    height = float(boxes.heights(first) + boxes.heights(expected)) / 2
    walked = float(np.linalg.norm(boxes.centres(expected) - boxes.centres(lost.boxes[-1]))) / height
    spread = JITTER + (DRIFT * gap + SWERVE * walked) * np.array([1, 0.4])
    off = (boxes.centres(first) - boxes.centres(expected)) / height
    # As the new stay goes on, it shows whether it keeps the pace.
    strayed = (boxes.centres(last) - boxes.centres(later)) / height - off
    grown = np.log(max(boxes.heights(first), 1) / boxes.heights(expected)) / (GROWTH * (1 + gap))
    misfit = _surprise(np.array([*off / spread, *strayed / (JITTER + 0.25 * age), grown]))
    doubt = np.log(spread / JITTER).sum() + FADING * gap
    outside = 1 - min(_inside(box, size) for box in (expected, first))
    return float(PERFECT - misfit - doubt - AT_THE_EDGE * min(1.0, 2 * outside))


def _carried_on(trail: Trail, seconds: float) -> Array:
    """The box at a later time. In a steady walk, place over height and one over height change
    steadily, whether the person crosses the picture or walks into its depth."""
    recent = trail[trail.seconds >= trail.seconds[-1] - 1.1]
    heights = np.maximum(boxes.heights(recent.boxes), 1)[:, None]
    values = np.hstack([boxes.centres(recent.boxes), np.ones_like(heights)]) / heights
    offsets = recent.seconds - recent.seconds.mean()
    slopes = offsets @ values / (offsets @ offsets + 0.01)
    start, ahead = values.mean(axis=0) + slopes * offsets[-1], seconds - recent.seconds[-1]
    # Nobody comes more than twice as near.
    ahead = min(ahead, start[2] / 2 / -slopes[2]) if slopes[2] < 0 else ahead
    *place, nearness = start + slopes * ahead
    sides = boxes.sides(recent.boxes[-1]) / heights[-1]
    return boxes.from_centres(np.array(place) / nearness, np.maximum(sides, 0.01) / nearness)


def _surprise(scores: Array) -> float:
    """Under Student's t, since people do turn and boxes do jump."""
    return float(((TAILS + 1) / 2 * np.log1p(scores**2 / TAILS)).sum())


def _inside(box: Array, size: tuple[int, int]) -> float:
    """The share of its width. A detector cuts its boxes at the edge, so touching that counts."""
    width = max(float(box[2] - box[0]), 1)
    share = (min(box[2], size[0]) - max(box[0], 0)) / width
    return float(min(share, 0.8) if box[0] < 1 or box[2] > size[0] - 1 else share)
