"""The work on one recording that needs no gallery, and so can be done on any machine."""

import hashlib
from collections.abc import Callable, Collection, Generator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from resight.base.types import Array
from resight.gallery.track_storage import Made
from resight.inference.embedder import Embedder
from resight.video.settings import CameraSettings
from resight.video.sources import Tools, open_recording, tracks_of

TrackKey = tuple[int, bytes]


def track_key(id: int, frames: bytes, boxes: bytes) -> TrackKey:
    return id, hashlib.sha256(frames + boxes).digest()


@dataclass(frozen=True)
class Task:
    path: str
    settings: CameraSettings
    since: float
    camera: str | None
    stored: Collection[TrackKey]
    """A file's tracks that the gallery has already."""


@dataclass(frozen=True)
class Step:
    tracks: list[Made]
    """Those that are now finished."""
    unchanged: list[TrackKey]
    seconds: float
    """How much of the recording has been read."""
    settled: float
    """Every track that begins before this second has been given out."""
    size: tuple[int, int] | None
    is_last: bool = False
    damage: str | None = None


def read_tracks(
    task: Task, embedder: Embedder, pool: Executor, reached: Callable[[float], None]
) -> Generator[Step, None, None]:
    """`reached` is told the share of the recording that is done."""
    unchanged: list[TrackKey] = []

    def is_stored(id: int, frames: Array, boxes: Array) -> bool:
        key = track_key(id, frames.astype("<i4").tobytes(), boxes.astype("<f4").tobytes())
        if key in task.stored:
            unchanged.append(key)
        return key in task.stored

    with open_recording(task.path, task.settings.frame_rate) as video:
        tools = Tools(
            partial(embedder.embed_on_one_core, camera=task.camera),
            pool,
            embedder.wanted_device,
            lambda number: reached(number / video.expected if video.expected else 0),
            is_stored,
        )
        size = None
        with closing(tracks_of(video, task.settings, tools, task.since)) as steps:
            for step in steps:
                size = step.size or size
                made = [Made.of(track) for track in step.tracks]
                yield Step(made, unchanged.copy(), video.seconds, step.settled, size)
                unchanged.clear()
        yield Step([], unchanged, video.seconds, video.seconds, size, True, video.damage)
