"""MOT-format track files: frame, id, left, top, width, height, and optionally more."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from resight.base.errors import ResightError, require
from resight.base.types import Array
from resight.data.tables import read_text

COLUMNS = "frame, id, left, top, width, height"


def read_mot(path: Path) -> Array:
    """Rows of frame, id, left, top, right, bottom, in frame order.

    Rows that MOT ground truth marks as ignored, with 0 in the seventh column, are left out.
    """
    text = read_text(path)
    last_lines = text.strip()[-2000:]
    separator = next((each for each in ";\t|," if each in last_lines), " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows: list[list[float]] = []
    for line in reader:
        cells = [cell.strip() for cell in line]
        while cells and not cells[0]:
            cells.pop(0)
        if not cells or cells[0].startswith("#"):
            continue
        try:
            # With another separator, a comma can only be a decimal mark.
            numbers = [float(cell.replace(",", ".")) for cell in cells[:6]]
            score = float(cells[6].replace(",", ".") or 1) if len(cells) > 6 else 1
            require(len(numbers) == 6 and np.isfinite(numbers).all(), "")
        except ValueError:
            if not rows and not (cells[0][0].isdigit() and sum(map(bool, cells)) > 3):
                _check_header(path, cells)
                continue
            raise ResightError(
                f"{path}, line {reader.line_num}: expected {COLUMNS} as numbers."
            ) from None
        frame, track = numbers[:2]
        if frame < 1 or track < 0 or frame % 1 or track % 1:
            raise ResightError(
                f"{path}, line {reader.line_num}: frames are whole numbers from 1 and ids from 0, "
                f"not {frame:g} and {track:g}. A file of bare detections has no tracks."
            )
        rows.append([*numbers, score])
    require(rows, f"{path} has no rows of {COLUMNS}.")
    table = np.unique(np.array(rows), axis=0)
    table = table[table[:, 6] != 0, :6] if table[:, 6].any() else table[:, :6]
    for frame, track in table[1:][(table[1:, :2] == table[:-1, :2]).all(axis=1)][:1, :2]:
        raise ResightError(f"{path}: track {track:g} has two boxes in frame {frame:g}.")
    table[:, 4:] += table[:, 2:4]
    return table


def _check_header(path: Path, cells: list[str]) -> None:
    """A title is passed over, and so is a header, unless it shows another layout."""
    names = [cell.lower() for cell in cells if cell]
    if len(names) >= 6 and any("frame" in name for name in names):
        sized = "w" in names[4] and "h" in names[5]
        require(
            "frame" in names[0] and sized, f"{path}: the columns must be {COLUMNS}, not {names}."
        )


def format_mot(rows: Iterable[tuple[int, int, list[float]]]) -> str:
    """Rows of frame, id and (left, top, right, bottom) as a MOT file."""
    return "".join(
        f"{frame},{track},{left:.2f},{top:.2f},{right - left:.2f},{bottom - top:.2f},1,-1,-1,-1\n"
        for frame, track, (left, top, right, bottom) in sorted(rows)
    )
