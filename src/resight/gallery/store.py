"""A gallery on the disk: a manifest that names one LanceDB table and one model file.

Rows are added in LanceDB's own transactions. Anything that must leave no trace, or that changes
every vector, writes a new table and then switches the manifest to it in one step.
"""

import os
import shutil
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from resight.base import files
from resight.base.errors import ResightError, first_line, require
from resight.base.progress import note
from resight.base.types import Array
from resight.gallery.entries import Row, among, schema
from resight.gallery.manifest import MANIFEST, Manifest, is_gallery, read_manifest, write_manifest
from resight.spec.modelfile import Model

os.environ.setdefault("LANCEDB_LOG", "error")

import lancedb
from lancedb.index import IvfRq

T = TypeVar("T")

EXACT_UP_TO = 30_000
"""Search is exact over this many entries or fewer."""
PROBES, RESCORED = 256, 100
"""An approximate search reads this many partitions, and rescores this many candidates exactly."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._open: tuple[str, Any] = ("", None)
        self._lock = threading.Lock()

    @property
    def exists(self) -> bool:
        return is_gallery(self.folder)

    def require(self) -> None:
        require(self.exists, f"There is no gallery at {self.folder}. Make one with resight index.")

    @property
    def manifest(self) -> Manifest:
        self.require()
        return read_manifest(self.folder)

    def model_path(self, fingerprint: str) -> Path:
        return self.folder / f"model-{fingerprint}.safetensors"

    @property
    def table(self) -> Any:
        with self._lock:
            if (name := self.manifest.table) != self._open[0]:
                self._open = name, self._database().open_table(name)
            return self._open[1]

    @property
    def dimensions(self) -> int:
        return int(self.table.schema.field("vector").type.list_size)

    def _database(self) -> Any:
        return lancedb.connect(self.folder.resolve(), read_consistency_interval=timedelta(0))

    # Reading

    def reading(self, read: Callable[[Any], T]) -> T:
        """Read the table, again if another process replaced it meanwhile."""
        while True:
            name = self.manifest.table
            try:
                return read(self.table)
            except (RuntimeError, ValueError, OSError):
                if self.manifest.table == name:
                    raise

    def count(self, where: str | None = None) -> int:
        return int(self.reading(lambda table: table.count_rows(where)))

    def select(
        self, columns: Sequence[str], where: str | None = None, limit: int | None = None
    ) -> pa.Table:
        def read(table: Any) -> pa.Table:
            return (
                table.search().select(list(columns)).where(where or "true").limit(limit).to_arrow()
            )

        return self.reading(read)

    def nearest(
        self, vector: Array, top: int, columns: Sequence[str], where: str | None, exact: bool
    ) -> list[Row]:
        def read(table: Any) -> list[Row]:
            query = table.search(vector).distance_type("dot").limit(top)
            query = query.select([*columns, "_distance"])
            query = query.where(where) if where else query
            if exact:
                query = query.bypass_vector_index()
            else:
                query = query.nprobes(PROBES)
                query = query.refine_factor(max(2, RESCORED // top))
            rows: list[Row] = query.to_list()
            return rows

        return self.reading(read)

    # Writing: all but `create` need the lock

    def create(self, model: Model, dimensions: int) -> None:
        """Make an empty gallery, unless there is one."""
        own = (".", "model-", "entries-", "__manifest", MANIFEST)
        require(
            self.exists or all(path.name.startswith(own) for path in self.folder.glob("*")),
            f"{self.folder} holds other files. A new gallery needs an empty or new folder.",
        )
        with self._locked():
            if not self.exists:
                require(
                    not any(self.folder.glob("entries-*.lance/data/*")),
                    f"{self.folder} has entries but no {MANIFEST}. Restore it from a backup.",
                )
                model.save(self.model_path(model.fingerprint))
                self.save(Manifest(self._new_table(dimensions, []), model.fingerprint))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with files.sole_writer(self.folder, wait=3600):
                yield
        except RuntimeError as error:  # how LanceDB reports a full disk
            raise ResightError(f"Cannot write to {self.folder}: {first_line(error)}") from None

    @contextmanager
    def writing(self, fingerprint: str | None = None) -> Iterator[Manifest]:
        """Take turns with other writers. `fingerprint` is the model behind any new vectors."""
        self.require()
        with self._locked():
            manifest = self.manifest
            require(
                fingerprint in (None, manifest.model),
                f"{self.folder} moved to another model meanwhile. Run the command again.",
            )
            try:
                yield manifest
            finally:
                self._sweep()

    def save(self, manifest: Manifest) -> None:
        write_manifest(self.folder, manifest)

    def put(self, rows: Sequence[Row]) -> None:
        """Add whole rows, in place of any with the same ids."""
        if rows:
            self._drop_outdated_judgements(rows)
            merge = self.table.merge_insert("id").when_matched_update_all()
            merge.when_not_matched_insert_all().execute(
                pa.Table.from_pylist(rows, self.table.schema)
            )

    def _drop_outdated_judgements(self, rows: Sequence[Row]) -> None:
        """A judgement was of what an entry showed, not of whatever takes its place."""
        manifest = self.manifest
        judged = {entry for each in manifest.judgements for entry in each[:2]}
        if new := {row["id"]: row for row in rows if row["id"] in judged}:
            stored = self.select(["id", "digest", "stamp", "track"], among("id", new)).to_pylist()
            keys = ((old, "digest" if old["track"] is None else "stamp") for old in stored)
            self.save(manifest.without({o["id"] for o, key in keys if o[key] != new[o["id"]][key]}))

    def amend(self, rows: Sequence[Row]) -> None:
        """Change some columns of existing rows."""
        if rows:
            columns = pa.schema([self.table.schema.field(name) for name in rows[0]])
            merge = self.table.merge_insert("id").when_matched_update_all()
            merge.execute(pa.Table.from_pylist(rows, columns))

    def rewrite(
        self,
        manifest: Manifest,
        change: Callable[[pa.RecordBatch], pa.RecordBatch],
        dimensions: int = 0,
    ) -> None:
        """Copy every row through `change`. The old table, with its history, then goes.

        LanceDB's own delete only marks rows, and its compaction leaves files with few marks alone.
        """
        batches = map(change, self.table.search().limit(None).to_batches(2048))
        dimensions = dimensions or self.dimensions
        self.save(replace(manifest, table=self._new_table(dimensions, batches), indexed=0))
        self._sweep()
        self.maintain()

    def maintain(self) -> None:
        """Keep searches fast as the table grows."""
        manifest, table = self.manifest, self.table
        rows = table.count_rows()
        # LanceDB's index packs eight dimensions into a byte, and takes no other size.
        due = rows > max(EXACT_UP_TO, 4 * manifest.indexed) and self.dimensions % 8 == 0
        behind = sum(table.index_stats(i.name).num_unindexed_rows for i in table.list_indices())
        if table.stats()["fragment_stats"]["num_fragments"] > 16 + rows // 100_000 or behind > 4096:
            # Old versions stay for a minute, for searches that are under way.
            table.optimize(cleanup_older_than=timedelta(minutes=1))
        if due:
            note(f"Building the search index over {rows:,} entries.")
            settings = IvfRq(
                "dot", int(rows**0.5) // 2, num_bits=1, max_iterations=15, sample_rate=64
            )
            table.create_index("vector", config=settings, replace=True)
            self.save(replace(manifest, indexed=rows))

    def _new_table(self, dimensions: int, batches: Iterable[pa.RecordBatch]) -> str:
        name = f"entries-{uuid.uuid4().hex[:12]}"
        table = self._database().create_table(name, schema=schema(dimensions))
        waiting: list[pa.RecordBatch] = []
        for batch in batches:
            waiting.append(batch)
            if sum(each.nbytes for each in waiting) > 2**27:
                table.add(pa.Table.from_batches(waiting))
                waiting = []
        if sum(map(len, waiting)):
            table.add(pa.Table.from_batches(waiting))
        return name

    def _sweep(self) -> None:
        """Delete the tables and models that the manifest does not name."""
        manifest = self.manifest
        for path in self.folder.glob("entries-*.lance"):
            if path.stem != manifest.table:
                shutil.rmtree(path)
        for path in self.folder.glob("model-????????????????.safetensors"):
            if path != self.model_path(manifest.model):
                path.unlink()
