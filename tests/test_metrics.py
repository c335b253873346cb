import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from resight import ResightError, score
from resight.metrics import neighbours, ranking
from resight.metrics.neighbours import unit
from resight.metrics.pseudolabels import pseudo_labels
from resight.metrics.rerank import Rerank, expand_queries
from resight.metrics.thresholds import calibrate_labelled, calibrate_pairs

NO_PAIRS = np.empty((0, 2), int)


def clustered(rng, ids, noise=0.6, size=16):
    return unit(
        rng.normal(size=(ids.max() + 1, size))[ids] + noise * rng.normal(size=(len(ids), size))
    )


def test_gallery_of_five_by_hand():
    angles = np.array([0.1, 0.2, 0.3, 0.4, 0.5])
    gallery = np.stack([np.cos(angles), np.sin(angles)], 1)
    found = score([[1, 0], [1, 0]], gallery, ["a", "z"], list("ababa"), [1, 1], [1, 1, 2, 2, 2])
    assert (found.rank1, found.rank5, found.rank10) == (0, 1, 1)
    assert (found.mAP, found.mINP, found.queries, found.skipped_queries) == (0.5, 0.5, 1, 1)


def test_clothes_by_hand():
    angles = np.array([0.1, 0.2, 0.3, 0.4])
    gallery = np.stack([np.cos(angles), np.sin(angles)], 1)
    sides = [[1, 0]], gallery, ["a"], list("abaa"), [1], [2, 2, 1, 2]
    # Ignored: the first for its clothes, the third for its camera. Another's outfit 1 is not hers.
    found = score(*sides, query_clothes=[1], gallery_clothes=[1, 1, 2, 2])
    assert (found.rank1, found.mAP) == (0, 0.5)
    with pytest.raises(ResightError, match="from another camera in other clothes"):
        score(*sides, query_clothes=[1], gallery_clothes=[1, 1, 2, 1])


@pytest.mark.parametrize("rerank", [False, True])
def test_equal_embeddings_never_look_good(rerank):
    found = score(np.ones((4, 8)), np.ones((40, 8)), range(4), range(40), rerank=rerank)
    assert (found.rank1, found.rank10) == (0, 0)
    assert found.mAP == pytest.approx(1 / 40)


@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(1, 40))
def test_scores_equal_sorting(seed, queries, size):
    rng = np.random.default_rng(seed)
    ids, cameras = rng.integers(6, size=queries + size), rng.integers(2, size=queries + size)
    vectors = rng.choice([-0.5, 0.5], (queries + size, 4))  # exact, with many ties
    results = []
    for row in range(queries):
        right = ids[queries:] == ids[row]
        order = np.lexsort((right, -vectors[queries:] @ vectors[row]))
        kept = ~(right & (cameras[queries:] == cameras[row]))
        if len(ranks := np.flatnonzero(right[order[kept[order]]]) + 1):
            precision = np.arange(1, len(ranks) + 1) / ranks
            results.append((ranks[0] == 1, ranks[0] <= 5, precision.mean(), precision[-1]))
    assume(results)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "CHUNK", 1)
        found = score(
            *(side for each in (vectors, ids, cameras) for side in np.split(each, [queries]))
        )
    assert [found.rank1, found.rank5, found.mAP, found.mINP] == pytest.approx(np.mean(results, 0))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[np.nan]], [[1]], [1], [1]), "NaN"),
        (([[1]], [[1, 2]], [1], [1]), "dimensions"),
        (([[1]], [[1]], [1, 2], [1]), "query_ids"),
        (([[1]], [[1]], [1], [2]), "No query"),
        (([[1]], [[1]], [1], [1], [1]), "both sides"),
    ],
)
def test_bad_scoring_input(arguments, cause):
    with pytest.raises(ResightError, match=cause):
        score(*arguments)


def dense_rerank(query, gallery, k1, k2, weight):
    vectors = np.concatenate([query, gallery]).astype(float)
    distance = (1 - vectors @ vectors.T) ** 2
    distance /= distance.max(axis=1, keepdims=True)
    order = np.argsort(distance, axis=1)

    def reciprocal(i, k):
        return {j for j in order[i, : k + 1] if i in order[j, : k + 1]}

    codes = np.zeros_like(distance)
    for i in range(len(vectors)):
        own = reciprocal(i, k1)
        halves = [reciprocal(j, round(k1 / 2)) for j in own]
        members = list(own.union(*(h for h in halves if len(h & own) > 2 / 3 * len(h))))
        codes[i, members] = np.exp(-distance[i, members]) / np.exp(-distance[i, members]).sum()
    codes = codes[order[:, :k2]].mean(axis=1)
    pair = codes[: len(query), None], codes[None, len(query) :]
    jaccard = 1 - np.minimum(*pair).sum(2) / np.maximum(*pair).sum(2)
    return (1 - weight) * jaccard + weight * distance[: len(query), len(query) :]


@given(st.integers(0, 10**6), st.integers(4, 90), st.sampled_from([(20, 6), (5, 1), (7, 3)]))
def test_reranking_equals_the_dense_form(seed, size, ks):
    rng = np.random.default_rng(seed)
    query, gallery = np.split(clustered(rng, rng.integers(8, size=size)), [size // 3])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "BLOCK", 16)
        (found,) = ranking.similarities(query, gallery, Rerank(*ks))
    np.testing.assert_allclose(1 - found, dense_rerank(query, gallery, *ks, 0.3), atol=1e-5)


def test_query_expansion_equals_the_dense_form():
    vectors = clustered(np.random.default_rng(0), np.arange(30) % 5)
    cosines = vectors @ vectors.T
    weights = np.where(cosines >= np.sort(cosines)[:, -4:-3], cosines, 0).clip(min=0) ** 3
    found = np.concatenate(expand_queries(vectors[:7], vectors[7:], 3))
    np.testing.assert_allclose(found, unit(weights @ vectors), atol=1e-5)


def test_threshold_holds_on_other_people_and_grows_with_the_gallery():
    ids = np.arange(1600) // 4
    ours, others = np.split(clustered(np.random.default_rng(0), ids, size=64), 2)
    fitted = calibrate_labelled(ours, ids[:800], None, 0.01)
    strangers = (others @ others.T)[ids[:800, None] != ids[:800]]
    assert fitted.false_match.low < np.mean(strangers > fitted.threshold) < fitted.false_match.high
    assert fitted.false_match.high < 0.015
    best = (others @ ours.T).max(axis=1)
    assert np.mean(best > fitted.threshold) > 0.9
    assert np.mean(best > fitted.search_threshold(800)) < 0.025
    assert fitted.search_threshold(800) < fitted.search_threshold(10**6) < 1
    assert [fitted.verdict(s) for s in (0.95, -0.2)] == ["same", "different"]
    assert fitted.verdict(fitted.threshold + 0.01, fitted.search_threshold(800)) == "unknown"


def test_rates_that_the_pairs_cannot_support_are_refused():
    with pytest.raises(ResightError, match="needs 5,000 pairs"):
        calibrate_pairs(np.zeros(900), np.ones(9), 0.001)
    with pytest.raises(ResightError, match="from 15 people"):
        calibrate_labelled(unit(np.ones((400, 2))), np.arange(400) % 4, None, 0.01)


@pytest.mark.parametrize(
    ("people", "each", "cameras"), [(150, 2, 2), (12, 15, 3), (40, 5, 1), (30, 2, 20)]
)
def test_pseudo_labels_need_no_count_of_people(people, each, cameras):
    rng = np.random.default_rng(0)
    ids, views = (grid.ravel() for grid in np.mgrid[:people, :cameras, :each][:2])
    vectors = unit(clustered(rng, ids, 0.5, 96) + 0.08 * rng.normal(size=(cameras, 96))[views])
    guess = pseudo_labels(vectors, views, NO_PAIRS, NO_PAIRS)
    guessed, true = guess[:, None] == guess, ids[:, None] == ids
    assert (guessed & true).sum() / (guessed | true).sum() > 0.9
