"""Fitting a model to new cameras without labels."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from resight.base import processes
from resight.base.errors import ResightError, option, require
from resight.base.progress import note
from resight.base.types import Array, StrPath
from resight.data.own import Folders
from resight.data.provenance import unseen
from resight.data.samples import Dataset
from resight.gallery.gallery import Gallery
from resight.gallery.manifest import is_gallery
from resight.inference.embedder import load
from resight.inference.running import networks
from resight.inference.tracing import portable
from resight.metrics.fitting import fit_correction
from resight.metrics.ranking import Scores
from resight.spec.finding import ModelSource, read_model
from resight.spec.model import Joined, Model, Trained
from resight.spec.modelfile import read_file
from resight.workflows.datasets import read_dataset
from resight.workflows.evaluate import evaluate
from resight.workflows.pool import Pool, read_pool, stored_pool

LEAST_STORED, LEAST_QUICK, LEAST_FULL = 16, 64, 200


@dataclass(frozen=True)
class Adapted:
    model: Model
    before: Scores | None
    after: Scores | None


def adapt(
    pictures: StrPath | None = None,
    out: StrPath | None = None,
    model: ModelSource = None,
    *,
    gallery: StrPath | None = None,
    backbone: str | None = None,
    quick: bool = False,
    rounds: int | None = None,
    data: StrPath | Dataset | None = None,
    folders: Folders = "camera",
    seed: int = 0,
    device: str | None = None,
) -> Adapted:
    """Fit a model to a site's cameras.

    Args:
        pictures: A folder a camera, one flat folder, a data set or a gallery.
        out: The model file to write. Without it, a gallery moves to the adapted model.
        model: The model to start from. The default is the gallery's, or the built-in one.
        gallery: A gallery to move to the adapted model. Without `pictures`, it gives those too.
        backbone: A timm model to start from, in place of `model`.
        quick: Only correct the vectors, with no training and no PyTorch.
        rounds: Rounds of clustering and training.
        data: Labelled pictures from the same cameras, for scores before and after.
        folders: What subfolders stand for, "person" or "camera".
        device: cpu, cuda, cuda:N or mps. The default is the best here.
        seed: For the random choices of training.

    Example:
        >>> adapt("crops", "site.safetensors", quick=True)  # doctest: +SKIP
    """
    if (given := pictures or gallery) is None:
        raise ResightError(f"Give the pictures to adapt to, or a {option('gallery')}.")
    source = Path(given)
    gallery = gallery or (source if out is None and is_gallery(source) else None)
    require(out or gallery, f"Give the model file to write: {option('out')}.")
    require(processes.count() == 1, "adapt runs as one process. Start it without torchrun.")
    require(rounds is None or rounds >= 1, "--rounds is 1 or more. For no training, use --quick.")
    require(not (backbone and model), "Give either --model or --backbone, not both.")
    if gallery:
        Gallery(gallery).store.require()
    start = _starting_model(source, gallery, model, backbone)
    if out is not None:
        require(not Path(out).is_dir(), f"--out is the model file to write, and {out} is a folder.")
        origins = [each.origin for each in networks(start) if os.path.isfile(each.origin)]
        if Path(out).exists():
            read_file(Path(out))  # refuses a file of another kind
            require(
                not any(os.path.samefile(out, each) for each in origins),
                f"{out} is the model to start from. Write the adapted one to another file.",
            )
    if not quick and not any(isinstance(each, Trained) for each in networks(start)):
        note(f"resight cannot train {start.description}, so it adapts the vectors alone.")
        quick = True
    test = None if data is None else read_dataset(data)

    plain = start.corrected(None)
    pool = (quick and stored_pool(source, plain, seed)) or read_pool(source, folders, seed)
    least = LEAST_STORED if pool.vectors is not None else LEAST_QUICK if quick else LEAST_FULL
    require(
        len(pool) >= least,
        f"There are {len(pool)} readable pictures or tracks. Adaptation needs {LEAST_FULL}, "
        f"or {LEAST_QUICK} with --quick ({LEAST_STORED} in a gallery).",
    )
    note(f"Adapting to {len(pool)} pictures from {len(set(pool.cameras))} camera(s).")
    if not quick:
        plain = _self_trained(plain, pool, rounds, seed, device)
    vectors = pool.embedded(load(plain, device)) if pool.vectors is None else pool.vectors
    earlier = start.correction if quick else None
    whitens = not quick or (earlier is not None and earlier.whitening is not None)
    correction, account = fit_correction(vectors, pool.cameras, pool.same, pool.apart, whitens)
    if earlier and (correction is None or (whitens and correction.whitening is None)):
        correction, account = (
            earlier,
            "These say less than the model's own correction, which stays.",
        )
    note(account)
    terms = tuple(dict.fromkeys(start.terms + pool.terms))
    seen = tuple(dict.fromkeys(start.trained_on + pool.trained_on))
    adapted = portable(replace(plain.corrected(correction), terms=terms, trained_on=seen))
    if out is not None:
        adapted.save(out)
    if gallery:
        Gallery(gallery, device=device).move(adapted)
    test = test and unseen(test, seen, terms)  # both scores are on the same people
    return Adapted(adapted, _scores(start, test, device), _scores(adapted, test, device))


def _starting_model(
    source: Path, gallery: StrPath | None, model: ModelSource, backbone: str | None
) -> Model:
    if backbone:
        from resight.workflows.self_training import pretrained

        return pretrained(backbone)
    if model is None and (home := source if is_gallery(source) else gallery):
        return Gallery(home).embedder.model
    return read_model(model)


def _self_trained(
    model: Model,
    pool: Pool,
    rounds: int | None,
    seed: int,
    device: str | None,
    advice: Array | None = None,
) -> Model:
    """In a joined model, each network that can be trained is, and the others help it guess."""
    from resight.workflows.self_training import Site

    if isinstance(model, Trained):
        return Site(model, pool, seed, device).self_trained(rounds, advice)
    if not isinstance(model, Joined):
        return model
    members = list(model.members)
    for own, member in enumerate(model.members):
        if any(isinstance(each, Trained) for each in networks(member)):
            others = [
                model.lengths[n] / model.lengths[own] * pool.embedded(load(other, device))
                for n, other in enumerate(members)
                if n != own
            ]
            members[own] = _self_trained(member, pool, rounds, seed, device, np.hstack(others))
    return replace(model, members=tuple(members))


def _scores(model: Model, test: Dataset | None, device: str | None) -> Scores | None:
    return evaluate(model, test, everyone=test.seeded_split, device=device) if test else None
