"""CMC, mAP and mINP, by counting the wrong matches above each right one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from resight.base.errors import require
from resight.base.types import Array
from resight.metrics.neighbours import unit

if TYPE_CHECKING:
    from resight.metrics.rerank import Rerank

CHUNK = 2**23
"""Similarities held at a time."""
MEASURES = ("rank1", "rank5", "rank10", "mAP", "mINP")


@dataclass(frozen=True)
class Scores:
    """Fractions, over the queries that have a right match."""

    rank1: float
    rank5: float
    rank10: float
    mAP: float
    mINP: float
    queries: int
    skipped_queries: int
    first_match: Array = field(repr=False, compare=False)
    """The rank of each query's first right match, or 0 for a skipped query, trial after trial."""
    protocol: dict[str, Any] = field(default_factory=dict)
    deviation: dict[str, float] = field(default_factory=dict)
    """Of each measure, where it is the mean of several trials. The counts are then a trial's."""
    others: dict[str, "Scores"] = field(default_factory=dict)
    """The scores under a benchmark's other protocols."""

    def cmc(self, rank: int) -> float:
        return float(np.mean(self.first_match[self.first_match > 0] <= rank))

    def as_dict(self) -> dict[str, Any]:
        found = {name: value for name, value in vars(self).items() if name != "first_match"}
        return found | {"others": {name: each.as_dict() for name, each in self.others.items()}}

    def __str__(self) -> str:
        return "  ".join(f"{name} {100 * getattr(self, name):.1f}" for name in MEASURES)


def mean_scores(trials: Sequence[Scores]) -> Scores:
    """Each trial counts the same, however many queries it has."""
    if len(trials) == 1:
        return trials[0]
    values = {name: [getattr(each, name) for each in trials] for name in MEASURES}
    means: dict[str, Any] = {name: float(np.mean(own)) for name, own in values.items()}
    return replace(
        trials[0],
        **means,
        queries=round(sum(each.queries for each in trials) / len(trials)),
        skipped_queries=math.ceil(sum(each.skipped_queries for each in trials) / len(trials)),
        first_match=np.concatenate([each.first_match for each in trials]),
        protocol=trials[0].protocol | {"trials": len(trials)},
        deviation={name: float(np.std(own)) for name, own in values.items()},
    )


def similarities(
    query: Array, gallery: Array, rerank: "bool | Rerank" = False, expand: int = 0
) -> Iterator[Array]:
    """The query × gallery scores, some rows at a time. Each chunk overwrites the one before."""
    reranker = None
    if rerank or expand:
        from resight.metrics.rerank import Rerank, Reranker, expand_queries

        if expand:
            query, gallery = expand_queries(query, gallery, expand)
        if rerank:
            reranker = Reranker(query, gallery, Rerank() if rerank is True else rerank)
    rows = min(max(128, CHUNK // len(gallery)), 1024, len(query))
    buffer = np.empty((rows, len(gallery)), np.float32)
    for start in range(0, len(query), rows):
        chunk = query[start : start + rows]
        chunk = np.matmul(chunk, gallery.T, out=buffer[: len(chunk)])
        if reranker:
            reranker.rerank(chunk, start)
        yield chunk


def score(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    rerank: "bool | Rerank" = False,
    expand: int = 0,
    query_clothes: ArrayLike | None = None,
    gallery_clothes: ArrayLike | None = None,
) -> Scores:
    """Score embeddings by cosine similarity. A wrong match that ties with a right one ranks first.

    Args:
        query: Embeddings [Q, D].
        gallery: Embeddings [G, D].
        query_ids: Who each query is.
        gallery_ids: Who each gallery picture is.
        query_cameras: With `gallery_cameras`, pictures of the query's person from its camera are
            ignored.
        gallery_cameras: Each gallery picture's camera.
        rerank: Use k-reciprocal re-ranking.
        expand: The number of neighbours for query expansion.
        query_clothes: With `gallery_clothes`, pictures of the person in the query's clothes are
            ignored.
        gallery_clothes: Each gallery picture's outfit.

    Example:
        >>> score([[1, 0]], [[0.9, 0.1], [0.5, 0.5]], ["ada"], ["ben", "ada"]).mAP
        0.5
    """
    query, gallery = unit(query), unit(gallery)
    require(len(query) and len(gallery), "Scoring needs at least one query and one gallery row.")
    require(
        query.shape[1] == gallery.shape[1],
        f"The queries have {query.shape[1]} dimensions and the gallery has {gallery.shape[1]}.",
    )
    sizes = len(query), len(gallery)
    owner, column = _same_person(*_codes("ids", query_ids, gallery_ids, sizes))
    right = np.ones(len(owner), bool)
    wanted = "a right match in the gallery"
    for what, differing, labels in (
        ("cameras", "from another camera", (query_cameras, gallery_cameras)),
        ("clothes", "in other clothes", (query_clothes, gallery_clothes)),
    ):
        given = [side is not None for side in labels]
        require(given[0] == given[1], f"Give {what} for both sides, or neither.")
        if given[0]:
            ours, theirs = _codes(what, *labels, sizes)
            right &= ours[owner] != theirs[column]
            wanted += f" {differing}"
    require(right.any(), f"No query has {wanted}.")

    above, start = [], 0
    for chunk in similarities(query, gallery, rerank, expand):
        pairs = slice(*np.searchsorted(owner, [start, start + len(chunk)]))
        above.append(_wrong_above(chunk, owner[pairs] - start, column[pairs], right[pairs]))
        start += len(chunk)
    protocol = {
        "camera_filter": query_cameras is not None,
        "rerank": bool(rerank),
        "expand": expand,
    }
    return _summarise(np.concatenate(above), owner[right], len(query), protocol)


def _codes(
    what: str, ours: ArrayLike | None, theirs: ArrayLike | None, sizes: tuple[int, int]
) -> list[Array]:
    """Labels of any type as small integers."""
    sides = [np.asarray(ours), np.asarray(theirs)]
    for side, labels, size in zip(("query", "gallery"), sides, sizes):
        require(labels.shape == (size,), f"{side}_{what} has shape {labels.shape}, not ({size},).")
    joined = np.concatenate(sides)
    _, codes = np.unique(
        joined.astype(str) if joined.dtype == object else joined, return_inverse=True
    )
    return np.split(codes, [sizes[0]])


def _same_person(query: Array, gallery: Array) -> tuple[Array, Array]:
    """Every (query, gallery) pair with equal ids, in query order."""
    order = np.argsort(gallery, kind="stable")
    first, stop = (np.searchsorted(gallery[order], query, side) for side in ("left", "right"))
    owner = np.repeat(np.arange(len(query)), stop - first)
    return owner, order[np.arange(len(owner)) + (stop - np.cumsum(stop - first))[owner]]


def _wrong_above(chunk: Array, row: Array, column: Array, right: Array) -> Array:
    """For each right match, best first within its query, how many wrong ones score as high."""
    rights = chunk[row[right], column[right]]
    chunk[row, column] = -np.inf
    row = row[right]
    rights = rights[np.lexsort((-rights, row))]
    counts = np.empty(len(rights), np.int64)
    edges = np.searchsorted(row, np.arange(len(chunk) + 1)).tolist()
    for scores, first, stop in zip(chunk, edges, edges[1:]):
        if stop > first:
            rivals = scores.compress(scores >= rights[stop - 1])
            rivals.sort()
            counts[first:stop] = len(rivals) - rivals.searchsorted(rights[first:stop])
    return counts


def _summarise(above: Array, owner: Array, queries: int, protocol: dict[str, Any]) -> Scores:
    scored, first, sizes = np.unique(owner, return_index=True, return_counts=True)
    nth = np.arange(len(owner)) - np.repeat(first, sizes) + 1
    precision = nth / (nth + above)
    first_match = np.zeros(queries, np.int64)
    first_match[scored] = above[first] + 1
    rank1, rank5, rank10 = (float(np.mean(above[first] < rank)) for rank in (1, 5, 10))
    mean_ap = float(np.mean(np.add.reduceat(precision, first) / sizes))
    mean_inp = float(precision[first + sizes - 1].mean())
    skipped = queries - len(scored)
    return Scores(
        rank1, rank5, rank10, mean_ap, mean_inp, len(scored), skipped, first_match, protocol
    )
