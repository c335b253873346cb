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


def look_alike_batches(
    labels: Array,
    cameras: Array,
    sets: Array,
    neighbours: Array,
    shape: tuple[int, int, int],
    company: int,
    rng: np.random.Generator,
) -> Array:
    """Picture numbers for `shape`, which is (steps, people, pictures).

    A batch comes from one set, if that has enough people. Each person who is drawn brings
    `company` of their `neighbours`, and their pictures come from as many cameras as possible.
    `sets` and `neighbours` have a row a person.
    """
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    batches = np.empty(shape, np.int64)
    _, people, pictures = shape
    for batch in batches:
        pool = np.flatnonzero(sets == rng.choice(sets))
        chosen: dict[int, None] = {}
        for person in rng.choice(pool if len(pool) >= people else len(sets), people, replace=False):
            if len(chosen) < people:
                chosen |= dict.fromkeys([person, *rng.permutation(neighbours[person])[:company]])
        for row, person in zip(batch, chosen):
            row[:] = _across_cameras(rng.permutation(members[person]), cameras, pictures)
    return batches.reshape(len(batches), -1)


def _across_cameras(own: Array, cameras: Array, count: int) -> Array:
    """The first picture from each camera comes before any second one."""
    is_first = np.zeros(len(own), bool)
    is_first[np.unique(cameras[own], return_index=True)[1]] = True
    return np.resize(np.concatenate([own[is_first], own[~is_first]]), count)
