"""k-reciprocal re-ranking (Zhong et al. 2017) and query expansion, on sparse matrices."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from resight.base.errors import require
from resight.base.types import Array
from resight.metrics.neighbours import nearest, pair_similarity, unit


@dataclass(frozen=True)
class Rerank:
    k1: int = 20
    k2: int = 6
    original_weight: float = 0.3
    """The paper's λ."""

    def __post_init__(self) -> None:
        require(1 <= self.k2 <= self.k1 <= 200, "Re-ranking needs 1 ≤ k2 ≤ k1 ≤ 200.")
        require(0 <= self.original_weight <= 1, "Re-ranking's λ must be from 0 to 1.")


def neighbour_matrix(index: Array) -> csr_array:
    size, k = index.shape
    ones = np.ones(index.size, np.float32)
    return csr_array((ones, index.flatten(), np.arange(size + 1) * k), shape=(size, size))


def reciprocal(index: Array, k: int) -> csr_array:
    """Eq. 3: the pairs in which each is among the other's k nearest."""
    near = neighbour_matrix(index[:, : k + 1])
    return (near * near.T).tocsr()


def expanded_reciprocal(index: Array, k: int) -> csr_array:
    """Eq. 4: add each member's own half-size set, where two thirds of it is already inside."""
    whole, half = reciprocal(index, k), reciprocal(index, round(k / 2))
    overlap = ((whole @ half) * whole).tocsr()
    overlap.data = (3 * overlap.data > 2 * half.sum(axis=1)[overlap.indices]).astype(np.float32)
    overlap.eliminate_zeros()
    return whole + overlap @ half


class Reranker:
    """Encodes every picture by its neighbours once, then re-ranks any slice of the queries."""

    def __init__(self, query: Array, gallery: Array, settings: Rerank) -> None:
        self.settings = settings
        vectors = np.concatenate([query, gallery])
        index, _, least = nearest(vectors, settings.k1 + 1)
        # The distance is the squared cosine distance over its row's largest, as in torchreid.
        self.scale = 1 / np.maximum((1 - least) ** 2, 1e-12)
        codes = expanded_reciprocal(index, settings.k1).tocoo()
        distance = (1 - pair_similarity(vectors, codes.row, codes.col)) ** 2 * self.scale[codes.row]
        weights = np.exp(-distance)  # Eq. 7
        codes.data = (weights / np.bincount(codes.row, weights)[codes.row]).astype(np.float32)
        closest = index[:, : settings.k2]
        codes = neighbour_matrix(closest) @ codes.tocsr() / closest.shape[1]  # Eq. 11
        self.queries = codes[: len(query)]
        self.holders = codes[len(query) :].T.tocsr()

    def rerank(self, similarity: Array, start: int) -> None:
        """Turn the cosines of queries `start`... into 1 minus Eq. 12's distance, in place."""
        weight, stop = self.settings.original_weight, start + len(similarity)
        similarity -= 1
        similarity *= similarity
        similarity *= -weight * self.scale[start:stop, None]
        similarity += weight
        shared = self._shared_mass(self.queries[start:stop]).tocoo()
        jaccard = shared.data / (2 - shared.data)  # Eq. 10, as a similarity
        similarity[shared.row, shared.col] += (1 - weight) * jaccard

    def _shared_mass(self, queries: csr_array) -> csr_array:
        """The sum of element-wise minima with each gallery code, through an inverted index."""
        terms = self.holders[queries.indices]
        np.minimum(terms.data, np.repeat(queries.data, np.diff(terms.indptr)), out=terms.data)
        summing = np.ones(queries.nnz, np.float32), np.arange(queries.nnz), queries.indptr
        return csr_array(summing, shape=(queries.shape[0], queries.nnz)) @ terms


def expand_queries(query: Array, gallery: Array, k: int, power: float = 3) -> tuple[Array, Array]:
    """Replace each vector by the mean of itself and its k nearest, weighted by cosine^power."""
    require(1 <= k <= 200, f"Query expansion takes 1 to 200 neighbours, not {k}.")
    vectors = np.concatenate([query, gallery])
    index, similarity, _ = nearest(vectors, k + 1)
    weights = neighbour_matrix(index)
    weights.data = np.maximum(similarity, 0).ravel() ** power
    vectors = unit(weights @ vectors)
    return vectors[: len(query)], vectors[len(query) :]
