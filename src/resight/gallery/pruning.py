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
    missing, gone = set(), set()
    for given in [None] if paths is None else paths:
        condition, values = ("1", []) if given is None else under(given)
        rows = db.rows(f"SELECT path, source, root, device FROM files WHERE {condition}", *values)
        present = {row[0] for row in rows if os.path.exists(row[0])}
        folders = _Folders(set(map(os.path.dirname, present)))
        vouched = os.path.realpath(given) if given and os.path.isdir(given) else None
        for path, source, root, device in (row for row in rows if row[0] not in present):
            missing.add(path)
            is_gone = folders.is_gone(path, vouched or root, device, bool(vouched))
            if is_gone or sources.is_at_hand(db, source, path):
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
    db.revise()
    db.run(
        f"UPDATE sources SET finished = 0, settled = 0 WHERE number IN {LISTED}", listed(homeless)
    )
    sources.drop_empty(db, homeless)
    return len(numbers)


class _Folders:
    """An unplugged drive leaves an empty folder, or none, and on another device."""

    def __init__(self, with_indexed_files: set[str]) -> None:
        self._with_indexed_files = with_indexed_files
        self._is_in_use = cache(self._has_files)

    @staticmethod
    def _has_files(folder: str) -> bool:
        try:
            with os.scandir(folder) as entries:
                return any(entries)
        except OSError:
            return False

    def is_gone(self, path: str, root: str | None, device: str | None, vouched: bool) -> bool:
        """`vouched` says that the user has just named the root, so it may be empty."""
        try:
            os.lstat(path)
            return False  # a link to somewhere that cannot be reached
        except (FileNotFoundError, NotADirectoryError):
            folder = os.path.dirname(path)
        except OSError:
            return False
        if folder in self._with_indexed_files:
            return True
        in_use = self._is_in_use(folder) or (root and root != path and self._is_in_use(root))
        if not in_use and not (vouched and device):
            return False
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        return os.access(folder, os.R_OK | os.X_OK) and device in (
            None,
            str(os.stat(folder).st_dev),
        )
