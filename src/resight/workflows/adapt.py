"""Fitting a model to new cameras without labels."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from resight.base import processes
from resight.base.errors import require
from resight.base.progress import note, note_skipped, progress
from resight.base.types import Array, StrPath
from resight.data.layouts import read_dataset
from resight.data.own import Folders
from resight.data.samples import Dataset
from resight.gallery.manifest import is_gallery
from resight.inference.building import with_int8
from resight.inference.embedder import load
from resight.metrics.pseudolabels import pseudo_labels, whitening
from resight.metrics.ranking import Scores
from resight.models.backbone import freeze
from resight.models.devices import pick_device
from resight.models.network import Network, load_network
from resight.spec.modelfile import Model, ModelSource, read_model
from resight.spec.settings import ModelSpec
from resight.training.loop import fit
from resight.training.presets import ADAPT
from resight.training.proxies import Proxies, camera_batches
from resight.training.statistics import BATCH, camera_statistics
from resight.training.store import PictureStore
from resight.workflows.evaluate import evaluate
from resight.workflows.pool import Pool, read_pool

LEAST_QUICK, LEAST_FULL = 64, 200
MEASURED, MEASURED_IN_A_ROUND = 384, 128
"""Pictures of each camera that its statistics come from."""


@dataclass(frozen=True)
class Adapted:
    model: Model
    before: Scores | None
    after: Scores | None


def adapt(
    pictures: StrPath,
    out: StrPath,
    model: ModelSource = None,
    *,
    backbone: str | None = None,
    quick: bool = False,
    rounds: int | None = None,
    data: StrPath | Dataset | None = None,
    folders: Folders = "camera",
    seed: int = 0,
    device: str | None = None,
) -> Adapted:
    """Adapt to a folder a camera, one flat folder, a data set or a gallery, and write `out`.

    `quick` only estimates each camera's statistics. `data` is labelled pictures from the same
    cameras, for scores before and after. `backbone` starts from a timm model in place of `model`.
    """
    source, rounds = Path(pictures), int(ADAPT.epochs) if rounds is None else rounds
    require(processes.count() == 1, "adapt runs as one process. Start it without torchrun.")
    require(rounds >= 1, "--rounds is 1 or more. For no training, use --quick.")
    require(not Path(out).is_dir(), f"--out is the model file to write, and {out} is a folder.")
    require(not (backbone and model), "Give either --model or --backbone, not both.")
    pool = read_pool(source, folders, seed)
    _require_enough(pool, quick)
    start = _starting_model(source, model, backbone)
    require(
        not Path(out).exists() or read_model(out).fingerprint != start.fingerprint,
        f"{out} is the model to start from. Write the adapted one to another file.",
    )
    test = None if data is None else read_dataset(data)
    before = _scores(start, test, device)

    store = PictureStore(pool.pictures, start.spec.input.size, pick_device(device))
    note_skipped(store.skipped)
    pool = pool.keeping([n for n, each in enumerate(pool.pictures) if each not in store.skipped])
    _require_enough(pool, quick)
    site = _Site(start, pool, store, seed)
    adapted = site.measured(MEASURED, cautious=True) if quick else site.self_trained(rounds)
    adapted.save(out)
    return Adapted(adapted, before, _scores(adapted, test, device))


def _require_enough(pool: Pool, quick: bool) -> None:
    require(
        len(pool.pictures) >= (LEAST_QUICK if quick else LEAST_FULL),
        f"There are {len(pool.pictures)} readable pictures. Adaptation needs {LEAST_FULL}, "
        f"or {LEAST_QUICK} with --quick.",
    )


def _starting_model(source: Path, model: ModelSource, backbone: str | None) -> Model:
    if backbone:
        return Model(ModelSpec(backbone), Network(ModelSpec(backbone), "imagenet").weights())
    if model is None and is_gallery(source):
        from resight.gallery.gallery import Gallery

        return Gallery(source).embedder.model
    return read_model(model)


def _scores(model: Model, test: Dataset | None, device: str | None) -> Scores | None:
    return evaluate(model, test, everyone=test.seeded_split, device=device) if test else None


class _Site:
    """A network, and the pictures that it is being fitted to."""

    def __init__(self, start: Model, pool: Pool, store: PictureStore, seed: int) -> None:
        if start.spec.projection:  # an earlier adaptation's, which would not suit the new weights
            start = replace(start, spec=replace(start.spec, projection=False), graph=None)
        terms = tuple(dict.fromkeys(start.terms + pool.terms))
        self.start = replace(start, terms=terms, classifier=None, calibration=None, cameras={})
        self.network = load_network(start)
        self.pool, self.store, self.seed = pool, store, seed
        self.names, self.cameras = np.unique([c or "" for c in pool.cameras], return_inverse=True)
        counts = np.bincount(self.cameras)
        note(f"Adapting to {len(self.cameras)} pictures from {len(self.names)} camera(s).")
        if len(few := self.names[counts < BATCH]):
            note(f"Under {BATCH} pictures, so on site-wide statistics: {', '.join(few[:20])}.")
            self.cameras[counts[self.cameras] < BATCH] = len(self.names)
            self.names = np.append(self.names, "")

    def measured(self, most: int, cautious: bool = False) -> Model:
        """The network as it is now, with each camera's statistics."""
        site, own = camera_statistics(
            self.network, self.store, self.cameras, most, self.seed, cautious
        )
        cameras = {str(self.names[n]): weights for n, weights in own.items() if self.names[n]}
        weights = self.network.weights() | site
        return self._quantised(
            replace(self.start, weights=weights, cameras=cameras if len(own) > 1 else {})
        )

    def self_trained(self, rounds: int) -> Model:
        recipe = replace(ADAPT, model=self.start.spec, seed=self.seed)
        torch.manual_seed(self.seed)
        if self.start.spec.last_stride == 1:
            freeze(self.network.backbone, recipe.frozen)
        objective = Proxies(self.network, len(self.cameras), len(self.names))
        batch = recipe.people * recipe.pictures
        steps = len(self.cameras) // batch

        def plan(rng: np.random.Generator) -> tuple[Array, Array]:
            proxy = objective.assign(*self._guess(self.measured(MEASURED_IN_A_ROUND)), self.cameras)
            numbers = camera_batches(proxy, self.cameras, batch, steps, rng)
            return numbers, proxy[numbers]

        fit(objective, recipe, self.store, plan, steps, rounds * steps)
        model = self.measured(MEASURED)
        weights = model.weights | {"projection.weight": whitening(*self._guess(model))}
        spec = replace(model.spec, projection=True)
        return self._quantised(replace(model, spec=spec, weights=weights, graph=None))

    def _guess(self, model: Model) -> tuple[Array, Array]:
        """Each picture's embedding, and its guessed person."""
        names = [name if name in model.cameras else None for name in self.names[self.cameras]]
        batches = []
        with progress("Clustering", len(names)) as advance:
            for vectors in load(model, str(self.store.device)).stream(self.pool.pictures, names):
                batches.append(vectors)
                advance(len(vectors))
        vectors = np.concatenate(batches)
        people = pseudo_labels(vectors, self.cameras, self.pool.same, self.pool.apart)
        note(f"The pictures fall into {people.max() + 1} groups.")
        return vectors, people

    def _quantised(self, model: Model) -> Model:
        """A model that ran in int8 goes on doing so, with ranges from this site."""
        if not self.start.ranges:
            return model
        rows = np.random.default_rng(self.seed).permutation(len(self.cameras))[:64]
        return with_int8(model, next(self.store.batches(rows[None])).cpu().numpy())
