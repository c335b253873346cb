"""Guessing who is who at a site, with no knowledge of how many people there are."""

from itertools import combinations
from statistics import NormalDist

import numpy as np

from resight.base.types import Array
from resight.metrics.clustering import Groups
from resight.metrics.neighbours import nearest, pair_similarity, unit

NEIGHBOURS = 20
CLOSE = 0.85
"""Within a camera, a picture is joined only to those that score this share of its nearest."""
ACROSS = 0.002
"""Clusters join across cameras above the score that this share of strangers reaches."""


def pseudo_labels(vectors: Array, cameras: Array, same: Array, apart: Array) -> Array:
    """Cluster within each camera, then join mutual nearest clusters across cameras.

    `same` and `apart` are pairs [N, 2] that are known to be one person, or two.
    """
    members = [np.flatnonzero(cameras == camera) for camera in np.unique(cameras)]
    vectors = unit(centred_by_camera(vectors, cameras))
    groups = Groups(len(vectors), apart)
    groups.weigh_by(vectors.copy())
    groups.join(same)
    for rows in (rows for rows in members if len(rows) > 2):
        own = vectors[rows]
        groups.join(rows[_close_pairs(own)], stranger_level(own, 1 / len(own)))
    groups.join(_mutual_across(vectors, groups.labels(), members), stranger_level(vectors, ACROSS))
    return groups.labels()


def centred_by_camera(vectors: Array, cameras: Array) -> Array:
    centred = vectors.copy()
    for camera in np.unique(cameras):
        centred[cameras == camera] -= vectors[cameras == camera].mean(axis=0)
    return centred


def _close_pairs(vectors: Array) -> Array:
    """Pairs that each come before the largest drop in the other's neighbours, best first."""
    index, similarity, _ = nearest(vectors, NEIGHBOURS + 1)
    scores = similarity[:, 1:]
    floor = scores[np.arange(len(scores)), np.diff(scores, axis=1).argmin(axis=1)]
    floor = np.maximum(floor, CLOSE * scores[:, 0])
    row, column = np.nonzero(scores >= np.maximum(floor[:, None], floor[index[:, 1:]]) - 1e-6)
    order = np.argsort(-scores[row, column], kind="stable")
    return np.stack([row, index[row, column + 1]], axis=1)[order]


def stranger_level(vectors: Array, rate: float) -> float:
    """The score that this share of strangers exceeds, taking random pairs as mostly strangers."""
    first, second = np.random.default_rng(0).integers(len(vectors), size=(2, 4096))
    low, middle, high = np.quantile(pair_similarity(vectors, first, second), (0.25, 0.5, 0.75))
    return float(middle + (high - low) / 1.349 * NormalDist().inv_cdf(1 - rate))


def centres(vectors: Array, labels: Array) -> Array:
    """The unit mean of each label's vectors. Labels run from 0."""
    sums = np.zeros((labels.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, labels, vectors)
    return unit(sums)


def _mutual_across(vectors: Array, labels: Array, members: list[Array]) -> Array:
    """A picture from each of two clusters that are each other's nearest, best pairs first."""
    views = []
    for rows in members:
        _, first, local = np.unique(labels[rows], return_index=True, return_inverse=True)
        views.append((rows[first], centres(vectors[rows], local)))
    found: list[tuple[float, int, int]] = []
    for (ours, a), (theirs, b) in combinations(views, 2):
        scores = a @ b.T
        best = scores.argmax(axis=1)
        mutual = np.flatnonzero(scores.argmax(axis=0)[best] == np.arange(len(a)))
        found += zip(-scores[mutual, best[mutual]], ours[mutual], theirs[best[mutual]])
    return np.array([pair for _, *pair in sorted(found)], np.int64).reshape(-1, 2)


def whitening(vectors: Array, labels: Array, caution: float = 2.0) -> Array:
    """A matrix that shrinks the directions in which one person's pictures differ."""
    shared = np.bincount(labels)[labels] > 1
    if shared.sum() < 100:
        return np.eye(vectors.shape[1], dtype=np.float32)
    spread = (vectors - centres(vectors, labels)[labels])[shared]
    variances, axes = np.linalg.eigh(spread.T @ spread)
    scales = (1 + variances / max(caution * variances.mean(), 1e-12)) ** -0.5
    matrix: Array = ((axes * scales) @ axes.T).astype(np.float32)
    return matrix
