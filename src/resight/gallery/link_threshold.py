"""How alike two tracks must be for `link` to join them, and what that rests on."""

from dataclasses import dataclass

import numpy as np

from resight.base.types import Array
from resight.metrics.neighbours import pair_similarity
from resight.metrics.thresholds import Calibration, Tail

LEAST_PAIRS = 50
LEAST_TRACKS = 12
"""With fewer tracks or pairs, their mean and their scores say too little of the site."""


@dataclass(frozen=True)
class Bar:
    threshold: float
    """The score that joins two tracks."""
    cohesion: float
    """The lower mean that their two groups must keep."""
    basis: str
    centre: Array | None = None
    """What all of a site's tracks share, which says nothing of who is in them."""

    def prepare(self, vectors: Array) -> Array:
        """Make vectors what the threshold expects, in place since they can take gigabytes."""
        if self.centre is not None:
            vectors -= self.centre
            vectors /= np.sqrt(np.maximum(np.vecdot(vectors, vectors), 1e-30))[:, None]
        return vectors


def choose_bar(
    vectors: Array, together: Array, steadiness: Array, calibration: Calibration | None
) -> Bar:
    if len(together) >= LEAST_PAIRS and len(vectors) >= LEAST_TRACKS:
        centre = vectors.mean(axis=0)
        tail = Tail.of(_without_doubles(_centred_scores(vectors, centre, together)))
        # Above every known non-match, unless those far outnumber the tracks.
        size = len(vectors)
        rate = float(np.clip(1 / (len(together) + 1), 1 / (40 * size), 1 / (4 * size)))
        basis = f"{len(together):,} pairs of tracks in view together, on scores centred on the site"
        return Bar(tail.threshold(rate), tail.threshold(3 * rate), basis, centre)
    if calibration:
        threshold, basis = calibration.search_threshold(len(vectors)), "the gallery's calibration"
    else:
        threshold = cautious_threshold(steadiness)
        basis = "how alike one track's own crops are, since few tracks were in view together"
    stranger = float(pair_similarity(vectors, *together.T).max(initial=-1))
    if (above := stranger + 0.2 * (1 - stranger)) > threshold:
        threshold, basis = above, f"the most alike of {len(together)} pair(s) in view together"
    return Bar(threshold, threshold - 0.15 * (1 - threshold), basis)


def _without_doubles(scores: Array) -> Array:
    """A tracker does give one person two tracks at once. Such pairs are few, and stand far out."""
    usual = np.quantile(scores, 0.95)
    is_far_out = scores > (usual + 1) / 2
    return scores[~is_far_out] if is_far_out.mean() <= 0.025 else scores


def _centred_scores(vectors: Array, centre: Array, pairs: Array) -> Array:
    """The cosines of pairs of unit vectors once the centre is taken from each, with no copy."""
    along, own = vectors @ centre, centre @ centre
    lengths = np.sqrt(np.maximum(1 - 2 * along + own, 1e-12))
    products = pair_similarity(vectors, *pairs.T) - along[pairs].sum(axis=1) + own
    scores: Array = products / lengths[pairs].prod(axis=1)
    return scores


def cautious_threshold(steadiness: Array) -> float:
    """A score that one person reaches and strangers seldom do, from a track's own crops alone."""
    known = steadiness[np.isfinite(steadiness)]
    wobble = 1 - float(np.median(known)) if len(known) else 0.1
    return 1 - float(np.clip(max(1.25 * wobble, min(8 * wobble, 0.1)), 0.04, 0.25))
