"""A gallery on the disk: a catalogue, the vectors and crops that it points to, and a model.

The catalogue alone says what exists, so one of its transactions makes any change whole. Vectors
and crops are written before it commits, and erased after.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from resight.base import files
from resight.base.errors import ResightError, first_line, require
from resight.base.types import Array
from resight.gallery import packs, uploads, vectors
from resight.gallery.catalogue import FILE, LISTED, Catalogue, listed
from resight.gallery.manifest import MANIFEST, is_gallery, write_manifest
from resight.gallery.vectors import Vectors
from resight.spec.model import Model
from resight.video.tracks import Trail

DATA = "store"
_SUCCEED_IF_ABSENT = """
import json, mmap, sys
with open(sys.argv[1], "rb") as file:
    pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
sys.exit(any(pages.find(name.encode()) >= 0 for name in json.load(sys.stdin)))
"""


class StoreError(ResightError):
    """The gallery itself cannot be read or written, so no other input would fare better."""


class StillRead(StoreError):
    """A reader keeps what was removed from being erased."""


@dataclass
class NewEntry:
    cells: dict[str, Any]
    """Columns of the table `entries`. All that are added together name the same ones."""
    vector: Array
    crops: Sequence[bytes] = ()
    trail: Trail | None = field(default=None, repr=False)


class Session(Catalogue):
    """One transaction."""

    def __init__(self, folder: Path, open_vectors: Callable[..., Vectors] = Vectors) -> None:
        super().__init__(folder)
        self._open_vectors = open_vectors
        self.erased_names: set[str] = set()

    @property
    def vectors(self) -> Vectors:
        layout = map(self.setting, ("model", "dimensions", "rows", "coded"))
        return self._open_vectors(self.folder, *layout)

    def add_entries(self, new: Sequence[NewEntry]) -> list[int]:
        if not new:
            return []
        # A row that was freed in this transaction is still in use, should it never commit.
        query = "SELECT number FROM free_rows ORDER BY number LIMIT ?"
        numbers = [] if self.setting("unswept") else self.column(query, len(new))
        self.run("DELETE FROM free_rows WHERE number <= ?", max(numbers, default=-1))
        rows = self.setting("rows")
        numbers += range(rows, rows + len(new) - len(numbers))
        self.vectors.write(np.array(numbers), np.array([entry.vector for entry in new]))
        self.set(rows=max(rows, numbers[-1] + 1))
        addresses = packs.write_crops(self, [entry.crops for entry in new])
        names, now = ["number", "added", "pack", "place", "sizes", *new[0].cells], time.time()
        self.run_each(
            f"INSERT INTO entries ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})",
            (
                (number, now, *address, *entry.cells.values())
                for number, address, entry in zip(numbers, addresses, new)
            ),
        )
        self.run_each(
            "INSERT INTO trails VALUES (?, ?, ?, ?)",
            ((number, *to_blobs(e.trail)) for number, e in zip(numbers, new) if e.trail),
        )
        self.keep_search_fast()
        return numbers

    def keep_search_fast(self) -> None:
        if self.setting("rows") > vectors.EXACT_UP_TO and not self.setting("coded"):
            self.vectors.add_codes()
            self.set(coded=True)

    def crops(self, numbers: Sequence[int]) -> dict[int, list[bytes]]:
        return packs.read_crops(self, numbers)

    def trail(self, number: int) -> Trail:
        query = "SELECT frames, seconds, boxes FROM trails WHERE entry = ?"
        return from_blobs(*self.rows(query, number)[0])

    def filled_trails(self, numbers: Sequence[int]) -> dict[str, Trail]:
        """By id, with a box in every frame in which the person is in view."""
        query = f"""SELECT e.number, id, start, end, spans FROM entries e JOIN sources s
                    ON s.number = source
                    WHERE e.number IN {LISTED} AND track NOT NULL AND NOT outdated"""
        return {
            id: self.trail(number).filled(spans_of(*times))
            for number, id, *times in self.rows(query, listed(numbers))
        }

    def revise(self) -> None:
        """Count a change to who is who, after which what a page shows may be wrong."""
        self.set(revision=(self.setting("revision") or 0) + 1)


def spans_of(start: float, end: float, spans: str | None) -> Array:
    """The first and last second of each stretch in view, from a track's columns."""
    return np.array(json.loads(spans) if spans else [[start, end]])


def to_blobs(trail: Trail) -> list[bytes]:
    arrays = zip((trail.frames, trail.seconds, trail.boxes), ("<i4", "<f8", "<f4"))
    return [np.asarray(array, kind).tobytes() for array, kind in arrays]


def from_blobs(frames: bytes, seconds: bytes, boxes: bytes) -> Trail:
    edges = np.frombuffer(boxes, "<f4").reshape(-1, 4)
    return Trail(np.frombuffer(frames, "<i4"), np.frombuffer(seconds, "<f8"), edges)


class Store:
    """`upkeep` runs at the end of every change."""

    def __init__(
        self,
        folder: Path,
        upkeep: Callable[[Session], object] = lambda db: None,
        read_only: bool = False,
    ) -> None:
        self.folder, self._upkeep, self._read_only = folder, upkeep, read_only
        self._open_vectors = lru_cache(maxsize=1)(Vectors)

    @property
    def exists(self) -> bool:
        return is_gallery(self.folder)

    @property
    def is_writable(self) -> bool:
        return not self._read_only and (not self.folder.exists() or os.access(self.folder, os.W_OK))

    def require(self) -> None:
        require(self.exists, f"There is no gallery at {self.folder}. Make one with resight index.")

    def model_path(self, fingerprint: str) -> Path:
        return self.folder / f"model-{fingerprint}.safetensors"

    def setting(self, key: str) -> Any:
        with self.reading() as db:
            return db.setting(key)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """One state of the gallery, whatever writers do meanwhile."""
        self.require()
        with (
            self._explained("read"),
            closing(Session(self.folder / DATA, self._open_vectors)) as db,
        ):
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self, fingerprint: str | None = None, wait: float = 3600) -> Iterator[Session]:
        """Take turns with other writers. `fingerprint` is the model behind any new vectors.

        A writer that would `wait` under a minute waits no longer for readers either, and leaves
        what it cannot erase to the next.
        """
        self.require()
        with self.locked(wait), closing(Session(self.folder / DATA)) as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA secure_delete = ON")
            db.execute("PRAGMA cache_size = -200000")
            excused = suppress(StillRead) if wait < 60 else nullcontext()
            with excused:
                self._sweep(db, wait)
            if fingerprint not in (None, db.setting("model")):
                raise StoreError(f"{self.folder} moved to another model. Run the command again.")
            db.execute("BEGIN IMMEDIATE")
            yield db
            self._upkeep(db)
            db.set(generation=db.setting("generation") + 1)
            db.execute("COMMIT")
            with excused:
                self._sweep(db, wait)

    def create(self, model: Model, dimensions: int) -> None:
        """Make an empty gallery, unless there is one."""
        own = (".", "model-", "entries-", "__manifest", DATA, MANIFEST)
        require(
            self.exists or all(path.name.startswith(own) for path in self.folder.glob("*")),
            f"{self.folder} holds other files. A new gallery needs an empty or new folder.",
        )
        with self.locked():
            if not self.exists:
                inside = [path.name for path in self.folder.glob(f"{DATA}/*")]
                require(
                    all(name.startswith(FILE) for name in inside)
                    and not any(self.folder.glob("entries-*.lance/data/*")),
                    f"{self.folder} has entries but no {MANIFEST}. Restore it from a backup.",
                )
                model.save(self.model_path(model.fingerprint))
                start_afresh(self.folder / DATA, model.fingerprint, dimensions).close()
                write_manifest(self.folder)

    @contextmanager
    def locked(self, wait: float = 3600) -> Iterator[None]:
        if not self.is_writable:
            raise StoreError("The gallery is read-only, so it can only be searched.")
        with self._explained("write to"), files.sole_writer(self.folder, wait):
            yield

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise ResightError(f"{error.object!a} is not UTF-8 text.") from None
        except (sqlite3.DatabaseError, OSError) as error:
            if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
                raise
            raise StoreError(f"Cannot {verb} {self.folder}: {first_line(error)}.") from None

    def _sweep(self, db: Session, wait: float) -> None:
        """Take from the disk what the catalogue no longer has. After a kill, it is done again."""
        if not db.setting("unswept"):
            return
        self._empty_log(db, wait)  # which waits for the readers that may still want the old bytes
        model = db.setting("model")
        db.vectors.wipe(db.numbers("SELECT number FROM free_rows ORDER BY number"))
        stale = [
            *self.folder.glob("model-????????????????.safetensors"),
            *db.folder.glob("vectors-*"),
        ]
        for path in stale:
            if not path.stem.endswith(model):
                path.unlink()
        remove_format_1(self.folder)
        uploads.remove_forgotten(db, self.folder)
        db.execute("BEGIN IMMEDIATE")
        packs.wipe_crops(db)
        db.execute("COMMIT")
        # SQLite zeroes a deleted row, but not the copies that splitting a page left earlier.
        if db.setting("unswept") == "names" and _may_hold(db, db.erased_names):
            db.execute("VACUUM")
        db.set(unswept=None)
        self._empty_log(db, wait)

    def _empty_log(self, db: Session, wait: float) -> None:
        db.execute(f"PRAGMA busy_timeout = {round(1000 * min(wait, 60))}")
        is_busy = db.value("PRAGMA wal_checkpoint(TRUNCATE)")
        db.execute("PRAGMA busy_timeout = 60000")
        if is_busy:
            raise StillRead(
                f"Another process has been reading {self.folder} for a minute, so what was removed "
                "is still on the disk. The next change to the gallery erases it."
            )


def _may_hold(db: Session, names: Collection[str]) -> bool:
    """With no names, the writer that knew them was killed."""
    if not 0 < len(names) <= 50:
        return True
    # Closing the file in this process would drop SQLite's locks on it, and `serialize` needs
    # SQLite 3.36 and a file under 2 GB.
    command = [sys.executable, "-I", "-S", "-c", _SUCCEED_IF_ABSENT, str(db.folder / FILE)]
    return subprocess.run(command, input=listed(names), text=True).returncode != 0


def start_afresh(folder: Path, model: str, dimensions: int) -> Session:
    """An empty catalogue, in place of whatever an interrupted attempt left."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    Catalogue.create(folder)
    db = Session(folder)
    db.set(model=model, dimensions=dimensions, rows=0, coded=False, generation=0)
    return db


def remove_format_1(folder: Path) -> None:
    for path in (*folder.glob("entries-*.lance"), *folder.glob("__manifest")):
        shutil.rmtree(path)
    for path in folder.glob(".detections-*"):
        path.unlink()
