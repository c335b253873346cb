"""One camera's stays: which box is whose, when each is looked at, and when one ends."""

import threading
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from resight.base.types import Array
from resight.gallery.linking import CONTINUES
from resight.live.matching import LONGEST_WAIT
from resight.live.scenery import Scenery
from resight.live.score_scale import Scale
from resight.live.stays import CLEAR, Match, Scene, Stay, clarities
from resight.video import boxes
from resight.video.frame import Frame
from resight.video.track_repair import LONGEST_GAP
from resight.video.tracker import colours_of
from resight.video.tracks import Look

ABSENT = 1.6
"""Seconds without a box that end a stay. Whoever has the tracker's id next is identified anew."""
LONGEST_STAY = 600.0
"""Seconds. A longer one goes on as another entry, so that neither memory nor a write grows."""
SOON, OFTEN, SELDOM = 0.25, 1.0, 20.0
"""Seconds between looks: while in doubt, after a meeting, and at the most."""
ROUTINE_LOOKS = 2
"""The most in one frame, at people whom nothing puts in doubt."""
OTHER_COLOURS = 0.3
UNLIKE = 0.33
"""A look that is less like its stay than this may show someone else."""


class Wanted(NamedTuple):
    stay: Stay
    clarity: float
    crop: Image.Image
    is_screened: bool
    """Whether something that is always there stands in front of the person."""


class View:
    def __init__(self, camera: str | None) -> None:
        self.camera, self.lock = camera, threading.Lock()
        self.scene: Scene | None = None
        self.open: dict[Hashable, Stay] = {}
        self.recent: list[Stay] = []
        """Closed stays that another may yet continue."""
        self._step, self._scenery = 0.0, Scenery(0, 0)

    @property
    def stays(self) -> list[Stay]:
        return [*self.recent, *self.open.values()]

    def advance(self, frame: Frame) -> None:
        """Move on to the frame's time, and close the stays that are over."""
        scene, size = self.scene, (frame.width, frame.height)
        if scene is None or scene.size != size or frame.seconds - scene.began < scene.now - 1:
            self.close_all()
            self.scene = scene = Scene(self.camera, frame.seconds, size)
            self._scenery = Scenery(*size)
        now = max(frame.seconds - scene.began, scene.now + (1e-3 if scene.frames else 0))
        # A tracker that looks once a second has lost nobody by doing so.
        self._step = min(now - scene.now, 1.5 * self._step + 0.25)
        scene.frames, scene.now = scene.frames + 1, now
        for stay in list(self.open.values()):
            if now - stay.end > max(ABSENT, min(1.5 * self._step, LONGEST_GAP)):
                self.close(stay)
        kept = LONGEST_GAP + LONGEST_WAIT + ABSENT
        self.recent = [s for s in self.recent if s.scene is scene and now - s.end < kept]

    def close(self, stay: Stay) -> None:
        if self.open.get(stay.track) is stay:
            del self.open[stay.track]
            if stay.doubts:
                stay.cut_after(stay.looks[-1].seconds)
            stay.is_closed = True
            self.recent.append(stay)

    def close_all(self) -> None:
        for stay in list(self.open.values()):
            self.close(stay)

    def observe(self, frame: Frame, rows: Array, tracks: Sequence[Hashable]) -> list[Wanted]:
        """Give each box to its stay. Returns the crops that are worth embedding."""
        assert self.scene is not None
        if not len(rows):
            return []
        self._scenery.update(frame, rows)
        wide = boxes.from_centres(boxes.centres(rows), 1.2 * boxes.sides(rows))
        near = (boxes.shared_area(wide[:, None], wide) > 0).sum(axis=1) > 1
        clear, colours = clarities(rows, frame.width, frame.height), colours_of(frame, rows)
        any_doubt = any(stay.doubts for stay in self.open.values())
        urgent, routine = [], []
        for row, track in enumerate(tracks):
            stay = self._stay_for(track, rows[row], colours[row])
            was_away = bool(stay.rows) and self.scene.now - stay.end > max(0.5, 1.5 * self._step)
            stay.add_box(rows[row])
            changed = was_away or 1 - np.sqrt(stay.colours) @ np.sqrt(colours[row]) > OTHER_COLOURS
            stay.met |= bool(near[row])
            waited = self.scene.now - stay.looked
            if stay.is_forgotten:
                continue
            if not stay.is_decided:
                is_clearer = clear[row] > stay.clarity + 0.2
                if (
                    not stay.looks
                    or is_clearer
                    or (waited >= SOON and clear[row] > 0.8 * stay.clarity)
                ):
                    urgent.append((stay, row))
            elif clear[row] < CLEAR + 0.1:
                continue
            elif stay.doubts or (waited >= SOON and (changed or (any_doubt and stay.met))):
                urgent.append((stay, row))
            elif waited >= max(
                OFTEN, min((stay.end - stay.start) / (8 if stay.met else 2), SELDOM)
            ):
                routine.append((stay, row))
        routine.sort(key=lambda each: each[0].looked)
        wanted = []
        for stay, row in urgent + routine[:ROUTINE_LOOKS]:
            if crop := frame.crop(rows[row]):
                stay.looked, stay.met, stay.colours = self.scene.now, bool(near[row]), colours[row]
                small = crop.reduce(-(-crop.height // 400))
                is_screened = self._scenery.screens(frame, rows[row])
                wanted.append(Wanted(stay, float(clear[row]), small, is_screened))
        return wanted

    def _stay_for(self, track: Hashable, box: Array, colours: Array) -> Stay:
        assert self.scene is not None
        stay = self.open.get(track)
        if stay and not stay.leaps_to(box):
            if self.scene.now - stay.start < LONGEST_STAY or not stay.id or not stay.stored_looks:
                return stay
            self.close(stay)
            sequel = Stay(self.scene, track, colours, looks=stay.looks[-1:], clarity=stay.clarity)
            sequel.is_decided, sequel.person = True, stay.person
            sequel.match = Match(stay.entry, CONTINUES)
        else:
            if stay:
                self.close(stay)
            sequel = Stay(self.scene, track, colours)
        self.open[track] = sequel
        return sequel

    def take(self, wanted: Wanted, vector: Array, scale: Scale) -> None:
        """Add a look to its stay, unless it shows that the tracker has moved on to someone else."""
        stay, clarity, crop, is_screened = wanted
        look = Look(stay.scene.now, (0.05 + clarity) ** 3 * crop.height**0.5, crop, vector)
        if min(stay.reference.clarity, clarity) >= CLEAR and self._is_someone_else(
            stay, vector, scale
        ):
            if is_screened and stay.is_decided:  # it shows a sign or a post, and no other person
                return
            stay.doubts.append(look)
            if look.seconds - stay.doubts[0].seconds >= SOON or len(stay.doubts) > 5:
                self._begin_again(stay, clarity)
            return
        if stay.looks and min(stay.clarity, clarity) >= CLEAR:
            scale.learn_steadiness((self.camera, stay.looks[-1].vector), (self.camera, vector))
        stay.doubts = []
        stay.add_look(look, clarity)

    def _is_someone_else(self, stay: Stay, vector: Array, scale: Scale) -> bool:
        def likeness(other: Stay) -> float:
            return scale.likeness(scale.score((self.camera, vector), (self.camera, other.vector)))

        own = likeness(stay.reference)
        if own < UNLIKE or own > 0.8:
            return own < UNLIKE
        rivals = [o for o in self.stays if o.clarity >= CLEAR and o.person != stay.person]
        return any(likeness(other) > max(own + 0.15, scale.even + 0.15) for other in rivals)

    def _begin_again(self, stay: Stay, clarity: float) -> None:
        """What lies between the last look at one person and the first at the next is nobody's."""
        sequel = Stay(stay.scene, stay.track, stay.colours, stay.rows[-1:], stay.doubts)
        sequel.clarity, sequel.looked = clarity, stay.looked
        self.close(stay)
        self.open[stay.track] = sequel
