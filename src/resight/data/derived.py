"""Folders of pictures that are made once from other files, and kept in the cache."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from resight.base.cache import cache_path
from resight.base.files import sole_writer
from resight.base.progress import note
from resight.data.samples import digest


def derived_folder(
    kind: str, name: str, sources: Iterable[Path], write: Callable[[Path], None], doing: str
) -> Path:
    """The folder that `write` fills. It is made again when one of the sources changes."""
    key = digest((path.resolve(), path.stat().st_mtime_ns) for path in sources)
    target = cache_path(kind, key) / name
    with sole_writer(target.parent, wait=-1):
        if not target.is_dir():
            note(f"{doing} into {target}")
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                Path(scratch, name).mkdir()
                write(Path(scratch, name))
                shutil.move(Path(scratch, name), target)
    return target
