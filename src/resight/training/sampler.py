"""Batches of P people with A pictures each."""

import numpy as np

from resight.base.types import Array


def identity_batches(
    labels: Array, people: int, pictures: int, steps: int, rng: np.random.Generator
) -> Array:
    """Picture numbers, [steps, people × pictures]. Labels run from 0 without gaps.

    Each batch draws people from those with unused pictures. When too few are left, all start
    afresh. A person with fewer pictures than a batch takes repeats some.
    """
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    batches = np.empty((steps, people, pictures), np.int64)
    unused: list[Array] = []
    for batch in batches:
        if len(unused) < people:
            unused = [np.resize(rng.permutation(own), max(len(own), pictures)) for own in members]
        for row, who in enumerate(np.sort(rng.choice(len(unused), people, replace=False))[::-1]):
            batch[row], unused[who] = unused[who][:pictures], unused[who][pictures:]
            if len(unused[who]) < pictures:
                unused[who] = unused[-1]
                unused.pop()
    return batches.reshape(steps, -1)
