"""A recording's tracks: from a detector, from a file of detections, or from a file of tracks."""

import math
import os
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.base.errors import option, require
from resight.base.files import from_here
from resight.base.progress import note
from resight.base.types import Array
from resight.video import boxes
from resight.video.decode import Video
from resight.video.detect import load_detector
from resight.video.folders import FrameFolder
from resight.video.following import Embed, Follower, Pace, look_at
from resight.video.frame import Frame
from resight.video.mot import BoxFile, read_mot
from resight.video.recording import Recording
from resight.video.scanning import Scanner
from resight.video.settings import CameraSettings
from resight.video.site import Area, feet_inside, outside
from resight.video.tracker import Tracker
from resight.video.tracks import CROPS, Look, Track, Trail, qualities

FILE_FPS, FILE_CONFIDENCE = 10.0, 0.55
"""The defaults for a file of detections."""


class Progress(NamedTuple):
    tracks: list[Track]
    """Those that are now finished."""
    settled: float
    """Every track that begins before this second has been given out."""
    size: tuple[int, int] | None = None
    """The frames' width and height."""


class Tools(NamedTuple):
    embed: Embed
    pool: Executor
    """Where crops are embedded."""
    device: str | None
    advance: Callable[[int], None]
    """Is told the number of each frame that is reached."""
    is_stored: Callable[[int, Array, Array], bool]
    """Whether a file's track, with these frames and boxes, needs no work."""


def open_recording(path: str, rate: float | None = None) -> Recording:
    return FrameFolder(path, rate) if os.path.isdir(path) else Video(path, rate)


def tracks_of(
    video: Recording, settings: CameraSettings, tools: Tools, since: float = 0
) -> Generator[Progress, None, None]:
    """The tracks from a time on, each soon after it ends, so that memory stays level."""
    if path := settings.tracks or settings.detections:
        size = video.size()
        table = read_mot(Path(path), size, settings)
        if table.tracks is not None:
            yield from _given(video, table, size, tools, settings.ignore)
        else:
            tracker = Tracker(settings.confidence or FILE_CONFIDENCE, pauses=False)
            pace = _pace(video, settings.fps or FILE_FPS)
            given = _detections(video, table, pace.frames, since)
            follower = Follower(tools.embed, tools.pool, tracker, pace, bool(settings.keep_still))
            yield from _followed(video, given, follower, tools, settings.ignore)
        if len(table.frames) and table.frames[-1] > video.length:
            require(
                table.frames[0] <= video.length,
                f"None of the frames in {path} is in the video. Is it this video's file?",
            )
            note(f"{path} goes on to frame {table.frames[-1]}, past the end of the video.")
        return
    detector = load_detector(settings.detector, tools.device)
    scanner = Scanner(detector, settings.confidence or detector.confidence)
    most = settings.fps or detector.fps
    pace, tracker = _pace(video, most), Tracker(scanner.confidence)
    # A variable rate can be higher than its average at times.
    frames = video.sample(most if pace.frames == 1 else 1 / pace.seconds, since, scanner.moved)
    follower = Follower(tools.embed, tools.pool, tracker, pace, bool(settings.keep_still))
    with closing(scanner.scan(frames)) as seen:  # its threads must end before the file is closed
        yield from _followed(video, seen, follower, tools, settings.ignore)


def _pace(video: Recording, fps: float) -> Pace:
    """Even steps, of which there are at most so many a second."""
    frames = max(1, math.ceil(video.rate / fps - 0.01))
    return Pace(frames, frames / video.rate)


def _followed(
    video: Recording,
    seen: Iterable[tuple[Frame, Array, bool]],
    follower: Follower,
    tools: Tools,
    ignore: tuple[Area, ...] | None,
) -> Iterator[Progress]:
    for frame, rows, changed in seen:
        tools.advance(frame.number)
        size = frame.width, frame.height
        rows = outside(rows, ignore, size)
        yield Progress(follower.update(frame, rows, changed), follower.settled, size)
    yield Progress(follower.finish(video.length, video.seconds), follower.settled)
    if follower.fixtures:
        note(
            f"{from_here(video.path)}: {follower.fixtures} track(s) of things that never move "
            f"are left out. To keep them, give {option('keep_still', True)}."
        )


def _rows_by_frame(table: BoxFile) -> dict[int, slice]:
    numbers, firsts = np.unique(table.frames, return_index=True)
    bounds = pairwise([*firsts.tolist(), len(table.frames)])
    return {number: slice(*ends) for number, ends in zip(numbers.tolist(), bounds)}


def _detections(
    video: Recording, table: BoxFile, step: int, since: float
) -> Iterator[tuple[Frame, Array, bool]]:
    by_frame = _rows_by_frame(table)
    numbers = set({(number - 1) // step: number for number in reversed(by_frame)}.values())
    rows = np.column_stack([table.boxes, table.scores])
    for frame in video.pick(numbers | set(table.frames[-1:].tolist()), array("d")):
        if frame.seconds >= since:
            yield frame, boxes.suppress_doubles(rows[by_frame[frame.number]], 0.6), True


def _given(
    video: Recording,
    table: BoxFile,
    size: tuple[int, int],
    tools: Tools,
    ignore: tuple[Area, ...] | None,
) -> Iterator[Progress]:
    """Only the frames that give a track one of its crops are decoded."""
    assert table.tracks is not None
    width, height = size
    worth = np.zeros(len(table.frames))
    for rows in _rows_by_frame(table).values():
        worth[rows] = qualities(table.boxes[rows], width, height)
    inside = boxes.shared_area(table.boxes.round(), np.array([0, 0, width, height])) > 0
    inside &= table.frames <= (_count_frames(video.path) if len(table.frames) else 0)
    for area in ignore or ():
        inside &= ~feet_inside(table.boxes, area, size)
    members, wanted = defaultdict(list), defaultdict(list)
    for row in np.flatnonzero(inside).tolist():
        members[int(table.tracks[row])].append(row)
    for track, own in members.items():
        if tools.is_stored(table.ids[track], table.frames[own], table.boxes[own]):
            continue
        for share in np.array_split(own, min(CROPS, len(own))):
            best = share[worth[share].argmax()]
            wanted[int(table.frames[best])].append((track, best))

    times = array("d")
    looks: dict[int, list[Future[Look]]] = defaultdict(list)

    def finished(until: int) -> Iterator[Track]:
        for track in [each for each in looks if table.frames[members[each][-1]] <= until]:
            own = members[track]
            numbers = table.frames[own].astype(np.int32)
            seconds = np.array([times[number - 1] for number in numbers])
            trail = Trail(numbers, seconds, table.boxes[own].astype(np.float32))
            seen = [look.result() for look in looks.pop(track)]
            yield Track(table.ids[track], trail, seen)

    for frame in video.pick(wanted, times):
        tools.advance(frame.number)
        for track, row in wanted[frame.number]:
            if crop := frame.crop(table.boxes[row]):
                job = tools.embed, frame.seconds, float(worth[row]), crop
                looks[track].append(tools.pool.submit(look_at, *job))
        yield Progress(list(finished(frame.number - 1)), 0)
    yield Progress(list(finished(2**31)), video.seconds, size)


def _count_frames(path: str) -> int:
    with open_recording(path) as again:
        deque(again.pick((), array("d")), 0)
        return again.length
