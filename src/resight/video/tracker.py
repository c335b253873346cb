"""Following boxes from frame to frame, by motion and colour, at any frame rate.

Distances are in heights of the person and times in seconds, so nothing depends on the picture's
size or rate. A cost is the negative logarithm of a likelihood.
"""

from dataclasses import dataclass

import numpy as np

from resight.base.types import Array
from resight.video import boxes
from resight.video.frame import Frame

SPEED = np.array([0.8, 0.25])
"""The spread of a newcomer's speed, across the picture and down it."""
SWERVE = np.array([0.35, 0.15])
"""How much that speed changes in a second."""
JITTER = np.array([0.05, 0.04])
"""The spread of a box's centre about the person's."""
RESIZE = 0.17
"""The spread of the logarithm of a box's height."""
COLOUR = 8.0
"""The cost of having no colour in common."""
MOST_COST = 6.0
"""A box that costs more is someone else."""
MOST_COST_FAINT = 1.0
LOST_AFTER = 1.5
"""Seconds for which someone is looked for. Longer gaps are mended afterwards."""
LONGEST_STEP = 1.25
DOUBTFUL = 0.7
"""The share of a sure box's score from which a box is doubtful, and no longer faint."""


@dataclass
class _Target:
    """A Kalman filter for each axis of the box's centre."""

    id: int
    place: Array
    speed: Array
    spread: Array
    """Rows: the variance of the place, its covariance with the speed, the speed's variance."""
    height: float
    colours: Array
    unseen: float = 0.0

    def advance(self, seconds: float) -> None:
        place, both, speed = self.spread
        swerve = SWERVE**2 * seconds
        self.place = self.place + self.speed * seconds * self.height
        self.spread = np.array([
            place + seconds * (2 * both + seconds * (speed + swerve / 3)),
            both + seconds * (speed + swerve / 2),
            speed + swerve,
        ])  # fmt: skip
        self.unseen += seconds

    def observe(self, box: Array, colours: Array, trust: float) -> None:
        place, both, speed = self.spread
        gains = self.spread[:2] / (place + JITTER**2 / trust)
        surprise = boxes.centres(box) - self.place
        self.place = self.place + gains[0] * surprise
        self.speed = self.speed + gains[1] * surprise / self.height
        self.spread = np.array(
            [place * (1 - gains[0]), both * (1 - gains[0]), speed - both * gains[1]]
        )
        share = trust * min(0.3 + self.unseen, 0.8)
        self.height += share * (float(box[3] - box[1]) - self.height)
        self.colours = self.colours + share / 2 * (colours - self.colours)
        self.unseen = 0.0


class Tracker:
    """Call `update` for each frame that was looked at.

    `pauses` says that frames are left out where nothing moves, so nobody leaves in a long step.
    """

    def __init__(self, confidence: float, pauses: bool = True) -> None:
        self.confidence, self.pauses = confidence, pauses
        self._targets: list[_Target] = []
        self._count, self._seconds = 0, 0.0

    @property
    def live(self) -> set[int]:
        """The ids that may still get a box."""
        return {target.id for target in self._targets}

    def lose_everyone(self) -> None:
        self._targets = []

    def update(self, frame: Frame, rows: Array) -> Array:
        """An id from 1 for each row of box and score, or 0 for a faint box that follows nobody."""
        step, self._seconds = frame.seconds - self._seconds, frame.seconds
        if step > 2 * LONGEST_STEP and not self.pauses:
            self.lose_everyone()
        step = min(step, LONGEST_STEP)
        self._targets = [t for t in self._targets if not t.unseen or t.unseen + step <= LOST_AFTER]
        for target in self._targets:
            target.advance(step)
        ids = np.zeros(len(rows), int)
        if not len(rows):
            return ids
        colours, sure = colours_of(frame, rows), self._worth_a_track(rows)
        if self._targets:
            from scipy.optimize import linear_sum_assignment  # slow to import, so while decoding

            limits = np.where(sure, MOST_COST, MOST_COST_FAINT)
            gains = np.maximum(limits - self._costs(rows, colours, frame.stretch), 0)
            for number, row in zip(*linear_sum_assignment(-gains)):
                if gains[number, row]:
                    target = self._targets[number]
                    target.observe(rows[row], colours[row], 1.0 if sure[row] else 0.4)
                    ids[row] = target.id
        for row in np.flatnonzero(sure & (ids == 0)):
            ids[row] = self._count = self._count + 1
            spread = np.array([JITTER**2, [0, 0], SPEED**2])
            place, height = boxes.centres(rows[row]), float(boxes.heights(rows[row]))
            self._targets.append(
                _Target(self._count, place, np.zeros(2), spread, height, colours[row])
            )
        return ids

    def _worth_a_track(self, rows: Array) -> Array:
        """Most doubtful boxes are second ones on somebody, so one that stands alone counts too."""
        scores = rows[:, 4]
        crowded = (boxes.shared_area(rows[:, None], rows) > 0) & (scores > scores[:, None])
        worth: Array = scores >= self.confidence * np.where(crowded.any(axis=1), 1, DOUBTFUL)
        return worth

    def _costs(self, rows: Array, colours: Array, stretch: float) -> Array:
        """[targets, rows]."""
        place, spread, height, known = (
            np.array([getattr(target, name) for target in self._targets])
            for name in ("place", "spread", "height", "colours")
        )
        variance = spread[:, None, 0] + JITTER**2
        distance = (boxes.centres(rows) - place[:, None]) / height[:, None, None] * [stretch, 1]
        motion = surprise(distance**2 / variance) + np.log(variance / JITTER**2) / 4
        growth = np.log(np.maximum(boxes.heights(rows), 1) / height[:, None]) / RESIZE
        unlike = 1 - np.sqrt(known) @ np.sqrt(colours).T
        costs: Array = motion.sum(axis=-1) + surprise(growth**2) + COLOUR * (unlike - 0.15)
        return costs


def surprise(squared: Array) -> Array:
    """The cost of a squared standard score under Student's t, since boxes do jump at times."""
    costs: Array = 2.5 * np.log1p(squared / 4)
    return costs


def colours_of(frame: Frame, rows: Array) -> Array:
    """For each box, a histogram of colours in each of three bands down its middle."""
    across, down = np.linspace(0.25, 0.75, 10), np.linspace(0.1, 0.9, 30)
    width, height = boxes.sides(rows).T[:, :, None]
    x = (rows[:, :1] + across * width).astype(int).clip(0, frame.width - 1)
    y = (rows[:, 1:2] + down * height).astype(int).clip(0, frame.height - 1)
    red, green, blue = np.moveaxis(
        frame.pixels[y[:, :, None], x[:, None]].astype(np.float32), -1, 0
    )
    total = red + green + blue + 40
    light = (np.sqrt(total / 806) * 7).astype(int)
    warm, leafy = (
        np.digitize(d / total, (-0.035, 0.035)) for d in (red - blue, green - (red + blue) / 2)
    )
    bands = np.arange(len(rows))[:, None, None] * 3 + np.arange(30)[:, None] // 10
    counts = np.bincount(
        (bands * 63 + light * 9 + warm * 3 + leafy).ravel(), minlength=len(rows) * 189
    )
    return counts.reshape(len(rows), 189) / 300
