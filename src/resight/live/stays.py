"""One person's unbroken time under one of a tracker's ids."""

import uuid
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from resight.base.types import Array
from resight.video import boxes
from resight.video.tracks import Look, Trail, appearance, thinned

CLEAR = 0.6
"""The share of a person that a crop must show, to say who they are."""
MOST_LOOKS = 12
ROW_EVERY = 0.12
"""Seconds between the boxes that are kept."""


@dataclass(eq=False)
class Scene:
    """A camera, for as long as its clock runs on and its frames keep their size."""

    camera: str | None
    began: float
    size: tuple[int, int]
    source: int = 0
    """Its row in the gallery, once it has one."""
    frames: int = 0
    now: float = 0.0
    """Seconds since it began, as are all its stays' times."""
    tracks: int = 0


@dataclass(frozen=True)
class Match:
    """The entry that a stay is linked to."""

    entry: str
    score: float


@dataclass(eq=False)
class Stay:
    scene: Scene
    track: Hashable
    colours: Array
    rows: list[tuple[float, ...]] = field(default_factory=list)
    """Frame, second and box."""
    looks: list[Look] = field(default_factory=list)
    doubts: list[Look] = field(default_factory=list)
    """The latest looks, while they are unlike the others."""
    clarity: float = 0.0
    """How much of the person its best look shows, from 0 to 1."""
    before: "Stay | None" = None
    """The last stay in which its person was seen clearly, while this one has no clear look."""
    looked: float = -np.inf
    met: bool = False
    """Whether anyone came close since the last look."""
    seen: int = 0
    """In how many frames."""

    entry: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    is_decided: bool = False
    match: Match | None = None
    """None for a newcomer."""
    person: str | None = None
    candidates: dict[str, Match] | None = None
    """The known people whom it is most like. None until they are sought, and after each look."""
    told: str | None = None
    """The id under which `watch` last reported it."""
    is_closed: bool = False
    is_forgotten: bool = False
    stored_looks: int = 0
    """How many looks its entry was made from. 0 until it is in the gallery."""

    @property
    def start(self) -> float:
        return self.rows[0][1]

    @property
    def end(self) -> float:
        return self.rows[-1][1]

    @property
    def vector(self) -> Array:
        return appearance(self.looks)

    @property
    def reference(self) -> "Stay":
        """The stay whose looks say best what this one's person looks like."""
        return self.before if self.before and self.before.clarity > self.clarity else self

    @property
    def id(self) -> str | None:
        """The person's, unless the latest look puts it in doubt."""
        return None if self.doubts else self.person

    def trail(self, rows: slice = slice(None)) -> Trail:
        table = np.array(self.rows[rows])
        return Trail(table[:, 0].astype(np.int32), table[:, 1], table[:, 2:].astype(np.float32))

    def add_box(self, box: Array) -> None:
        if len(self.rows) > 1 and (self.is_forgotten or self.end - self.rows[-2][1] < ROW_EVERY):
            self.rows.pop()
        self.rows.append((self.scene.frames, self.scene.now, *box.tolist()))
        self.seen += 1

    def add_look(self, look: Look, clarity: float) -> None:
        self.looks = [*self.looks, look]
        if len(self.looks) > MOST_LOOKS:
            self.looks = thinned(self.looks, MOST_LOOKS // 2 + 1)
        self.clarity, self.candidates = max(self.clarity, clarity), None
        if self.clarity >= CLEAR:
            self.before = None

    def leaps_to(self, box: Array) -> bool:
        """Whether nobody could get from the last box to this one so soon."""
        last = np.array(self.rows[-1][2:])
        height = max(float(boxes.heights(last)), float(boxes.heights(box)))
        distance = float(np.linalg.norm(boxes.centres(box) - boxes.centres(last)))
        return distance > height * (0.45 + 2 * (self.scene.now - self.end))

    def cut_after(self, seconds: float) -> None:
        self.rows = [row for row in self.rows if row[1] <= seconds] or self.rows[:1]
        self.doubts = []


def clarities(rows: Array, width: int, height: int) -> Array:
    """The share of each box that is inside the frame, and not behind someone who stands nearer."""
    nearer = rows[:, 3] > rows[:, None, 3] - 0.03 * boxes.heights(rows)[:, None]
    np.fill_diagonal(nearer, False)
    hidden = (boxes.covered(rows[:, None], rows) * nearer).sum(axis=1).clip(max=1)
    at_edge = (rows[:, 0] < 1) | (rows[:, 2] > width - 1)
    inside = boxes.covered(rows, np.array([0, 0, width, height])) * np.where(at_edge, 0.8, 1)
    found: Array = (1 - hidden) * inside
    return found
