"""The changes that rewrite a gallery: forgetting, pruning, and moving to another model."""

import os
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from resight.base.errors import require
from resight.base.progress import note, progress
from resight.data.samples import digest
from resight.gallery.entries import Filter, entry_id
from resight.gallery.manifest import Manifest
from resight.gallery.store import Store
from resight.inference.embedder import Embedder


def forget(store: Store, selection: Filter) -> int:
    where = selection.sql()
    require(where, "Say who or what to forget: --person, --source or --id.")
    with store.writing() as manifest:
        chosen = store.select(["digest", "track"], where).to_pylist()
        request = digest([where])  # so that repeating a forget, as after a crash, is no mistake
        require(
            chosen or request in manifest.forgotten,
            "No entry matches, so nothing was forgotten. Check the name or the path.",
        )
        if not chosen:
            return 0
        # Copies under other names go too.
        doomed = {(row["digest"], row["track"]) for row in chosen}
        rows = store.select(["id", "digest", "track"]).to_pylist()
        ids = {row["id"] for row in rows if (row["digest"], row["track"]) in doomed}
        blocked = {content for content, _ in doomed}
        for journal in store.folder.glob(".detections-*"):
            if journal.name.split("-")[1] in blocked:
                journal.unlink()
        forgotten = sorted({*manifest.forgotten, *blocked, request})
        _remove(store, replace(manifest, forgotten=forgotten), ids)
    return len(ids)


def prune(store: Store) -> int:
    with store.writing() as manifest:
        rows = store.select(["id", "path"]).to_pylist()
        gone = {path for path in {row["path"] for row in rows} if not os.path.exists(path)}
        ids = {row["id"] for row in rows if row["path"] in gone}
        if ids:
            keys = set(map(entry_id, gone))
            videos = {key: stamp for key, stamp in manifest.videos.items() if key not in keys}
            _remove(store, replace(manifest, videos=videos), ids)
    return len(ids)


def _remove(store: Store, manifest: Manifest, ids: set[str]) -> None:
    unwanted = pa.array(ids, pa.string())
    store.rewrite(
        manifest.without(ids),
        lambda batch: batch.filter(pc.invert(pc.is_in(batch["id"], unwanted))),
    )


def move(store: Store, embedder: Embedder) -> int:
    """Embed every stored crop with another model. Until that is done, the old one stays in use."""
    model = embedder.model
    with store.writing() as manifest, progress("Embedding", store.count()) as advance:
        if manifest.model == model.fingerprint:
            return 0

        def embed_again(batch: pa.RecordBatch) -> pa.RecordBatch:
            pooled = embedder.embed_groups(batch["crops"].to_pylist(), batch["camera"].to_pylist())
            advance(len(batch))
            column = pa.FixedSizeListArray.from_arrays(pooled.ravel(), embedder.dimensions)
            return batch.drop_columns(["vector"]).append_column("vector", column)

        embedder.portable_model().save(store.model_path(model.fingerprint))
        moved = replace(manifest, model=model.fingerprint, calibration=None)
        store.rewrite(moved, embed_again, embedder.dimensions)
        if manifest.calibration:
            note("The threshold belonged to the old model. Run resight calibrate again.")
    return store.count()
