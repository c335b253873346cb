"""Who the people without an id are: someone who was just lost, someone known, or a newcomer."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from resight.base.types import Array
from resight.gallery.linking import CONTINUES
from resight.live.memory import Memory
from resight.live.score_scale import Scale
from resight.live.stays import CLEAR, Match, Stay
from resight.live.walk_fit import walking_odds
from resight.video.track_repair import LONGEST_GAP

SURE = 2.0
"""The logarithm of the odds at which someone is recognised at once."""
WITHIN_A_CAMERA = 1.5
"""What the odds lose within one camera, where strangers share a background and a light."""
SETTLING, PATIENCE = 0.3, 0.6
"""Seconds. Nobody is new before the first. Until the second, ever lower odds will do."""
SURELY_NEW, LONGEST_WAIT = 4.0, 2.0
"""The same for a newcomer, since a second id for someone known is never taken back here."""
UNSEEN = 3.0
"""Someone who is half hidden must fit this much better than anyone else who is missing."""
HIDDEN = 4.0
"""What the odds lose if nothing is seen of someone, whose crop shows whoever hides them."""


class Option(NamedTuple):
    odds: float
    """As a logarithm, against the stay's being a newcomer's."""
    match: Match
    before: Stay | None = None


def options_for(
    stay: Stay, others: Collection[Stay], elsewhere: set[str], memory: Memory, scale: Scale
) -> dict[str, Option]:
    """`others` are the camera's stays, and `elsewhere` the people who cannot be here."""
    scene, view = stay.scene, (stay.scene.camera, stay.vector)
    now = scene.began + scene.now
    if stay.candidates is None:
        stay.candidates = memory.candidates(view, now, scale)
    crowd = 0.9 * math.log(max(memory.count(now), 10) / 20)
    trust = _trust(stay)
    found = {}
    for person, match in stay.candidates.items():
        looks = scale.evidence(match.score)
        looks -= WITHIN_A_CAMERA * (memory.camera_of(match.entry) == scene.camera)
        found[person] = Option(trust * looks - crowd - HIDDEN * (1 - trust), match)
    latest = {o.person: o for o in sorted(others, key=lambda other: other.end) if o.person}
    for person, other in latest.items():
        if 0 < stay.start - other.end <= LONGEST_GAP:
            known, clearest = stay.candidates.get(person), other.reference
            score = scale.score(view, (scene.camera, clearest.vector))
            looks = scale.evidence(max(score, known.score) if known else score)
            looks *= trust * _trust(clearest)
            odds = looks + walking_odds(
                other.trail(slice(-12, None)), stay.trail(slice(12)), scene.size
            )
            if person not in found or odds > found[person].odds:
                found[person] = Option(odds, Match(other.entry, CONTINUES), clearest)
    in_view = {other.person for other in others if other.end >= stay.start}
    return {person: found[person] for person in found.keys() - in_view - elsewhere}


def decide(stays: Sequence[Stay], options: Sequence[dict[str, Option]]) -> None:
    """Share the people out among one camera's stays, and settle those whose share is sure."""
    people = sorted({person for own in options for person in own})
    # The last columns are a newcomer for each stay.
    odds = np.full((len(stays), len(people) + len(stays)), -1e3)
    for row, own in enumerate(options):
        odds[row, len(people) + row] = 0
        for person, option in own.items():
            odds[row, people.index(person)] = option.odds
    rows, columns = linear_sum_assignment(odds, maximize=True)
    unclaimed = np.setdiff1d(np.arange(len(people)), columns)
    rivals = odds[:, unclaimed].max(axis=1, initial=-np.inf)
    for stay, own, row, column in zip(stays, options, rows, columns):
        margin = odds[rows, columns].sum() - _best_without(odds, row, column)
        age = _age(stay)
        if column >= len(people):
            has_settled = age >= SETTLING and len(stay.looks) > 1 and stay.clarity >= CLEAR
            is_surely_new = margin > SURELY_NEW * (1 - age / LONGEST_WAIT)
            stay.is_decided = is_surely_new and (has_settled or age >= PATIENCE)
        elif stay.clarity < CLEAR and odds[row, column] - rivals[row] < UNSEEN:
            continue
        elif margin > SURE * (1 - age / PATIENCE) or stay.is_closed:
            stay.is_decided, stay.person = True, people[column]
            _, stay.match, before = own[people[column]]
            stay.before = before if stay.clarity < CLEAR else None


def _best_without(odds: Array, row: int, column: int) -> float:
    others = odds.copy()
    others[row, column] = -1e3
    return float(others[linear_sum_assignment(others, maximize=True)].sum())


def _trust(stay: Stay) -> float:
    """How far its looks count, from 0 to 1."""
    return min(1.0, stay.clarity / 0.8) ** 2


def _age(stay: Stay) -> float:
    """Frames count too, for a caller who goes through a recording and gives no times."""
    return max(stay.end - stay.start, stay.seen / 30)
