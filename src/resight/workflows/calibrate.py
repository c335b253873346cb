"""Fitting the same/different threshold to a site."""

import os
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from resight.base.errors import require
from resight.base.progress import note, note_skipped
from resight.base.types import Array, StrPath
from resight.data.own import Folders
from resight.data.provenance import unseen
from resight.data.samples import Dataset, Sample, digest, knows_cameras, people_digest
from resight.gallery.gallery import Gallery
from resight.inference.embedder import Embedder, load
from resight.metrics.neighbours import pair_similarity
from resight.metrics.thresholds import (
    MOST_PICTURES,
    Calibration,
    calibrate_labelled,
    calibrate_pairs,
)
from resight.spec.finding import ModelSource, own_file, read_model
from resight.spec.model import Model
from resight.spec.named import BUILT_IN, recognised
from resight.workflows.datasets import read_dataset


def calibrate(
    data: StrPath | Dataset | None = None,
    *,
    model: ModelSource = None,
    gallery: Gallery | StrPath | None = None,
    out: StrPath | None = None,
    rate: float = 0.01,
    folders: Folders = "person",
    device: str | None = None,
) -> Calibration:
    """Fit the threshold between the same person and a different one.

    Args:
        data: Labelled pictures. Without them it learns from the gallery's names, judgements and
            tracks in view together.
        model: A name, a file, a run folder or an embedder. The default is the built-in model.
        gallery: The gallery to store the threshold in.
        out: Write a calibrated copy of the model here. With neither, the model's own file is
            changed.
        rate: The share of pairs of different people that may pass as the same.
        folders: What subfolders stand for, "person" or "camera".
        device: cpu, cuda, cuda:N or mps. The default is the best here.

    Example:
        >>> calibrate(gallery="site", rate=0.1).rate
        0.1
    """
    require(
        data is not None or gallery is not None, "Give labelled pictures (--data), or a --gallery."
    )
    require(0 < rate <= 0.5, f"The rate is a fraction from 0 to 0.5, such as 0.01, not {rate}.")
    if gallery is not None:
        gallery = gallery if isinstance(gallery, Gallery) else Gallery(gallery, model, device)
        gallery.store.require()
    elif out is None and not isinstance(model, Model):
        out = own = own_file(model) if model else None
        require(
            own and own.parent != BUILT_IN and not recognised(own),
            "This model's file is shared. Store the threshold with --out MODEL or --gallery DIR.",
        )
    embedder = load(model, device) if gallery is None else gallery.embedder
    require(
        out is None
        or not os.path.exists(out)
        or (read_model(out).is_same(embedder.model) and not recognised(Path(out))),
        f"{out} is another model, so it is left alone. Give another name.",
    )
    if data is not None:
        calibration = _from_pictures(embedder, read_dataset(data, folders), rate)
    else:
        assert isinstance(gallery, Gallery)
        calibration = _from_gallery(gallery, rate)
    if isinstance(gallery, Gallery):
        gallery.set_calibration(calibration, embedder.model.fingerprint)
    if out is not None:
        replace(embedder.model, calibration=asdict(calibration)).save(out)
    return calibration


def _from_pictures(embedder: Embedder, dataset: Dataset, rate: float) -> Calibration:
    dataset = unseen(dataset, embedder.model.trained_on, embedder.model.terms)
    samples = dataset.samples
    learnt = people_digest(dataset.train) in embedder.model.trained_on
    if dataset.train and (learnt or (dataset.query and not dataset.seeded_split)):
        note("Calibrating on the test people only: a model knows its training people too well.")
        samples = dataset.query + dataset.gallery
    samples = list(dict.fromkeys(s for s in samples if s.person != dataset.strangers))
    samples = [samples[row] for row in _at_most(samples)]
    skipped = dict(dataset.skipped)
    vectors = embedder.embed_samples(samples, skipped)
    note_skipped(skipped)
    return _labelled(vectors, [sample for sample in samples if sample.path not in skipped], rate)


def _at_most(samples: list[Sample]) -> list[int]:
    """A seeded choice of rows, to bound the number of pairs."""
    rows = sorted(range(len(samples)), key=lambda row: digest([row]))
    return sorted(rows[:MOST_PICTURES])


def _labelled(vectors: Array, samples: list[Sample], rate: float) -> Calibration:
    cameras = np.array([s.camera for s in samples]) if knows_cameras(samples, least=2) else None
    return calibrate_labelled(vectors, np.array([s.person for s in samples]), cameras, rate)


def _from_gallery(gallery: Gallery, rate: float) -> Calibration:
    known = gallery.knowledge()
    rows = [row for row, name in enumerate(known.names) if name]
    named = [Sample(e.path, e.person, e.camera) for e in (known.entries[row] for row in rows)]
    people = len({sample.person for sample in named})
    # Rejected matches were picked for their high scores, so they only make the threshold safer.
    if people * (people - 1) / 2 > len(known.apart):
        note(f"Calibrating on the {people} named people.")
        chosen = _at_most(named)
        return _labelled(known.vectors[rows][chosen], [named[row] for row in chosen], rate)
    note(f"Calibrating on {len(known.apart)} pairs of tracks in view together or rejected matches.")
    apart, same = (pair_similarity(known.vectors, *p.T) for p in (known.apart, known.same))
    return calibrate_pairs(apart, same, rate)
