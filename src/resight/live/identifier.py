"""Lasting ids for the boxes of any tracker."""

import time as clock
from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from resight.base.errors import ResightError, require
from resight.base.types import Array, StrPath
from resight.data.samples import camera_name
from resight.gallery.calls.opening import Duration
from resight.gallery.entries import DAY, duration, moment
from resight.gallery.gallery import Gallery
from resight.gallery.people import name_behind
from resight.inference.embedder import Camera, Embedder
from resight.live.roster import Roster
from resight.live.stays import Stay
from resight.spec.finding import ModelSource
from resight.video.frame import ArrayFrame, Frame


class Identifier:
    """Gives each of a tracker's boxes the id of a person in a gallery.

    Cameras and threads may share one, and other processes may use the gallery meanwhile.

    Args:
        gallery: A gallery or its folder, which is made if need be.
        model: The model of a new gallery.
        device: Where the model runs.
        within: How long someone without a name is known again, such as "12h".
        exclusive: The cameras' views do not overlap, so nobody is in two at once.

    Example:
        >>> with Identifier("site") as identifier:  # doctest: +SKIP
        ...     for frame, boxes, track_ids in my_tracker:
        ...         people = identifier.update(frame, boxes, track_ids, camera="door")
    """

    def __init__(
        self,
        gallery: Gallery | StrPath,
        model: ModelSource | Embedder = None,
        *,
        device: str | None = None,
        within: Duration = "1d",
        exclusive: bool = False,
    ) -> None:
        seconds = duration(within)
        self.gallery = gallery if isinstance(gallery, Gallery) else Gallery(gallery, model, device)
        self.gallery.create()
        if exclusive or seconds != DAY:
            self.gallery.set_link_rules(exclusive, None if seconds == DAY else seconds)
        self.gallery.link_pending()
        self._embedder = self.gallery.embedder
        self._roster = Roster(self.gallery.store, self._embedder.model, seconds)
        self._is_closed = False

    def update(
        self,
        frame: Array,
        boxes: ArrayLike,
        track_ids: Sequence[Hashable] | Array,
        camera: Camera = None,
        time: datetime | str | float | None = None,
    ) -> list[str | None]:
        """One lasting id for each box, or None while it is too early to say.

        Args:
            frame: uint8 RGB [height, width, 3]. Turn OpenCV's round with `frame[:, :, ::-1]`.
            boxes: Left, top, right and bottom, in pixels.
            track_ids: The tracker's id for each box. None or -1 is a box that it does not follow.
            camera: The camera's name.
            time: When the frame was taken, as a datetime or in seconds since 1970. The default is
                now. For a recording, give its own time.

        Example:
            >>> frame = np.asarray(Image.open("person.jpg"))
            >>> with Identifier("site") as identifier:
            ...     len(identifier.update(frame, [(0, 0, 80, 200)], [7], camera="door"))
            1
        """
        rows, tracks = _checked(frame, boxes, track_ids)
        seconds = _seconds(time)
        inside = np.minimum(rows[:, 2:], frame.shape[1::-1]) - np.maximum(rows[:, :2], 0) >= 2
        usable: dict[Hashable, int] = {}
        for row, track in enumerate(tracks):
            if track not in (None, -1) and inside[row].all() and np.isfinite(rows[row]).all():
                usable.setdefault(track, row)
        found = self.follow(
            ArrayFrame(frame, seconds), rows[list(usable.values())], list(usable), camera
        )
        people = {row: stay.id for row, stay in zip(usable.values(), found) if stay}
        return [people.get(row) for row in range(len(rows))]

    def follow(
        self,
        frame: Frame,
        rows: Array,
        tracks: Sequence[Hashable],
        camera: Camera,
        one_core: bool = False,
    ) -> list[Stay | None]:
        """`update` for resight's own frames. It gives the stay of each box that has an id."""
        require(not self._is_closed, "This Identifier is closed. Make a new one.")
        roster, view = self._roster, self._roster.view(camera_name(camera))
        with view.lock:
            with roster.lock:
                roster.advance(view, frame)
                wanted = view.observe(frame, rows, tracks)
            if wanted:
                embed = self._embedder.embed_on_one_core if one_core else self._embedder.embed
                vectors = embed([each.crop for each in wanted], view.camera)
            roster.catch_up(at_once=any(not each.stay.is_decided for each in wanted))
            with roster.lock:
                for each, vector in zip(wanted, vectors if wanted else ()):
                    view.take(each, vector, roster.scale)
                roster.decide(view)
            roster.save()
            with roster.lock:
                return _each_person_once([view.open.get(track) for track in tracks])

    def pause(self, camera: Camera) -> None:
        """Say that a camera has stopped for now, so that its people are stored and have left."""
        self._roster.close([self._roster.view(camera_name(camera))], wait=False)

    def name(self, person: str) -> str | None:
        """The name of the person with this id, whoever gave it and wherever.

        Args:
            person: An id that `update` gave.

        Example:
            >>> ada = site.name_person("p1-6b8", "Ada")
            >>> with Identifier("site") as identifier:
            ...     identifier.name("p1-6b8")
            'Ada'
        """
        with self.gallery.store.reading() as db:
            return None if (name := name_behind(db, person)) == person else name

    def close(self) -> None:
        """Store everyone who is still in view."""
        if not self._is_closed:
            self._is_closed = True
            self._roster.close(self._roster.views, wait=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _checked(
    frame: Array, boxes: ArrayLike, track_ids: Sequence[Hashable] | Array | None
) -> tuple[Array, list[Hashable]]:
    require(
        isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.shape[2:] == (3,),
        "frame is an RGB array: uint8 [height, width, 3].",
    )
    try:
        rows = np.asarray(boxes, float)
    except (TypeError, ValueError):
        raise ResightError("boxes is a row of left, top, right, bottom for each person.") from None
    rows = rows if rows.size else rows.reshape(0, 4)
    require(
        rows.ndim == 2 and rows.shape[1] == 4,
        f"boxes is a row of left, top, right, bottom for each person, and not {rows.shape}.",
    )
    require(
        not (rows[:, 2:] < rows[:, :2]).any(),
        "A box ends before it begins. boxes are left, top, right, bottom, and not sizes.",
    )
    require(not len(rows) or not rows.max() <= 1.5, "boxes are in pixels, and not from 0 to 1.")
    given = [None] * len(rows) if track_ids is None else track_ids
    tracks = [each.item() if hasattr(each, "item") else each for each in given]
    require(len(tracks) == len(rows), f"There are {len(rows)} boxes and {len(tracks)} track_ids.")
    return rows, tracks


def _seconds(time: datetime | str | float | None) -> float:
    if time is None:
        return clock.time()
    seconds = moment(time).timestamp() if isinstance(time, datetime | str) else float(time)
    require(0 <= seconds < 1e11, f"time is a datetime, or seconds since 1970, and not {time}.")
    return seconds


def _each_person_once(stays: list[Stay | None]) -> list[Stay | None]:
    """A merge elsewhere can make one person of two who meet now. The first keeps the id."""
    holders: dict[str, Stay] = {}
    for stay in sorted(filter(None, stays), key=lambda stay: stay.start):
        if stay.id:
            holders.setdefault(stay.id, stay)
    return [stay if stay in holders.values() else None for stay in stays]
