"""Removing the entries whose files are known to be gone."""

import os
from collections.abc import Sequence
from functools import cache

from resight.base.progress import note
from resight.base.types import StrPath
from resight.gallery import identity, sources
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.entries import under
from resight.gallery.store import Session


def prune(db: Session, paths: Sequence[StrPath] | None) -> int:
    folders, missing, gone = _Folders(), set(), set()
    for given in [None] if paths is None else paths:
        condition, values = ("1", []) if given is None else under(given)
        query = f"SELECT path, source, root, device FROM files WHERE {condition}"
        for path, source, root, device in db.rows(query, *values):
            if not os.path.exists(path):
                missing.add(path)
                root = os.path.realpath(given) if given and os.path.isdir(given) else root
                if folders.is_gone(path, root, device) or sources.is_at_hand(db, source, path):
                    gone.add((path, source))
    if doubtful := len(missing) - len(gone):
        note(
            f"{doubtful} missing file(s) are kept, since their drive may be unplugged or their "
            "folder unreadable. To remove them anyway, forget their folder."
        )
    db.run(f"DELETE FROM files WHERE path IN {LISTED}", listed(path for path, _ in gone))
    homeless = [n for n in {source for _, source in gone} if not sources.show_another_file(db, n)]
    numbers = sources.entries_of(db, homeless)
    identity.remove_entries(db, numbers)
    db.run(
        f"UPDATE sources SET finished = 0, settled = 0 WHERE number IN {LISTED}", listed(homeless)
    )
    sources.drop_empty(db, homeless)
    return len(numbers)


class _Folders:
    """An unplugged drive leaves an empty folder, or none, and on another device."""

    def __init__(self) -> None:
        self._is_in_use = cache(self._has_files)

    @staticmethod
    def _has_files(folder: str) -> bool:
        try:
            with os.scandir(folder) as entries:
                return any(entries)
        except OSError:
            return False

    def is_gone(self, path: str, root: str | None, device: str | None) -> bool:
        try:
            os.lstat(path)
            return False  # a link to somewhere that cannot be reached
        except (FileNotFoundError, NotADirectoryError):
            folder = os.path.dirname(path)
        except OSError:
            return False
        if self._is_in_use(folder):
            return True
        if root in (None, path) or not self._is_in_use(root):
            return False
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        return os.access(folder, os.R_OK | os.X_OK) and device in (
            None,
            str(os.stat(folder).st_dev),
        )
