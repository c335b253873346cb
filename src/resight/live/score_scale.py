"""What a score means at this site, learnt from the people who walk by."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from resight.base.types import Array
from resight.metrics.neighbours import unit
from resight.video.track_repair import Likeness

View = tuple[str | None, Array]
"""A camera, and a unit vector from it."""

KEPT = 300
SITE_DOUBT, CAMERA_DOUBT = 10, 6
"""A mean of so many people is trusted by half."""
USUAL_SPREAD = 0.14
SLOPE, MOST_EVEN = 21.0, 0.8
"""The odds that the best of 20 candidates is right rise by e^SLOPE over the whole range of
likeness, and are even at 0.2 plus two spreads. That holds for three models on two data sets."""


class Scale:
    """Scores are cosines of vectors that are centred on their cameras."""

    def __init__(self) -> None:
        self._people = deque[View](maxlen=4 * KEPT)
        self._together = deque[tuple[View, View]](maxlen=KEPT)
        self._steady = deque[tuple[View, View]](maxlen=KEPT)
        self._centres: dict[str | None, Array] = {}
        self._site: Array | float = 0.0
        self._news = 0
        self.level, self.spread, self.even = Likeness().level, USUAL_SPREAD, 0.5

    def learn_person(self, view: View) -> None:
        """Someone whom this camera has not seen before."""
        self._people.append(view)
        self._news += 1

    def learn_strangers(self, a: View, b: View) -> None:
        """Two who were in view together."""
        self._together.append((a, b))
        self._news += 1

    def learn_steadiness(self, a: View, b: View) -> None:
        """Two looks at one track."""
        self._steady.append((a, b))
        self._news += len(self._steady) < 20

    def centred(self, cameras: Sequence[str | None], vectors: Array) -> Array:
        if not self._centres:
            return vectors
        return unit(vectors - [self._centres.get(camera, self._site) for camera in cameras])

    def score(self, a: View, b: View) -> float:
        return float(self._scores([(a, b)])[0])

    def likeness(self, score: float) -> float:
        """0 for typical strangers, and 1 for the same picture."""
        return (score - self.level) / (1 - self.level)

    def evidence(self, score: float) -> float:
        """The logarithm of the odds that one of 20 candidates with this score is the person."""
        return SLOPE * (self.likeness(score) - self.even)

    def refit(self) -> None:
        """Take in what was learnt, once that is a twentieth of what was known."""
        if 20 * self._news <= len(self._people):
            return
        self._news = 0
        others = self._fit_centres() if self._people else np.empty(0)
        together, likeness = self._scores(self._together), Likeness()
        strangers = np.concatenate([together, others])
        likeness.learn_scores(strangers[:400], self._scores(self._steady))
        self.level = likeness.level
        spread = USUAL_SPREAD
        if len(strangers):
            spread = max(self.likeness(float(np.quantile(strangers, 0.84))), 0.05)
        self.spread = (15 * USUAL_SPREAD + len(strangers) * spread) / (15 + len(strangers))
        # Where people dress alike, those who were in view together show how high strangers reach.
        reach = self.likeness(float(np.quantile(together, 0.98))) if len(together) else 0
        self.even = min(max(0.2 + 2 * self.spread, reach), MOST_EVEN)

    def _fit_centres(self) -> Array:
        """Returns the scores of some pairs of these people, who are mostly strangers."""
        cameras, vectors = [c for c, _ in self._people], np.array([v for _, v in self._people])
        self._site = site = vectors.sum(axis=0) / (len(vectors) + SITE_DOUBT)
        for camera in set(cameras):
            own = vectors[[each == camera for each in cameras]]
            doubt = CAMERA_DOUBT * (len(own) < len(vectors))
            moved = (own.mean(axis=0) - vectors.mean(axis=0)) * len(own) / (len(own) + doubt)
            self._centres[camera] = site + moved
        if len(vectors) < 8:
            return np.empty(0)
        centred = self.centred(cameras[-KEPT:], vectors[-KEPT:])
        scores = (centred @ centred.T)[np.triu_indices(len(centred), 1)]
        return np.random.default_rng(0).permutation(scores)[:2000]

    def _scores(self, pairs: Sequence[tuple[View, View]]) -> Array:
        if not pairs:
            return np.empty(0)
        first, second = (
            self.centred([camera for camera, _ in side], np.array([vector for _, vector in side]))
            for side in zip(*pairs)
        )
        scores: Array = np.vecdot(first, second)
        return scores
