"""Fitting a correction to a site's vectors, as far as the vectors themselves justify it."""

from collections.abc import Sequence

import numpy as np

from resight.base.types import Array
from resight.metrics.neighbours import nearest, unit
from resight.metrics.pseudolabels import (
    NEIGHBOURS,
    centred_by_camera,
    pseudo_labels,
    stranger_level,
    whitening,
)
from resight.spec.correction import Correction

LEAST_IN_A_CAMERA, LEAST_AT_A_SITE = 5, 30
"""With fewer people than these, a mean says who was there, and not how the cameras see."""
LEAST_VARIETY, MANY_PEOPLE = 0.72, 0.5
"""A camera mostly sees one person if its vectors vary less than the first share of the site's.
Where they have the second's variance, they are held only against the most varied camera's."""
LEAST_GAP = 0.09
"""A model's vectors have a mean near zero at cameras that it knows, where whitening only harms."""
LEAST_DROP = 0.9
LEAST_JOINS = 200


def fit_correction(
    vectors: Array,
    cameras: Sequence[str | None],
    same: Array,
    apart: Array,
    self_trained: bool = False,
) -> tuple[Correction | None, str]:
    """The correction, or None if none is safe, and a sentence that says what it does.

    `same` and `apart` are pairs [N, 2] that are known to be one person, or two.
    """
    names, numbers = np.unique([camera or "" for camera in cameras], return_inverse=True)
    offsets = camera_offsets(vectors, numbers)
    moved = [row for row, name in enumerate(names) if name and offsets[row].any()]
    offsets[[row for row in range(len(names)) if row not in moved]] = 0
    named = [row for row, name in enumerate(names) if name] if moved else []
    known = tuple(str(names[row]) for row in named)
    centres = np.vstack([offsets[named], np.zeros_like(offsets[:1])])
    done = f"Evened out {len(moved)} camera(s)" if moved else "No camera differs beyond chance"

    mean = vectors.mean(axis=0)
    reason = _why_not_whiten(vectors, numbers, self_trained)
    if reason is None:
        centred = unit(vectors - offsets[numbers] - mean)
        people = guess_people(centred, numbers, same, apart)
        if len(people) - people.max() >= LEAST_JOINS:
            whitened = Correction(known, centres + mean, whitening(centred, people))
            return whitened, f"{done}. Whitened by {people.max() + 1:,} guessed people."
        reason = "too few pictures are of someone seen twice"
    return Correction(known, centres) if moved else None, f"{done}. Not whitened, as {reason}."


def guess_people(vectors: Array, cameras: Array, same: Array, apart: Array) -> Array:
    """Guess, whiten by that guess, and guess again."""
    people = pseudo_labels(vectors, cameras, same, apart)
    return pseudo_labels(unit(vectors @ whitening(vectors, people)), cameras, same, apart)


def camera_offsets(vectors: Array, cameras: Array) -> Array:
    """How far each camera's mean lies from the site's, less what chance would give."""
    alike = _alike(centred_by_camera(vectors, cameras))
    offsets = np.zeros((cameras.max() + 1, vectors.shape[1]), np.float32)
    varieties = [vectors[cameras == camera].var(axis=0).sum() for camera in range(len(offsets))]
    for camera in range(len(offsets)):
        own = cameras == camera
        people = _people(alike[np.ix_(own, own)])
        usual = max(varieties) if varieties[camera] >= MANY_PEOPLE else vectors.var(axis=0).sum()
        is_varied = varieties[camera] >= LEAST_VARIETY * usual
        if people < LEAST_IN_A_CAMERA or not is_varied or own.all():
            continue
        shares = (own / own.sum() - 1 / len(own)).astype(np.float32)
        offset = shares @ vectors
        chance = max(shares @ alike @ shares, shares**2 @ alike.diagonal())
        doubt = (1.5 + 60 / people) * chance / max(offset @ offset, 1e-12)
        offsets[camera] = np.sqrt(max(0, 1 - doubt)) * offset
    return offsets


def _alike(centred: Array) -> Array:
    """The products of the pairs that seem to be one person, and 0 for the others."""
    products: Array = centred @ centred.T
    low, middle, high = np.quantile(products[:: max(1, len(products) // 300)], (0.25, 0.5, 0.75))
    bar = min(middle + 3 * (high - low) / 1.349, 0.4 * products.diagonal().mean())
    products[products <= bar] = 0
    return products


def _people(alike: Array) -> float:
    """How many independent pictures would give as steady a mean."""
    return float(alike.diagonal().mean() / max(alike.mean(), 1e-12))


def _why_not_whiten(vectors: Array, cameras: Array, self_trained: bool) -> str | None:
    mean = vectors.mean(axis=0)
    alike = _alike(vectors - mean)
    if _people(alike) < LEAST_AT_A_SITE and not self_trained:
        return "the pictures show too few people"
    if mean @ mean - alike.mean() < LEAST_GAP and not self_trained:
        return "the model suits these cameras already"
    if _typical_drop(vectors, cameras) < LEAST_DROP:
        return "most people have one picture for each camera"
    return None


def _typical_drop(vectors: Array, cameras: Array) -> float:
    """The largest step down a picture's list of neighbours, in deviations of strangers' scores.

    It is large only where a camera has more pictures of that person.
    """
    centred, drops = unit(centred_by_camera(vectors, cameras)), []
    for own in (centred[cameras == camera] for camera in np.unique(cameras)):
        if len(own) > NEIGHBOURS + 1:
            scores = nearest(own, NEIGHBOURS + 1)[1][:, 1:]
            deviation = max(stranger_level(own, 0.16) - stranger_level(own, 0.5), 1e-6)
            drops.append(-np.diff(scores, axis=1).min(axis=1) / deviation)
    return float(np.median(np.concatenate(drops))) if drops else 0.0


def main_axes(vectors: Array, count: int) -> Array:
    """[count, D]: the directions that hold most of the vectors' length."""
    axes: Array = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :count].T
    return np.ascontiguousarray(axes, np.float32)
