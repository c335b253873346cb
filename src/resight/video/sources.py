"""A video's tracks, from a MOT file or from a detector and a tracker."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.base.errors import require, require_extra
from resight.base.progress import note, progress
from resight.base.types import Array
from resight.video.decode import Frame, Video
from resight.video.detect import load_detector
from resight.video.mot import read_mot
from resight.video.settings import VideoSettings
from resight.video.tracks import Track, qualities

LOST_AFTER = 1.0
"""Seconds for which the tracker looks for someone it has lost. `link` joins longer gaps."""


class Sighting(NamedTuple):
    frame: Frame
    ids: list[int]
    boxes: Array
    ended: list[int]
    """Tracks that will not be seen after this frame."""


def tracks_of(video: Video, settings: VideoSettings, journal: Path, device: str) -> Iterator[Track]:
    """Each track as soon as it ends. Only the tracks in view are held in memory."""
    active: dict[int, Track] = {}
    with progress(Path(video.path).name, video.frames, "frames") as advance:

        def frames() -> Iterator[Frame]:
            for frame in video:
                advance(1)
                yield frame

        if settings.tracks:
            sightings = _from_file(frames(), Path(settings.tracks))
        else:
            sightings = _tracked(_detections(frames(), settings, journal, device), settings)
        for frame, ids, boxes, ended in sightings:
            for number, box, quality in zip(
                ids, boxes, qualities(boxes, frame.width, frame.height)
            ):
                active.setdefault(number, Track(number)).observe(frame, box, quality)
            yield from (track for number in ended if (track := active.pop(number)).frames)
    yield from (track for track in active.values() if track.frames)


def _from_file(frames: Iterator[Frame], path: Path) -> Iterator[Sighting]:
    table = read_mot(path)
    numbers, ids = table[:, :2].astype(int).T.copy()
    last, done = dict(zip(ids.tolist(), numbers.tolist())), 0
    for frame in frames:
        rows = slice(done, int(numbers.searchsorted(frame.number, "right")))
        here, done = ids[rows].tolist(), rows.stop
        yield Sighting(frame, here, table[rows, 2:], [n for n in here if last[n] == frame.number])
    require(done, f"None of the frames in {path} is in the video. Is it this video's file?")
    if done < len(table):
        note(f"{path} goes on to frame {numbers[-1]}, past the end of the video.")


def _detections(
    frames: Iterator[Frame], settings: VideoSettings, journal: Path, device: str
) -> Iterator[tuple[Frame, Array]]:
    """Boxes in some of the frames. They go to a journal, from which an interrupted run replays."""
    due = 0.0
    with journal.open("a+b") as stream:
        stream.seek(0)
        for frame in frames:
            if frame.seconds < due - 1e-3:
                continue
            due = max(due + 1 / settings.fps, frame.seconds + 0.5 / settings.fps)
            if (line := stream.readline()).endswith(b"\n"):
                yield frame, np.array(json.loads(line), np.float32).reshape(-1, 5)
                continue
            found = load_detector(settings.detector, device)(frame.pixels, settings.confidence / 2)
            stream.truncate(stream.tell() - len(line))
            stream.seek(0, 2)
            stream.write(json.dumps(found.tolist()).encode() + b"\n")
            stream.flush()
            yield frame, found


def _tracked(
    detections: Iterator[tuple[Frame, Array]], settings: VideoSettings
) -> Iterator[Sighting]:
    require_extra("video", "trackers")
    from supervision import Detections
    from trackers import ByteTrackTracker

    patience = max(LOST_AFTER, 2.5 / settings.fps)
    tracker = ByteTrackTracker(
        lost_track_buffer=round(30 * patience),
        frame_rate=settings.fps,
        track_activation_threshold=settings.confidence,
        high_conf_det_threshold=settings.confidence,
    )
    last_seen: dict[int, float] = {}
    numbers: dict[int, int] = {}  # a track that has ended is never added to
    count = 0
    for frame, found in detections:
        boxes = Detections(found[:, :4], confidence=found[:, 4])
        boxes = tracker.update(boxes, timestamp=frame.seconds)
        assert boxes.tracker_id is not None
        confirmed = boxes.tracker_id >= 0
        here = boxes.tracker_id[confirmed].tolist()
        for own in here:
            if own not in numbers:
                numbers[own] = count = count + 1
            last_seen[own] = frame.seconds
        lost = [own for own in numbers if frame.seconds - last_seen[own] > 2 * patience]
        yield Sighting(
            frame,
            [numbers[own] for own in here],
            boxes.xyxy[confirmed],
            [numbers[own] for own in lost],
        )
        for own in lost:
            del numbers[own], last_seen[own]
