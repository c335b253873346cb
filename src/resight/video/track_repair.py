"""Cutting tracks that jumped to another person, and joining the pieces of one person's walk."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

import numpy as np

from resight.base.types import Array
from resight.video import boxes
from resight.video.tracker import surprise
from resight.video.tracks import Track, Trail, appearance

LONGEST_GAP = 4.0
"""Seconds. Someone who is out of sight for longer gets a new track, for `link` to join."""
LONGEST_OVERLAP = 0.4
CUT_BELOW = 0.45
"""A track is cut where what comes before is less like what comes after than this."""
EVEN_ODDS = 0.5
"""The likeness that speaks neither for a join nor against it."""
NEVER_BELOW = 0.3
LOOKS_WEIGHT = 14.0
BONUS = 4.0
"""How far a perfect fit in place, pace and size speaks for a join."""
GLITCH, SHADOW = 0.6, 2.0
"""Seconds. No shorter track is a person, nor one under the second that hides behind another."""
USUAL_STRANGERS = 0.3
"""The cosine of two people from one camera, until the footage shows its own."""


class Likeness:
    """Cosines on a scale where strangers score 0 and identical pictures 1, whatever the model."""

    def __init__(self) -> None:
        self._strangers, self._steady = deque[float](maxlen=500), deque[float](maxlen=500)
        self.level = USUAL_STRANGERS

    def learn(self, tracks: Sequence[Track]) -> None:
        """People in view together are strangers, and a track's next look is the same person."""
        seen = [(track, appearance(track.looks)) for track in tracks]
        strangers = (
            float(first @ second)
            for (a, first), (b, second) in combinations(seen, 2)
            if min(a.end, b.end) - max(a.start, b.start) > LONGEST_OVERLAP
        )
        steady = (float(a.vector @ b.vector) for t in tracks for a, b in pairwise(t.looks))
        self.learn_scores(strangers, steady)

    def learn_scores(self, strangers: Iterable[float], steady: Iterable[float]) -> None:
        self._strangers.extend(strangers)
        self._steady.extend(steady)
        # Where one person's pictures hardly differ, those of two people differ little.
        wobble = 1 - np.quantile(self._steady, 0.25) if self._steady else 1
        expected = np.clip(1 - 6 * wobble, USUAL_STRANGERS, 0.7)
        # Among people in uniform, what little differs between two pictures is noise.
        self.level = min(float(np.median([expected, expected, *self._strangers])), 0.8)

    def __call__(self, a: Array, b: Array) -> float:
        return (float(a @ b) - self.level) / (1 - self.level)


def split(track: Track, likeness: Likeness) -> list[Track]:
    looks = track.looks
    # The look at the very jump can show both people, so each cut is also tried without it.
    scores = [
        min(
            likeness(appearance(looks[max(n - 3, 0) : n]), appearance(after))
            for after in (looks[n : n + 3], looks[n + 1 : n + 4])
            if after
        )
        for n in range(1, len(looks))
    ]
    if min(scores, default=1) >= CUT_BELOW:
        return [track]
    after = int(np.argmin(scores)) + 1
    row = _likeliest_jump(track.trail, looks[after - 1].seconds, looks[after].seconds)
    halves = (
        Track(track.id, track.trail[:row], looks[:after]),
        Track(track.id, track.trail[row:], looks[after:]),
    )
    return [piece for half in halves for piece in split(half, likeness)]


def _likeliest_jump(trail: Trail, since: float, until: float) -> int:
    """The row after the longest and most abrupt step between two times."""
    first, last = np.searchsorted(trail.seconds, [since, until])
    part = trail[first : last + 1]
    moves = np.abs(np.diff(part.boxes, axis=0)).sum(axis=1) / boxes.heights(part.boxes[1:]).clip(1)
    return int(first + 1 + np.argmax(moves + np.diff(part.seconds)))


def motion_cost(earlier: Trail, later: Trail, gap: float) -> float:
    """How ill the start of one trail fits the end of another, `gap` seconds before it."""
    (left, leaving, before), (came, coming, after) = _heading(earlier, -1), _heading(later, 0)
    height = (before + after) / 2
    pace = (leaving + coming) / 2
    spread = np.array([0.12, 0.1]) + np.array([0.35, 0.12]) * max(gap, 0)
    astray = surprise(((came - left - pace * gap) / height / spread) ** 2).sum()
    turned = surprise((((coming - leaving) / height) ** 2).sum() / (0.5 + 0.2 * abs(gap)) ** 2)
    grown = surprise((np.log(after / before) / (0.17 + 0.05 * abs(gap))) ** 2)
    return float(astray + np.log(spread[0] / 0.12) + turned / 2 + grown)


def _heading(trail: Trail, end: int) -> tuple[Array, Array, float]:
    """The place, speed and height at the first (0) or last (-1) box."""
    times = trail.seconds - trail.seconds[end]
    near = np.abs(times) <= 1.1
    times, places = times[near], boxes.centres(trail.boxes[near])
    offsets = times - times.mean()
    speed = offsets @ places / (offsets @ offsets + 0.03)
    height = max(float(np.median(boxes.heights(trail.boxes[near]))), 1)
    return places.mean(axis=0) - speed * times.mean(), speed, height


def evidence(earlier: Trail, later: Trail, gap: float, likeness: float) -> float:
    """Above 0, the later trail more likely than not continues the earlier."""
    if likeness < NEVER_BELOW or not -LONGEST_OVERLAP <= gap <= LONGEST_GAP:
        return -np.inf
    return LOOKS_WEIGHT * (likeness - EVEN_ODDS) + BONUS - motion_cost(earlier, later, gap)


def join(tracks: Sequence[Track], likeness: Likeness) -> list[Track]:
    """Join pieces end to start, surest first."""
    pieces = {track: appearance(track.looks) for track in tracks}
    scores: dict[tuple[Track, Track], float] = {}

    def weigh(a: Track, b: Track) -> None:
        if a.start < b.start and a.end < b.end and b.start - a.end <= LONGEST_GAP:
            score = evidence(a.trail, b.trail, b.start - a.end, likeness(pieces[a], pieces[b]))
            if score > 0:
                scores[a, b] = score

    for a, b in combinations(sorted(pieces, key=lambda track: track.start), 2):
        weigh(a, b)
    while scores:
        a, b = max(scores, key=scores.__getitem__)
        scores = {pair: score for pair, score in scores.items() if a not in pair and b not in pair}
        del pieces[a], pieces[b]
        looks = sorted([*a.looks, *b.looks], key=lambda look: look.seconds)
        whole = Track(a.id, a.trail.then(b.trail), looks)
        pieces[whole] = appearance(looks)
        for other in pieces:
            weigh(whole, other)
            weigh(other, whole)
    return list(pieces)


def is_glitch(track: Track, others: Sequence[Trail]) -> bool:
    """Whether it is a flicker, or a second box on someone, or one box around two people."""
    length, trail = track.end - track.start, track.trail
    if length >= SHADOW:
        return False
    hidden = np.zeros(len(trail), bool)
    for other in others:
        if np.ptp(other.seconds) > length:
            during = (other.seconds[0] <= trail.seconds) & (trail.seconds <= other.seconds[-1])
            theirs = boxes.interpolate(trail.seconds, other.seconds, other.boxes)
            shares = np.maximum(
                boxes.covered(theirs, trail.boxes), boxes.covered(trail.boxes, theirs)
            )
            hidden |= during & (shares > 0.55)
    return length < GLITCH or bool(hidden.mean() > 0.6)
