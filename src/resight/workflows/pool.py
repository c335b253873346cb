"""The unlabelled pictures that a model adapts to, with whatever is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from resight.base.errors import require
from resight.base.progress import note_skipped, progress
from resight.base.types import Array
from resight.data.checks import unreadable
from resight.data.layouts import read_structured
from resight.data.own import Folders, list_files
from resight.data.public import parse_name
from resight.data.samples import Sample, people_digest
from resight.data.sequences import find_sequences
from resight.gallery.entries import Filter
from resight.gallery.gallery import Gallery
from resight.gallery.manifest import is_gallery
from resight.inference.embedder import Embedder
from resight.spec.model import Model
from resight.workflows.datasets import read_dataset

MOST_PICTURES = 8000


def _no_pairs() -> Array:
    return np.empty((0, 2), int)


@dataclass(frozen=True)
class Pool:
    pictures: Sequence[str | bytes]
    cameras: Sequence[str | None]
    same: Array = field(default_factory=_no_pairs)
    """Pairs of pictures that are one person."""
    apart: Array = field(default_factory=_no_pairs)
    terms: tuple[str, ...] = ()
    vectors: Array | None = None
    """A gallery's stored vectors, in place of pictures."""
    trained_on: tuple[str, ...] = ()
    """A digest of its people, if they are one split of a benchmark that has several."""

    def __len__(self) -> int:
        return len(self.cameras)

    def embedded(self, embedder: Embedder) -> Array:
        known = embedder.model.cameras
        batches = []
        with progress("Embedding", len(self)) as advance:
            cameras = [camera if camera in known else None for camera in self.cameras]
            for vectors in embedder.stream(self.pictures, cameras):
                batches.append(vectors)
                advance(len(vectors))
        return np.concatenate(batches)

    def keeping(self, rows: Sequence[int]) -> "Pool":
        number = np.full(len(self.pictures), -1)
        number[list(rows)] = np.arange(len(rows))
        same, apart = (number[p][(number[p] >= 0).all(axis=1)] for p in (self.same, self.apart))
        pictures, cameras = [self.pictures[r] for r in rows], [self.cameras[r] for r in rows]
        return replace(self, pictures=pictures, cameras=cameras, same=same, apart=apart)


def read_pool(source: Path, folders: Folders, seed: int) -> Pool:
    """A seeded choice of at most MOST_PICTURES from a folder, a data set or a gallery."""
    require(source.exists(), f"{source} does not exist.")
    rng = np.random.default_rng(seed)
    if is_gallery(source):
        return _from_gallery(source, rng)
    is_listed = source.is_file() or find_sequences(source)
    if dataset := read_dataset(source) if is_listed else read_structured(source):
        # A set's own test pictures stay unseen, and its labels unused.
        chosen = dataset.samples if dataset.seeded_split else dataset.train or dataset.samples
        samples = [sample._replace(person=None) for sample in chosen]
    else:
        samples = list(list_files(source, folders))
        named = [parse_name(sample.path) for sample in samples]
        if all(named) and not any(sample.camera for sample in samples):
            samples = [s._replace(camera=n.camera) for s, n in zip(samples, named) if n]
    samples = [samples[row] for row in sorted(rng.permutation(len(samples))[:MOST_PICTURES])]
    paths, cameras = [s.path for s in samples], [s.camera for s in samples]
    pool = Pool(paths, cameras, _same_person(samples), terms=dataset.terms if dataset else ())
    if dataset and dataset.protocols:
        pool = replace(pool, trained_on=(people_digest(dataset.train),))
    skipped = unreadable(samples)
    note_skipped(skipped)
    return pool.keeping([row for row, path in enumerate(paths) if path not in skipped])


def stored_pool(source: Path, plain: Model, seed: int) -> Pool | None:
    """The vectors that this model would give, if the source is a gallery that holds them."""
    if not is_gallery(source):
        return None
    gallery = Gallery(source)
    own = gallery.embedder.model
    if not own.corrected(None).is_same(plain):
        return None
    ids = sorted(entry.id for entry in gallery.entries())
    chosen = np.random.default_rng(seed).permutation(len(ids))[:MOST_PICTURES]
    known = gallery.knowledge(Filter(ids=[ids[row] for row in chosen]))
    cameras = [entry.camera for entry in known.entries]
    vectors = own.correction.undo(known.vectors, cameras) if own.correction else known.vectors
    return Pool([], cameras, known.same, known.apart, vectors=vectors)


def _same_person(samples: Sequence[Sample]) -> Array:
    first: dict[str, int] = {}
    pairs = [(first.setdefault(s.person, row), row) for row, s in enumerate(samples) if s.person]
    return np.array(pairs, int).reshape(-1, 2)


def _from_gallery(source: Path, rng: np.random.Generator) -> Pool:
    """A track's crops are one person, and names, judgements and being seen together all count."""
    gallery = Gallery(source)
    entries = sorted(gallery.entries(), key=lambda entry: entry.id)
    cost = np.array([1 if entry.track is None else 4 for entry in entries])
    order = rng.permutation(len(entries))
    ids = [entries[row].id for row in order[np.cumsum(cost[order]) <= MOST_PICTURES]]
    known, crops = gallery.knowledge(Filter(ids=ids)), gallery.crops(ids)
    own = [crops[entry.id][:4] for entry in known.entries]
    owner = np.repeat(np.arange(len(own)), [len(each) for each in own])
    first = np.searchsorted(owner, np.arange(len(own)))
    tracks = np.stack([first[owner], np.arange(len(owner))], axis=1)
    return Pool(
        [crop for each in own for crop in each],
        [known.entries[row].camera for row in owner],
        np.concatenate([tracks, first[known.same]]),
        first[known.apart],
    )
