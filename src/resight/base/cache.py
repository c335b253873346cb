"""The user's cache folder, which is safe to delete and does not grow for ever."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

DAY = 86_400
LONGEST_UNUSED, MOST_BYTES = 30 * DAY, 2_000_000_000


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("RESIGHT_CACHE") or user_cache_path("resight"))


def cache_path(kind: str, name: str) -> Path:
    """The place for a file or folder that can be made again. If it is empty, room is made."""
    path = cache_folder() / "made" / kind / name
    try:
        os.utime(path)
    except FileNotFoundError:
        _evict(path.parents[1])
    except OSError:  # a cache that is read-only still serves
        pass
    return path


def _evict(folder: Path) -> None:
    """What was used in the last day may be in use still, and stays whatever its size."""
    with suppress(OSError):  # another process may be doing the same
        total = 0
        for path in sorted(folder.glob("*/*"), key=os.path.getmtime, reverse=True):
            unused = time.time() - path.stat().st_mtime
            total += sum(each.stat().st_size for each in (path, *path.rglob("*")))
            if unused > LONGEST_UNUSED or (unused > DAY and total > MOST_BYTES):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
