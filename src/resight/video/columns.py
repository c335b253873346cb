"""The cells of a track or detection file, by what each column means."""

import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np

from resight.base.errors import ResightError, require
from resight.base.types import Array
from resight.data.tables import read_rows

MOT = ("frame", "id", "left", "top", "width", "height")
NAMES = {
    "frame": "frame frameid frameidx frameindex framenumber frameno framenum framenr",
    "id": "trackid trackerid objectid personid targetid identity track objid trackingid id",
    "left": "left l x1 xmin minx xtl tlx topleftx",
    "top": "top t y1 ymin miny ytl tly toplefty",
    "right": "right r x2 xmax maxx xbr brx",
    "bottom": "bottom b y2 ymax maxy ybr bry",
    "x centre": "xcenter xcentre centerx centrex cx xc xmid midx xctr centroidx",
    "y centre": "ycenter ycentre centery centrey cy yc ymid midy yctr centroidy",
    "x": "x",
    "y": "y",
    "width": "width w",
    "height": "height h",
    "score": "conf confidence score consider flag",
    "visibility": "visibility visible vis visibilityratio",
    "class": "classname class cls classid label category categoryid type name objectclass "
    "classidx clsid objtype objecttype labelid",
}
"""What headers call each column, in lower case and without punctuation or a leading "box"."""
FORMS = (
    {"left", "top", "width", "height"},
    {"left", "top", "right", "bottom"},
    {"x centre", "y centre", "width", "height"},
)


@dataclass(frozen=True)
class Columns:
    path: Path
    cells: dict[str, list[str]]
    """By meaning. Without a header, the seventh and later columns are "7", "8" and so on."""
    lines: list[int]
    named: bool

    def numbers(self, name: str) -> Array:
        # With another separator, a comma can only be a decimal mark.
        cells = [cell.replace(",", ".") for cell in self.cells[name]]
        try:
            found = np.array(cells, float)
        except ValueError:
            found = np.array([float(c) if _is_number(c) else np.nan for c in cells])
        if len(bad := np.flatnonzero(~np.isfinite(found))):
            raise self.refusal(int(bad[0]), name, "a number")
        return found

    def whole_numbers(self, name: str) -> list[int]:
        """Exact at any size, which floats are not."""
        values: dict[str, int] = {}
        for row, cell in enumerate(self.cells[name]):
            if cell not in values:
                try:
                    value = Decimal(cell.replace(",", "."))
                    whole = value.is_finite() and value.adjusted() < 40 and value == int(value)
                except InvalidOperation:
                    whole = False
                if not whole:
                    raise self.refusal(row, name, "a whole number")
                values[cell] = int(value)
        return [values[cell] for cell in self.cells[name]]

    def refusal(self, row: int, name: str, expected: str) -> ResightError:
        column = f"column {name}" if name.isdigit() else f"the {name}"
        found = self.cells[name][row]
        return ResightError(
            f"{self.path}, line {self.lines[row]}: {column} must be {expected}, not {found!r}."
        )


def read_columns(path: Path) -> Columns:
    header: list[str] = []
    rows: list[list[str]] = []
    lines, titles = [], 0
    for line, cells in read_rows(path, _is_row_or_header):
        if cells == header:
            continue
        if not rows and sum(map(_is_number, cells)) < 4:
            header = cells if sum(map(bool, cells)) >= 5 else header
            titles += 1
        elif not cells[0].startswith("#"):
            rows.append(cells)
            lines.append(line)
    require(rows or header or not titles, f"{path} has no rows of {', '.join(MOT)}.")
    places = _places(path, header)
    named = bool(places)
    if not named:
        first = min((next(n for n, cell in enumerate(row) if cell) for row in rows), default=0)
        width = min((len(row) - (row[-1] == "") for row in rows), default=0)
        names = [*MOT, *map(str, range(7, width - first + 1))]
        places = {name: first + place for place, name in enumerate(names)}
    cells_of = {
        name: [row[place] if place < len(row) else "" for row in rows]
        for name, place in places.items()
    }
    return Columns(path, cells_of, lines, named)


def _is_row_or_header(cells: list[str]) -> bool:
    has_frame = len(cells) >= 5 and any(cell.lower().startswith("frame") for cell in cells)
    return has_frame or sum(map(_is_number, cells)) >= 4


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", cell, re.IGNORECASE))


def _places(path: Path, header: list[str]) -> dict[str, int]:
    """Where each column is. Empty for a header that shows nothing but MOT's own order."""
    names = [
        re.sub(r"^(bb?ox|bb)|(px|pixels|norm)$", "", re.sub(r"[\W_]", "", cell.lower()))
        for cell in header
    ]
    places = {}
    for meaning, spellings in NAMES.items():
        if found := [names.index(each) for each in spellings.split() if each in names]:
            places[meaning] = found[0]
    for bare, edge, centre in (("x", "left", "x centre"), ("y", "top", "y centre")):
        if (place := places.pop(bare, None)) is not None and centre not in places:
            places.setdefault(edge, place)
    if "frame" in places and any(form <= places.keys() for form in FORMS):
        # What stands in the places of MOT's id and flag is those, under any other name.
        if (places["frame"], places.get("left"), places.get("width")) == (0, 2, 4):
            for meaning, place in (("id", 1), ("7", 6)):
                if (
                    place < len(names)
                    and place not in places.values()
                    and "time" not in names[place]
                ):
                    places.setdefault(meaning, place)
        return places
    first = next((n for n, cell in enumerate(header) if cell), 0)
    require(
        all(n - first > 5 or name == MOT[n - first] for name, n in places.items())
        and not any(re.search("cent|ctr|mid", name) for name in names),
        f"{path}: cannot tell the frame and the box from the header {header}. "
        f"Name the columns {', '.join(MOT)}.",
    )
    return {}
