"""Videos that were uploaded. Each is `uploads/DIGEST/NAME` in the gallery's folder.

They are the gallery's own copies, so they go when everyone in them is forgotten.
"""

import shutil
from pathlib import Path

from resight.base.types import StrPath
from resight.gallery.catalogue import Catalogue

FOLDER = "uploads"


def uploaded(gallery: Path, content: str = "[0-9a-f]*") -> list[Path]:
    """All of them, or those with this digest."""
    return sorted((gallery / FOLDER).glob(f"{content}/*"))


def content_of(path: StrPath) -> str | None:
    """An upload's digest, by which it is known when its gallery has moved."""
    folder = Path(path).parent
    return folder.name if folder.parent.name == FOLDER else None


def remove_forgotten(db: Catalogue, gallery: Path) -> None:
    emptied = """SELECT 1 FROM contents c JOIN sources s ON s.number = c.source WHERE content = ?1
                 AND finished AND EXISTS (SELECT 1 FROM erasures WHERE source = s.number)
                 AND NOT EXISTS (SELECT 1 FROM entries WHERE source = s.number)
                 UNION SELECT 1 FROM blocked WHERE content = ?1"""
    for folder in {path.parent for path in uploaded(gallery)}:
        if db.value(emptied, folder.name):
            shutil.rmtree(folder)
