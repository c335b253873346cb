"""Thresholds for a chosen false-match rate, and the verdicts that follow from them."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from resight.base.errors import require
from resight.base.types import Array

Verdict = Literal["same", "different", "unknown"]

LEAST_ERRORS = 5
"""A rate is supported when the pairs are expected to hold this many false matches."""
MISS_RATE = 0.05
"""The share of true pairs that may be called different."""
MOST_PICTURES = 6000


@dataclass(frozen=True)
class Rate:
    """A measured error rate with its 95% interval."""

    value: float
    low: float
    high: float
    pairs: int

    def __str__(self) -> str:
        return f"{self.value:.2%} ({self.low:.2%} to {self.high:.2%}, {self.pairs:,} pairs)"


@dataclass(frozen=True)
class Tail:
    """The scores that ever smaller shares of non-matching pairs exceed."""

    rates: tuple[float, ...]
    scores: tuple[float, ...]

    @classmethod
    def of(cls, non_matches: Array) -> "Tail":
        rates = np.geomspace(0.5, 1 / (len(non_matches) + 1), 48)
        scores = np.quantile(non_matches, 1 - rates, method="weibull")
        return cls(tuple(rates.tolist()), tuple(scores.tolist()))

    def threshold(self, rate: float) -> float:
        """Past the rarest rate seen, the tail is taken as exponential in atanh(score)."""
        rarity = -np.log(self.rates)
        if rate >= self.rates[-1]:
            return float(np.interp(-math.log(rate), rarity, self.scores))
        heights = np.arctanh(np.clip(self.scores, -0.9999, 0.9999))
        slope = np.polyfit(rarity[len(rarity) // 3 :], heights[len(rarity) // 3 :], 1)[0]
        return math.tanh(heights[-1] + slope * (-math.log(rate) - rarity[-1]))


@dataclass(frozen=True)
class Calibration:
    rate: float
    """The false-match rate that was asked for."""
    threshold: float
    """A pair that scores above this is the same person."""
    different: float | None
    """A pair below this is two people. None when no true pairs were known."""
    false_match: Rate
    false_non_match: Rate | None
    tail: Tail

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Calibration":
        misses = values["false_non_match"]
        return cls(
            values["rate"],
            values["threshold"],
            values["different"],
            Rate(**values["false_match"]),
            Rate(**misses) if misses else None,
            Tail(tuple(values["tail"]["rates"]), tuple(values["tail"]["scores"])),
        )

    def search_threshold(self, candidates: int) -> float:
        """The score that a stranger's best match among so many exceeds at the chosen rate."""
        each = 1 - (1 - self.rate) ** (1 / max(candidates, 1))
        return max(self.threshold, self.tail.threshold(each))

    def verdict(self, score: float, threshold: float | None = None) -> Verdict:
        if score > (self.threshold if threshold is None else threshold):
            return "same"
        return "different" if self.different is not None and score < self.different else "unknown"


def calibrate_pairs(
    non_matches: Array, matches: Array, rate: float, owners: tuple[Array, Array] | None = None
) -> Calibration:
    """Fit to the scores of known pairs. `owners` gives the people in each: [2, N] and [1, M]."""
    require(0 < rate <= 0.5, f"The rate is a fraction from 0 to 0.5, such as 0.01, not {rate}.")
    needed = math.ceil(LEAST_ERRORS / rate)
    require(
        len(non_matches) >= needed,
        f"A false-match rate of {rate:g} needs {needed:,} pairs of different people, and there "
        f"are {len(non_matches):,}. Give more pictures, or a higher --rate.",
    )
    tail = Tail.of(non_matches)
    threshold = float(np.quantile(non_matches, 1 - rate, method="weibull"))
    apart, together = owners or (None, None)
    enough = len(matches) >= 1 / MISS_RATE
    return Calibration(
        rate,
        threshold,
        min(threshold, float(np.quantile(matches, MISS_RATE))) if enough else None,
        _rate(non_matches > threshold, apart),
        _rate(matches <= threshold, together) if len(matches) else None,
        tail,
    )


def calibrate_labelled(
    vectors: Array, people: Array, cameras: Array | None, rate: float
) -> Calibration:
    """Fit to all pairs. With `cameras`, true pairs count only across cameras."""
    names, people = np.unique(people, return_inverse=True)
    # Many pictures of a few people give many pairs, and little knowledge of strangers.
    least = math.ceil((1 + math.sqrt(1 + 8 / rate)) / 2) if rate > 0 else 0
    require(
        len(names) >= least,
        f"A false-match rate of {rate:g} needs pairs from {least} people, and there are "
        f"{len(names)}. Give more people, or a higher --rate.",
    )
    pairs = np.array(np.triu_indices(len(vectors), 1), np.int32)
    scores = (vectors @ vectors.T)[pairs[0], pairs[1]]
    owners = people.astype(np.int32)[pairs]
    same = owners[0] == owners[1]
    true = (
        same
        if cameras is None
        else same & np.not_equal(*np.unique(cameras, return_inverse=True)[1][pairs])
    )
    return calibrate_pairs(scores[~same], scores[true], rate, (owners[:, ~same], owners[:1, true]))


def _rate(errors: Array, owners: Array | None) -> Rate:
    """Wilson's interval. Pairs that share a person err together, which widens it."""
    value, size = float(errors.mean()), float(len(errors))
    if owners is not None and 0 < value < 1:
        by_person = sum(np.bincount(side, errors - value, owners.max() + 1) for side in owners)
        variance = np.square(by_person).sum() / len(errors) ** 2
        size = min(size, value * (1 - value) / max(variance, 1e-18))
    spread = 1.96**2 / size
    centre = (value + spread / 2) / (1 + spread)
    half = math.sqrt(spread * (value * (1 - value) + spread / 4)) / (1 + spread)
    return Rate(value, max(0.0, centre - half), min(1.0, centre + half), len(errors))
