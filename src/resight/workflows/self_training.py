"""Training a network on its own guesses of who is who at a site."""

from dataclasses import replace

import numpy as np

from resight.base.progress import note
from resight.base.types import Array
from resight.inference.embedder import load
from resight.inference.model_graphs import with_int8
from resight.inference.tracing import graph_of
from resight.metrics.fitting import guess_people, main_axes
from resight.metrics.neighbours import unit
from resight.metrics.pseudolabels import centred_by_camera, pseudo_labels
from resight.models.backbone import freeze
from resight.models.devices import pick_device
from resight.models.network import Network, load_network
from resight.models.transformer import is_transformer
from resight.spec.model import Trained
from resight.spec.settings import ModelSpec
from resight.training.loop import fit
from resight.training.packing import is_packed, packed
from resight.training.presets import ADAPT, ADAPT_TRANSFORMER
from resight.training.proxies import Proxies, camera_batches
from resight.training.statistics import BATCH, camera_statistics
from resight.training.store import PictureStore
from resight.workflows.pool import Pool

# isort: split
import torch

MEASURED, MEASURED_IN_A_ROUND = 384, 128
"""Pictures of each camera that its statistics come from."""


def pretrained(backbone: str) -> Trained:
    spec = ModelSpec(backbone)
    if "patch14" in backbone:
        spec = replace(spec, input=replace(spec.input, height=196, width=84))
    return Trained(spec, Network(spec, "imagenet").weights())


class Site:
    """A network, and the pictures that it is being fitted to."""

    def __init__(self, start: Trained, pool: Pool, seed: int, device: str | None) -> None:
        was_packed = is_packed(start.weights)
        weights = start.weights_for()
        if start.spec.projection:  # it would not suit the new weights
            del weights["projection.weight"]
            start = replace(start, spec=replace(start.spec, projection=False), graph=None)
        start = replace(start.corrected(None), weights=weights, classifier=None, camera_weights={})
        self.start = replace(start, graph=graph_of(start), known_by_graph=True)
        self.network = load_network(self.start)
        self.is_transformer = is_transformer(self.network.backbone)
        self.packs = was_packed and self.is_transformer
        self.store = PictureStore(pool.pictures, start.spec.input.size, pick_device(device))
        self.pool, self.seed = pool, seed
        self.names, self.cameras = np.unique([c or "" for c in pool.cameras], return_inverse=True)
        counts = np.bincount(self.cameras)
        if len(few := self.names[counts < BATCH]):
            note(f"Under {BATCH} pictures, so on site-wide statistics: {', '.join(few[:20])}.")
            self.cameras[counts[self.cameras] < BATCH] = len(self.names)
            self.names = np.append(self.names, "")

    def self_trained(self, rounds: int | None, advice: Array | None = None) -> Trained:
        """`advice` is other models' vectors of the same pictures, which share in each guess."""
        recipe = ADAPT_TRANSFORMER if self.is_transformer else ADAPT
        recipe = replace(recipe, model=self.start.spec, seed=self.seed)
        torch.manual_seed(self.seed)
        if self.start.spec.last_stride == 1 or self.is_transformer:
            freeze(self.network.backbone, recipe.frozen)
        objective = Proxies(self.network, len(self.cameras), len(self.names))
        batch = recipe.people * recipe.pictures
        steps = len(self.cameras) // batch

        def plan(rng: np.random.Generator) -> tuple[Array, Array]:
            vectors = self._embedded(self._measured(MEASURED_IN_A_ROUND))
            if self.is_transformer:  # as its neck sees a batch from one camera
                vectors = unit(centred_by_camera(vectors, self.cameras))
            proxy = objective.assign(vectors, self._guess(vectors, advice), self.cameras)
            numbers = camera_batches(proxy, self.cameras, batch, steps, rng)
            return numbers, proxy[numbers]

        fit(objective, recipe, self.store, plan, steps, (rounds or int(recipe.epochs)) * steps)
        model = self._measured(MEASURED)
        if size := model.spec.dimensions:
            weights = model.weights | {"projection.weight": main_axes(self._embedded(model), size)}
            spec = replace(model.spec, projection=True)
            model = replace(model, spec=spec, weights=weights, graph=None)
            model = replace(model, graph=graph_of(model))
        if self.packs:
            rows = np.random.default_rng(self.seed).permutation(len(self.cameras))[: 4 * BATCH]
            network = load_network(model).to(self.store.device)
            weights = packed(network, self.store.batches(rows.reshape(4, BATCH)))
            model = replace(model, weights=weights)
        return self._quantised(model)

    def _measured(self, most: int) -> Trained:
        """The network as it is now, with each camera's statistics.

        A transformer has BatchNorm only in its neck, where a correction does as well.
        """
        site, own = camera_statistics(self.network, self.store, self.cameras, most, self.seed)
        cameras = {str(self.names[n]): weights for n, weights in own.items() if self.names[n]}
        if len(own) < 2 or self.is_transformer:
            cameras = {}
        weights = self.network.weights() | site
        return self._quantised(replace(self.start, weights=weights, camera_weights=cameras))

    def _embedded(self, model: Trained) -> Array:
        return self.pool.embedded(load(model, str(self.store.device)))

    def _guess(self, vectors: Array, advice: Array | None) -> Array:
        if advice is not None:
            vectors = unit(np.hstack([vectors, advice]))
        guess = guess_people if self.is_transformer else pseudo_labels
        people = guess(vectors, self.cameras, self.pool.same, self.pool.apart)
        note(f"The pictures fall into {people.max() + 1} groups.")
        return people

    def _quantised(self, model: Trained) -> Trained:
        """A model that ran in int8 goes on doing so, with ranges from this site."""
        if not self.start.ranges:
            return model
        rows = np.random.default_rng(self.seed).permutation(len(self.cameras))[:64]
        return with_int8(model, next(self.store.batches(rows[None])).cpu().numpy())
