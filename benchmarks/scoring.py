"""Scoring and re-ranking at the sizes of Market-1501 and MSMT17, beside the bare product."""

import numpy as np

import resight
from benchmarks.harness import apart, people_vectors, report, seconds

SIZES = {False: (3368, 15_913, 750), True: (11_659, 82_161, 3060)}


def inputs(large):
    queries, pictures, people = SIZES[large]
    rng = np.random.default_rng(0)
    ids, cameras = (rng.integers(most, size=queries + pictures) for most in (people, 6))
    return [
        side for each in (people_vectors(ids), ids, cameras) for side in np.split(each, [queries])
    ]


def bare_product(large):
    import torch

    query, gallery = map(torch.from_numpy, inputs(large)[:2])
    return seconds(lambda: query @ gallery.T, 1 if large else 5)


def ours(large, rerank):
    arguments = inputs(large)
    return seconds(lambda: resight.score(*arguments, rerank=rerank), 1 if large else 5 - 3 * rerank)


def score(folder, large, rerank=False):
    size = "{:,} × {:,} × 512".format(*SIZES[large])
    product, memory = apart(bare_product, large)
    report(f"PyTorch's product, {size}", f"{product:.2f} s", memory)
    took, memory = apart(ours, large, rerank)
    report(f"`score(rerank={rerank})`", f"{took:.2f} s, {took / product:.2f} × the product", memory)


def rerank(folder, large):
    score(folder, large, rerank=True)
