"""CSV files, as spreadsheets save and read them."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from resight.base.errors import ResightError, require

SEPARATORS = ",;\t| "
TITLE_LINES = 50


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ResightError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from None


def read_rows(path: Path, fits: Callable[[list[str]], bool]) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that is not empty.

    The separator is the one under which most lines at the file's beginning and end `fit`.
    """
    text = read_text(path)
    lines = text.rstrip().splitlines()
    sample = lines[:TITLE_LINES] + lines[TITLE_LINES:][-20:]

    def fitting(separator: str) -> int:
        with suppress(csv.Error):
            rows = csv.reader(sample, delimiter=separator, skipinitialspace=True)
            return sum(fits([cell.strip() for cell in row]) for row in rows)
        return 0

    separator = max(SEPARATORS, key=fitting)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ResightError(f"{path}, line {reader.line_num}: {error}.") from None


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and cells of each row below the header that has the required columns."""

    def is_header(row: list[str]) -> bool:
        return set(required) <= {cell.lower() for cell in row}

    rows = read_rows(path, is_header)
    header = next(([cell.lower() for cell in row] for _, row in rows if is_header(row)), [])
    require(header, f"{path} needs a header row with the columns {' and '.join(required)}.")
    names = [name for name in header if name]
    require(len(set(names)) == len(names), f"{path} names a column twice: {names}.")
    for line, row in rows:
        require(
            not any(row[len(header) :]),
            f"{path}, line {line}: more cells than the header has. "
            "Put quotes around a value that contains the separator.",
        )
        if [cell.lower() for cell in row] != header:
            yield line, dict(zip(header, row))


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV text in which no cell can run as a spreadsheet formula."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    stream = io.StringIO()
    csv.writer(stream).writerows([header, *(map(inert, row) for row in rows)])
    return stream.getvalue()
