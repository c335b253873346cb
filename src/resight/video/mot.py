"""Track and detection files: MOT's format, and the forms that other tools give it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from resight.base.errors import ResightError, option, require
from resight.base.progress import note
from resight.base.types import Array
from resight.video import boxes
from resight.video.columns import MOT, Columns, read_columns
from resight.video.settings import BoxForm, VideoSettings

PEOPLE = ("person", "pedestrian", "people", "human")
USUAL_HEIGHTS = (360, 480, 576, 720, 1080, 1440, 2160)
UNTRACKED = 2**64 - 1
"""DeepStream's id for a box that follows nobody."""


@dataclass(frozen=True)
class BoxFile:
    """The people's rows, in frame order."""

    frames: Array
    boxes: Array
    scores: Array
    """From 0 to 1."""
    tracks: Array | None
    """Each row's place in `ids`. None for bare detections."""
    ids: list[int]


def read_mot(
    path: Path, size: tuple[int, int], settings: VideoSettings = VideoSettings()
) -> BoxFile:
    """`size` is the width and height of the video's upright frames."""
    columns = read_columns(path)
    if not columns.lines:
        return BoxFile(np.empty(0, int), np.empty((0, 4)), np.empty(0), np.empty(0, int), [])
    frames = _frames(columns)
    own = [-1] * len(frames)
    if "id" in columns.cells and not settings.detections:
        columns.cells["id"] = [cell or "-1" for cell in columns.cells["id"]]
        own = [-1 if id == UNTRACKED else id for id in columns.whole_numbers("id")]
    ids = sorted({id for id in own if id >= 0})
    place = {id: number for number, id in enumerate(ids)}
    tracks = np.array([place.get(id, -1) for id in own])
    edges = _boxes(columns, size, settings)
    keep, scores = _people(columns, tracks, edges, settings)
    if ids and (untracked := np.count_nonzero(keep & (tracks < 0))):
        note(f"{path}: {untracked} row(s) have no id, and are left out.")
        keep &= tracks >= 0
    rows = np.unique(np.column_stack([frames, tracks, edges, scores])[keep], axis=0)
    twice = (rows[1:, :2] == rows[:-1, :2]).all(axis=1)
    if ids and twice.any():
        frame, track = rows[1:][twice][0, :2].astype(int)
        raise ResightError(f"{path}: track {ids[track]} has two boxes in frame {frame}.")
    frames, tracks = rows[:, :2].astype(int).T
    return BoxFile(frames, rows[:, 2:6], rows[:, 6], tracks if ids else None, ids)


def _frames(columns: Columns) -> Array:
    frames = columns.whole_numbers("frame")
    for row in (frames.index(min(frames)), frames.index(max(frames))):
        if not 0 <= frames[row] < 2**31:
            raise columns.refusal(row, "frame", "a frame's number, from 1")
    if min(frames) == 0:
        note(f"{columns.path} has a frame 0, so its frames are taken to count from 0.")
        frames = [frame + 1 for frame in frames]
    return np.array(frames)


def _boxes(columns: Columns, size: tuple[int, int], settings: VideoSettings) -> Array:
    form: BoxForm | None = settings.boxes
    names = MOT[2:]
    if columns.named:
        form = form or "sizes"
        if not {"left", "top"} <= columns.cells.keys():
            form, names = "centres", ("x centre", "y centre", "width", "height")
        elif not {"width", "height"} <= columns.cells.keys():
            form, names = "corners", ("left", "top", "right", "bottom")
    values = np.column_stack([columns.numbers(name) for name in names])
    shares = np.abs(values).max() <= 1.5
    values *= np.tile(np.divide(size, (1, 1) if shares else settings.boxes_size or size), 2)
    edges = _as_edges(values, form or _guess_form(columns.path, values, size, shares))
    require(
        np.median(boxes.heights(edges)) >= 2,
        f"The boxes in {columns.path} have no height. Its columns must be {', '.join(MOT)}.",
    )
    mostly_cut = len(edges) >= 10 and _share_outside(edges, size, 0.4) > 0.6
    if _share_outside(edges, size, 0.75) > 0.15 or mostly_cut:
        reach = np.quantile(boxes.centres(edges), 0.99, axis=0)
        usual = ((round(tall * size[0] / size[1]), tall) for tall in USUAL_HEIGHTS)
        likely = next((s for s in usual if (reach <= s).all() and s[1] > size[1]), None)
        width, height = likely or edges[:, 2:].max(axis=0).round().astype(int)
        raise ResightError(
            f"The boxes in {columns.path} need a frame of about {width}×{height} or more, and the "
            f"video's is {size[0]}×{size[1]}. Give the size that they were made at, such as "
            f"{option('boxes_size', (int(width), int(height)))}."
        )
    return edges


def _as_edges(values: Array, form: BoxForm) -> Array:
    if form == "centres":
        return boxes.from_centres(values[:, :2], values[:, 2:])
    return (
        values if form == "corners" else np.hstack([values[:, :2], values[:, :2] + values[:, 2:]])
    )


def _share_outside(edges: Array, size: tuple[int, int], by: float) -> float:
    """The share of the boxes that stick out of the frame by more than a share of their area."""
    return float(np.mean(boxes.covered(edges, np.array([0, 0, *size])) < 1 - by))


def _guess_form(path: Path, values: Array, size: tuple[int, int], shares: bool) -> BoxForm:
    """MOT's, unless the numbers show another."""

    def fits(form: BoxForm) -> bool:
        return _share_outside(_as_edges(values, form), size, 0.1) < 0.05

    if (values[:, 2:] > values[:, :2]).all():
        # Far corners move with the near ones, and sizes do not.
        in_step = boxes.sides(values).std(axis=0).sum() < values[:, 2:].std(axis=0).sum() / 2
        if not fits("sizes") and (in_step or _share_outside(values, size, 0.02) == 0):
            return "corners"
        require(
            not in_step,
            f"{path}: the fifth and sixth columns could be a box's size or its far corner. "
            f"Give {option('boxes', 'sizes')} or {option('boxes', 'corners')}.",
        )
    return "centres" if shares and not fits("sizes") and fits("centres") else "sizes"


def _people(
    columns: Columns, tracks: Array, edges: Array, settings: VideoSettings
) -> tuple[Array, Array]:
    """Which rows are people that count, and each row's score."""
    extra = [name for name in ("score", "7", "8", "9") if all(columns.cells.get(name, [""]))]
    kinds = "class" if "class" in columns.cells else None
    kinds = kinds or next((n for n in extra if _holds_classes(columns, n, tracks, edges)), None)
    rated = next((name for name in extra if name not in (kinds, "9")), None)
    scores = np.ones(len(tracks))
    if rated and not columns.cells[rated][0][:1].isalpha():
        scores = columns.numbers(rated)
    flagged = rated in ("score", "7") and scores.any()  # MOT's ground truth marks ignored rows
    keep = scores != 0 if flagged else np.ones(len(tracks), bool)
    if not keep.all():
        note(f"{columns.path}: {np.count_nonzero(~keep)} row(s) are marked 0, and are left out.")
    if kinds:
        is_truth = rated in ("score", "7") and set(scores) <= {0, 1}
        keep &= _person_rows(columns, kinds, edges, is_truth, settings)
    if scores.min() == scores.max():
        scores = np.ones(len(scores))
    elif scores.min() < 0 or scores.max() > 1:  # an older detector's own scale
        scores = 0.5 + 0.5 * scores.argsort().argsort() / len(scores)
    return keep, scores


def _holds_classes(columns: Columns, name: str, tracks: Array, edges: Array) -> bool:
    """Whether a column with no header has words, or a few whole numbers that tracks keep."""
    kinds, codes = np.unique(columns.cells[name], return_inverse=True)
    if any(kind[:1].isalpha() for kind in kinds):
        return not columns.named
    values = columns.numbers(name)
    if len(kinds) > 20 or (values % 1).any() or not 0 <= values.min() <= values.max() <= 90:
        return False
    if values.min() == 0 and values.max() > 1:  # no flag and no score, however it flickers
        return True
    if name == "9":
        return False
    order = np.argsort(tracks, kind="stable")
    changes = (
        (np.diff(codes[order]) != 0) & (np.diff(tracks[order]) == 0) & (tracks[order][1:] >= 0)
    )
    if changes.sum() > 0.1 * len(tracks):
        return False
    if name in ("7", "score") and values.max() <= 1:  # MOT's flag, unless it would keep the cars
        return values.min() == 0 and _upright(edges[values == 0]) > _upright(edges[values == 1])
    return True


def _upright(edges: Array) -> bool:
    return not len(edges) or bool(np.median(boxes.heights(edges) - boxes.sides(edges)[:, 0]) > 0)


def _person_rows(
    columns: Columns, name: str, edges: Array, is_truth: bool, settings: VideoSettings
) -> Array:
    kinds = np.array([cell.lower().removesuffix(".0") for cell in columns.cells[name]])
    found = sorted(set(kinds.tolist()))
    if settings.person_class is not None:
        wanted = [str(settings.person_class).lower()]
    elif any(kind[:1].isalpha() for kind in found):
        wanted = [kind for kind in found if kind in PEOPLE]
    elif found == ["-1"] or (found in (["0"], ["1"])):
        wanted = found
    elif "0" in found and _upright(edges[kinds == "0"]):
        wanted = ["0"]  # as most detectors number COCO's classes
    else:
        wanted = ["1"] if is_truth and "0" not in found else []  # as MOT16 does
    rows: Array = np.isin(kinds, wanted)
    require(
        rows.any() or settings.person_class is not None,
        f"{columns.path} has the classes {', '.join(found[:12])}. Say which is people, such as "
        f"{option('person_class', found[0])}.",
    )
    if not rows.all():
        note(f"{columns.path}: {np.count_nonzero(~rows)} row(s) of other classes are left out.")
    return rows


def format_mot(rows: Iterable[tuple[int, int, list[float]]]) -> str:
    """Rows of frame, id and (left, top, right, bottom) as a MOT file."""
    return "".join(
        f"{frame},{track},{left:.2f},{top:.2f},{right - left:.2f},{bottom - top:.2f},1,-1,-1,-1\n"
        for frame, track, (left, top, right, bottom) in sorted(rows)
    )
