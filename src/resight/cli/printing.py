"""How results are printed."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from resight.base.files import from_here
from resight.base.processes import is_lead
from resight.base.progress import without_controls

if TYPE_CHECKING:
    from resight.gallery.entries import Entry

GAP, INDENT = "  ", "    "
LEAST_ROOM = 30
"""With less room than this for a last column that is too wide, it gets lines of its own."""


def show(value: object, text: str, as_json: bool) -> None:
    if is_lead():
        print(json.dumps(value, indent=2) if as_json else printable(text))


def printable(text: str) -> str:
    """Names of files and people can neither control the terminal nor fail to print in it."""
    encoding = sys.stdout.encoding
    return without_controls(text).encode(encoding, "backslashreplace").decode(encoding)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns that fit the terminal, without those that are empty in every row.

    A column called `path` comes last. Its folders may be cut short, and its files' names never.
    """
    columns = [
        [name, *("" if cell is None else str(cell) for cell in cells)]
        for name, *cells in zip(header, *rows)
        if any(cell is not None for cell in cells)
    ]
    if not columns:
        return ""
    *front, last = columns
    width, is_path = shutil.get_terminal_size().columns, last[0] == "path"
    widths = [max(map(len, column)) for column in front]
    while sum(widths) + len(GAP) * (len(front) - 1) > width and max(widths) > 20:
        widths[widths.index(max(widths))] -= 1
    starts = [
        "".join(_cut(column[row], size).ljust(size) + GAP for column, size in zip(front, widths))
        for row in range(len(last))
    ]
    room = width - len(starts[0])
    if is_path:
        last = list(map(from_here, last))
        last = [
            _short_path(path, room if room >= LEAST_ROOM else width - len(INDENT)) for path in last
        ]
    if max(map(len, last)) <= room:
        return "\n".join((start + end).rstrip() for start, end in zip(starts, last))
    lines = [starts[0].rstrip()]
    for start, end in zip(starts[1:], last[1:]):
        below = [end] if is_path else textwrap.wrap(end, width - len(INDENT))
        lines += [start.rstrip(), *(INDENT + line for line in below)]
    return "\n".join(lines)


def _cut(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[: size - 3]}..."


def _short_path(path: str, room: int) -> str:
    parts = path.split(os.sep)
    while len(path) > room and len(parts) > 1:
        del parts[0]
        path = os.sep.join(["...", *parts])
    return path


def who(entry: "Entry") -> str | None:
    """A name, with a question mark if it is a guess, or else the person's id."""
    return f"{entry.person}?" if entry.guess else entry.person or entry.linked
