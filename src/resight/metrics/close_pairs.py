"""The pairs of vectors that score above a threshold, in time that grows with their number."""

from collections.abc import Iterator

import numpy as np

from resight.base.types import Array
from resight.metrics.neighbours import pair_similarity, unit

COMPARED = 16_000
"""Each query meets about this many vectors: all of them, or those of the cells nearest to it."""
CELL = 512
SKETCH, SLACK = 128, 0.06
"""Among more, a first pass takes so many principal components, at a threshold so much lower."""
ROWS = 512


def close_pairs(queries: Array, vectors: Array, threshold: float, k: int) -> tuple[Array, Array]:
    """Each query's k nearest vectors above the threshold: pairs [E, 2] and scores, best first."""
    if len(queries) * len(vectors) <= COMPARED**2:
        blocks = (
            np.arange(n, min(n + 8 * CELL, len(vectors))) for n in range(0, len(vectors), 8 * CELL)
        )
        meetings = ((np.arange(len(queries)), block) for block in blocks)
        rows, columns = _above(queries, vectors, meetings, threshold, k)
    else:
        sample = vectors[:: max(1, len(vectors) // COMPARED)]
        axes = np.ascontiguousarray(np.linalg.eigh(sample.T @ sample)[1][:, -SKETCH:])
        sketches = unit(vectors @ axes)
        asking = sketches if queries is vectors else unit(queries @ axes)
        rows, columns = _above(asking, sketches, _cells(asking, sketches), threshold - SLACK, k)
    scores = pair_similarity(queries, rows, columns, vectors)
    order = np.flatnonzero(scores > threshold)
    order = order[np.lexsort((-scores[order], rows[order]))]
    rank = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    order = order[rank < k]
    order = order[np.argsort(-scores[order], kind="stable")]
    return np.column_stack([rows[order], columns[order]]), scores[order]


def _above(
    queries: Array, vectors: Array, meetings: Iterator[tuple[Array, Array]], least: float, k: int
) -> tuple[Array, Array]:
    found = [(np.empty(0, np.int64), np.empty(0, np.int64))]
    for asking, members in meetings:
        block = np.ascontiguousarray(vectors[members].T)
        for first in range(0, len(asking), ROWS):
            rows = asking[first : first + ROWS]
            scores = queries[rows] @ block
            row, column = _best_hits(scores, least, 2 * k)
            found.append((rows[row], members[column]))
    rows, columns = map(np.concatenate, zip(*found))
    return rows, columns


def _best_hits(scores: Array, least: float, most: int) -> tuple[Array, Array]:
    """The rows and columns of the scores above a threshold, up to a number in each row."""
    row, column = np.divmod(np.flatnonzero(scores > least), scores.shape[1])
    is_full = np.bincount(row, minlength=len(scores)) > most
    if not is_full.any():
        return row, column
    full, others = np.flatnonzero(is_full), ~is_full[row]
    best = np.argpartition(scores[full], -most, axis=1)[:, -most:]
    return np.append(row[others], full.repeat(most)), np.append(column[others], best)


def _cells(queries: Array, vectors: Array) -> Iterator[tuple[Array, Array]]:
    """The queries that look into each cell of a k-means, and the cell's vectors."""
    rng, count = np.random.default_rng(0), max(1, len(vectors) // CELL)
    sample = vectors[rng.permutation(len(vectors))[: 64 * count]]
    centres = sample[:count]
    for _ in range(4):
        sums = centres * 1e-3
        np.add.at(sums, _nearest(sample, centres, 1)[:, 0], sample)
        centres = unit(sums)
    probes = min(count, COMPARED // CELL)
    members, asking = _nearest(vectors, centres, 1), _nearest(queries, centres, probes)
    for cell in zip(_by_cell(asking, count), _by_cell(members, count)):
        if len(cell[1]):
            yield cell


def _nearest(vectors: Array, centres: Array, count: int) -> Array:
    found = np.empty((len(vectors), count), np.int32)
    for first in range(0, len(vectors), ROWS):
        scores = vectors[first : first + ROWS] @ centres.T
        best = scores.argmax(1)[:, None] if count == 1 else np.argpartition(scores, -count)
        found[first : first + ROWS] = best[:, -count:]
    return found


def _by_cell(cells: Array, count: int) -> list[Array]:
    """The rows that list each cell."""
    flat = cells.ravel().astype(np.min_scalar_type(count))
    rows = np.argsort(flat, kind="stable") // cells.shape[1]
    return np.split(rows, np.cumsum(np.bincount(flat, minlength=count))[:-1])
