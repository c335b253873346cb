"""Nearest neighbours by cosine similarity, with no N × N array."""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from resight.base.errors import require
from resight.base.types import Array

BLOCK = 2048


def unit(vectors: ArrayLike) -> Array:
    """Rows as float32 of length 1. A row of zeros stays as it is."""
    rows = np.asarray(vectors, np.float32)
    require(rows.ndim == 2, f"Embeddings must be [pictures, dimensions], not {rows.shape}.")
    lengths = np.sqrt(np.vecdot(rows, rows))
    require(np.isfinite(lengths).all(), "The embeddings hold NaN or infinite values.")
    if np.allclose(lengths, 1, rtol=0, atol=1e-6):
        return rows
    scaled: Array = rows / np.maximum(lengths, 1e-30)[:, None]
    return scaled


class Neighbours(NamedTuple):
    nearest: Array
    """[N, k], nearest first. Each row starts with itself."""
    similarity: Array
    least: Array
    """Each row's similarity to the row farthest from it."""


def nearest(vectors: Array, k: int) -> Neighbours:
    """Each unit vector's k nearest. Every pair is multiplied once, for both of its members."""
    size = len(vectors)
    k = min(k, size)
    edges = np.linspace(0, size, max(1, size // max(BLOCK, k)) + 1).astype(int)
    blocks = [slice(start, stop) for start, stop in pairwise(edges)]
    found = Neighbours(
        np.empty((size, k), np.int64), np.empty((size, k), np.float32), np.empty(size, np.float32)
    )
    for rows in blocks:
        product = vectors[rows] @ vectors[rows].T
        found.least[rows] = product.min(axis=1)
        np.fill_diagonal(product, 2)
        best = np.argpartition(product, -k, axis=1)[:, -k:]
        _keep_best(found, rows, best + rows.start, np.take_along_axis(product, best, 1))
    for rows, columns in combinations(blocks, 2):
        product = vectors[rows] @ vectors[columns].T
        for axis, own, other in ((1, rows, columns), (0, columns, rows)):
            np.minimum(found.least[own], product.min(axis=axis), out=found.least[own])
            # Few entries beat the k-th best so far, so finding them is cheaper than a partition.
            beats = product > np.expand_dims(found.similarity[own, -1], axis)
            at = np.divmod(np.flatnonzero(beats), product.shape[1])
            _merge(found, own, at[1 - axis], at[axis] + other.start, product[at])
    found.similarity[:, 0] = 1
    return found


def _merge(found: Neighbours, rows: slice, row: Array, index: Array, similarity: Array) -> None:
    """Add candidates, each given by its row within the block."""
    order = np.argsort(row.astype(np.uint16), kind="stable")
    row, counts = row[order], np.bincount(row, minlength=rows.stop - rows.start)
    column = np.arange(len(row)) - (np.cumsum(counts) - counts)[row] + found.nearest.shape[1]
    padding = ((0, 0), (0, int(counts.max())))
    indices = np.pad(found.nearest[rows], padding)
    similarities = np.pad(found.similarity[rows], padding, constant_values=-2)
    indices[row, column], similarities[row, column] = index[order], similarity[order]
    _keep_best(found, rows, indices, similarities)


def _keep_best(found: Neighbours, rows: slice, index: Array, similarity: Array) -> None:
    order = np.argsort(-similarity, axis=1)[:, : found.nearest.shape[1]]
    found.nearest[rows] = np.take_along_axis(index, order, 1)
    found.similarity[rows] = np.take_along_axis(similarity, order, 1)


def pair_similarity(
    vectors: Array, first: Array, second: Array, others: Array | None = None
) -> Array:
    """The dot product of each listed pair of rows. The second of each may be from `others`."""
    others = vectors if others is None else others
    result = np.empty(len(first), np.float32)
    for start in range(0, len(first), 512):
        part = slice(start, start + 512)
        np.vecdot(vectors[first[part]], others[second[part]], out=result[part])
    return result
