"""IDF1 at an overlap of 0.5, over every frame (Ristani et al. 2016)."""

import numpy as np
from scipy.optimize import linear_sum_assignment

PEDESTRIAN, IGNORED = 1, (2, 7, 8, 12)
"""MOT16's classes. Finding a rider, a sitter, a statue or a reflection counts for nothing."""


def overlaps(a, b):
    """The intersection over union of MOT rows."""
    a, b = a[:, None, 2:6], b[None, :, 2:6]
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = (sides - np.maximum(a[..., :2], b[..., :2])).clip(min=0).prod(axis=-1)
    return shared / (a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared)


def idf1(truth, found):
    """Both are MOT rows."""
    classes = truth[:, 7] if truth.shape[1] == 9 else np.full(len(truth), PEDESTRIAN)
    counted = (classes == PEDESTRIAN) & (truth[:, 6] != 0)
    true_ids, found_ids = (np.unique(t[:, 1], return_inverse=True)[1] for t in (truth, found))
    hits = np.zeros((true_ids.max() + 1, found_ids.max() + 1))
    boxes = counted.sum() + len(found)
    for frame in np.unique(found[:, 0]):
        rows, columns = (np.flatnonzero(t[:, 0] == frame) for t in (truth, found))
        overlap = overlaps(truth[rows], found[columns])
        overlap[overlap < 0.5] = 0
        for row, column in zip(*linear_sum_assignment(-overlap)):
            if overlap[row, column] and classes[rows[row]] in IGNORED:
                overlap[:, column] = 0
                boxes -= 1
        row, column = np.nonzero(overlap * counted[rows, None])
        np.add.at(hits, (true_ids[rows[row]], found_ids[columns[column]]), 1)
    return 200 * hits[linear_sum_assignment(-hits)].sum() / boxes
