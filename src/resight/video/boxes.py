"""Geometry of boxes. A box is left, top, right, bottom, and may have more columns after those."""

import numpy as np

from resight.base.types import Array


def sides(boxes: Array) -> Array:
    """Width and height."""
    found: Array = boxes[..., 2:4] - boxes[..., :2]
    return found


def heights(boxes: Array) -> Array:
    return sides(boxes)[..., 1]


def centres(boxes: Array) -> Array:
    found: Array = (boxes[..., :2] + boxes[..., 2:4]) / 2
    return found


def areas(boxes: Array) -> Array:
    found: Array = np.maximum(sides(boxes).prod(axis=-1), 1e-6)
    return found


def from_centres(middles: Array, sizes: Array) -> Array:
    return np.concatenate([middles - sizes / 2, middles + sizes / 2], axis=-1)


def shared_area(a: Array, b: Array) -> Array:
    lengths = np.minimum(a[..., 2:4], b[..., 2:4]) - np.maximum(a[..., :2], b[..., :2])
    found: Array = np.maximum(lengths, 0).prod(axis=-1)
    return found


def overlap(a: Array, b: Array) -> Array:
    """Intersection over union. The two broadcast, so `a[:, None]` gives every pair."""
    shared = shared_area(a, b)
    found: Array = shared / (areas(a) + areas(b) - shared)
    return found


def covered(a: Array, b: Array) -> Array:
    """The share of `a` that lies inside `b`."""
    found: Array = shared_area(a, b) / areas(a)
    return found


def suppress_doubles(rows: Array, most: float = 0.5) -> Array:
    """Rows of box and score, surest first, without those that overlap a surer one."""
    rows = rows[np.argsort(-rows[:, 4], kind="stable")[:1500]]
    doubles = np.triu(overlap(rows[:, None], rows) > most, 1)
    keep = np.ones(len(rows), bool)
    for row in range(len(rows)):
        if keep[row]:
            keep[doubles[row]] = False
    kept: Array = rows[keep]
    return kept


def interpolate(at: Array, known: Array, boxes: Array) -> Array:
    """The boxes at some frames or times, on straight lines between the known ones."""
    return np.stack([np.interp(at, known, edge) for edge in boxes.T], axis=-1)
