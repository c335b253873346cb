"""Cutting people's pictures from a sequence, by its MOT ground truth."""

from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np

from resight.base.errors import ResightError, require, require_extra
from resight.base.progress import progress
from resight.base.types import Array
from resight.data.pictures import find_files, suffix
from resight.video import boxes
from resight.video.columns import read_columns
from resight.video.folders import FrameFolder, frame_files
from resight.video.mot import BoxFile, read_mot
from resight.video.recording import Recording
from resight.video.settings import VIDEO_SUFFIXES

CROPS_A_SECOND = 5
LEAST_VISIBLE = 0.5


def footage(sequence: Path) -> list[str]:
    """A sequence's frames, or else its one video."""
    videos = list(find_files(sequence, VIDEO_SUFFIXES))
    frames = frame_files(str(sequence))
    if len(frames) > 1 or (frames and not videos):
        return frames
    require(
        len(videos) == 1,
        f"{sequence} has ground truth, no frames and {len(videos)} videos. "
        "Put its frames in img1, or one video beside gt.",
    )
    return videos


def write_crops(sequence: Path, truth: Path, out: Path) -> None:
    """Write TRACK/FRAME.png for the people who are in clear view, a few times a second."""
    with _open(sequence) as video:
        size = video.size()
        table = read_mot(truth, size)
        if table.tracks is None:
            raise ResightError(f"{truth} has no ids, so it does not say who is who.")
        step = max(1, round(video.rate / CROPS_A_SECOND))
        wanted, due = defaultdict(list), dict[int, int]()
        for row in np.flatnonzero(_visible(truth, table, size) >= LEAST_VISIBLE).tolist():
            number, track = int(table.frames[row]), table.ids[table.tracks[row]]
            if number >= due.get(track, 0):
                wanted[number].append((track, table.boxes[row]))
                due[track] = number + step
        with progress("Cropping", len(wanted), "frames") as advance:
            for frame in video.pick(wanted, array("d")):
                for track, box in wanted[frame.number]:
                    if crop := frame.crop(box):
                        (out / str(track)).mkdir(exist_ok=True)
                        crop.save(out / str(track) / f"{frame.number:07d}.png", compress_level=1)
                advance(1)
        require(not video.damage, f"{sequence} is damaged, so get it again: {video.damage}")
        last = int(table.frames.max(initial=0))
        require(
            last <= video.length,
            f"{truth} goes on to frame {last}, and the sequence has {video.length} frames. "
            "Get all its frames, or the ground truth that belongs to them.",
        )


def _open(sequence: Path) -> Recording:
    first = footage(sequence)[0]
    if suffix(first) not in VIDEO_SUFFIXES:
        return FrameFolder(str(sequence))
    require_extra("video", "av")
    from resight.video.decode import Video

    return Video(first)


def _visible(truth: Path, table: BoxFile, size: tuple[int, int]) -> Array:
    """The share of each box that can be seen: as the file says, or else as the boxes imply."""
    if (stated := _stated_visibility(truth, table)) is not None:
        return stated
    shares: Array = boxes.covered(table.boxes, np.array([0, 0, *size]))
    starts = np.flatnonzero(np.diff(table.frames)) + 1
    for rows in np.split(np.arange(len(shares)), starts):
        own = table.boxes[rows]
        is_nearer = own[None, :, 3] > own[:, None, 3]  # whoever stands lower in the picture
        shares[rows] *= 1 - (boxes.covered(own[:, None], own) * is_nearer).max(axis=1, initial=0)
    return shares


def _stated_visibility(truth: Path, table: BoxFile) -> Array | None:
    """From MOT16 on, the ninth and last column. MOT15 has ten, and a position there."""
    columns = read_columns(truth)
    name = "visibility" if columns.named else "9"
    if "10" in columns.cells or not all(columns.cells.get(name, [""])) or table.tracks is None:
        return None
    shares = columns.numbers(name)
    if shares.min() < 0 or not 0 < shares.max() <= 1:
        return None
    frames = np.array(columns.whole_numbers("frame"))
    frames += frames.min() == 0
    stated = dict(zip(zip(frames.tolist(), columns.whole_numbers("id")), shares))
    rows = zip(table.frames.tolist(), table.tracks.tolist())
    return np.array([stated[frame, table.ids[track]] for frame, track in rows])
