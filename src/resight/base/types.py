"""Type aliases shared by all layers."""

from os import PathLike
from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]
StrPath = str | PathLike[str]
