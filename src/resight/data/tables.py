"""CSV files, as spreadsheets save and read them."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from resight.base.errors import ResightError, require

SEPARATORS = ",;\t|"


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ResightError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from None


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and cells of each row below the header that has the required columns."""
    text = read_text(path)
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ([cell.strip() for cell in row] for row in reader)
        try:
            for _, row in zip(range(50), rows):
                header = [cell.lower() for cell in row]
                if set(required) <= set(header):
                    break
            else:
                continue
            names = [name for name in header if name]
            require(len(set(names)) == len(names), f"{path} names a column twice: {names}.")
            for row in rows:
                require(
                    not any(row[len(header) :]),
                    f"{path}, line {reader.line_num}: more cells than the header has. "
                    f"Put quotes around a value that contains {separator!r}.",
                )
                if any(row) and [cell.lower() for cell in row] != header:
                    yield reader.line_num, dict(zip(header, row))
        except csv.Error as error:
            raise ResightError(f"{path}, line {reader.line_num}: {error}.") from None
        return
    raise ResightError(f"{path} needs a header row with the columns {' and '.join(required)}.")


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV text in which no cell can run as a spreadsheet formula."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    stream = io.StringIO()
    csv.writer(stream).writerows([header, *(map(inert, row) for row in rows)])
    return stream.getvalue()
