"""The MATLAB files in which some benchmarks give their splits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from resight.base.errors import ResightError, first_line


@contextmanager
def variable(path: Path, name: str) -> Iterator[Any]:
    """A variable of the file. A fault in reading it, or in taking it apart, names the file."""
    import zlib

    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    faults = MatReadError, NotImplementedError, zlib.error, OSError
    try:
        yield loadmat(str(path), variable_names=[name])[name]
    except (*faults, LookupError, TypeError, ValueError) as error:
        raise ResightError(
            f"Cannot read {name} from {path} ({first_line(error)}). Get the makers' file again."
        ) from None
