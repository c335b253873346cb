"""Embedding stored crops again: with another model, or for another camera."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched

import numpy as np

from resight.base.progress import note, progress
from resight.base.types import Array
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.sources import Source, entries_of
from resight.gallery.store import Session, Store
from resight.inference.embedder import Embedder, agrees_with_copy
from resight.metrics.neighbours import unit
from resight.spec.correction import Correction
from resight.spec.finding import read_model


def pooled(vectors: Array) -> tuple[Array, float | None]:
    """One vector for a track's crops, and the mean cosine between them."""
    total, count = vectors.sum(axis=0), len(vectors)
    steadiness = float(total @ total - count) / (count * (count - 1)) if count > 1 else None
    return unit(total[None])[0], steadiness


def _embed_again(db: Session, embedder: Embedder, numbers: Sequence[int]) -> Array:
    query = f"SELECT number, camera FROM entries WHERE number IN {LISTED}"
    cameras, crops = dict(db.rows(query, listed(numbers))), db.crops(numbers)
    vectors = embedder.embed(
        [crop for number in numbers for crop in crops[number]],
        [cameras[number] for number in numbers for _ in crops[number]],
    )
    groups = np.split(vectors, np.cumsum([len(crops[number]) for number in numbers])[:-1])
    means, steadiness = zip(*map(pooled, groups))
    db.run_each("UPDATE entries SET steadiness = ? WHERE number = ?", zip(steadiness, numbers))
    return np.array(means)


def _corrected_anew(
    db: Session, old: Correction | None, new: Correction | None, stored: Array, numbers: list[int]
) -> Array:
    """A track's vector is a mean of its crops', whose length follows from its steadiness."""
    query = f"""SELECT camera, json_array_length(sizes), coalesce(1 - steadiness, 0) FROM entries
                WHERE number IN {LISTED} ORDER BY number"""
    cameras, crops, wobbles = zip(*db.rows(query, listed(numbers)))
    vectors, wobble, share = stored[numbers], np.array(wobbles, float), 1 - 1 / np.maximum(crops, 1)
    if old:
        wobble *= old.shrinkage(old.undo(vectors, cameras), cameras)
    lengths = np.sqrt(np.clip(1 - share * wobble, 0.01, 1))
    if old:
        vectors = old.undo(vectors, cameras, lengths)
    if new:
        wobble /= new.shrinkage(vectors, cameras)
        vectors = new.apply(lengths[:, None] * vectors, cameras)
    statement = "UPDATE entries SET steadiness = ? WHERE number = ? AND steadiness NOT NULL"
    db.run_each(statement, zip(np.maximum(1 - wobble, 0).tolist(), numbers))
    return vectors


def set_camera(db: Session, embedder: Embedder, source: Source, camera: str | None) -> None:
    if camera in (None, source.camera):
        return
    db.update("sources", source.number, camera=camera)
    db.run("UPDATE entries SET camera = ? WHERE source = ?", camera, source.number)
    numbers = sorted(entries_of(db, [source.number]))
    if embedder.model.cameras and numbers:
        db.vectors.write(np.array(numbers), _embed_again(db, embedder, numbers))


def move(store: Store, embedder: Embedder) -> int:
    """Give every entry another model's vector. Until that is done, the old one stays in use."""
    own = embedder.model
    is_namesake = own.fingerprint == store.setting("model")
    if is_namesake and not agrees_with_copy(own, store.model_path(own.fingerprint)):
        embedder = Embedder(replace(own.trainable("Moving"), known_by_graph=True), embedder.device)
    model = embedder.model.fingerprint
    with store.writing() as db:
        if db.setting("model") == model:
            return 0
        old, stored = read_model(store.model_path(db.setting("model"))), db.vectors.table
        same_network = old.corrected(None).is_same(embedder.model.corrected(None))
        if db.setting("calibration"):
            note("The threshold belonged to the old model. Run resight calibrate again.")
        db.set(model=model, dimensions=embedder.dimensions, coded=False, calibration=None)
        db.set(unswept="entries", linked=(db.setting("linked") or {}) | {"stale": True})
        embedder.portable_model().save(store.model_path(model))
        vectors, numbers = db.vectors, db.column("SELECT number FROM entries ORDER BY number")
        vectors.path.unlink(missing_ok=True)
        if vectors.rows:
            vectors.write(np.array([vectors.rows - 1]), np.zeros((1, vectors.dimensions)))
        with progress("Correcting" if same_network else "Embedding", len(numbers)) as advance:
            for chunk in map(list, batched(numbers, 1024)):
                if same_network:
                    corrections = old.correction, embedder.model.correction
                    found = _corrected_anew(db, *corrections, stored, chunk)
                else:
                    found = _embed_again(db, embedder, chunk)
                vectors.write(np.array(chunk), found)
                advance(len(chunk))
        db.keep_search_fast()
    return len(numbers)
