"""Training on labelled pictures: the IDE start, if the recipe has one, then the recipe itself."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from resight.base import processes
from resight.base.errors import require
from resight.base.progress import note
from resight.base.types import Array
from resight.models.backbone import freeze, inserted_parameters
from resight.models.network import Network, load_network
from resight.models.sr import SRBlock
from resight.spec.finding import read_model
from resight.spec.model import Trained, Weights
from resight.spec.modelfile import FILE_NAME
from resight.training import checkpoint
from resight.training.contrast import ORDERS
from resight.training.finishing import blend, projected
from resight.training.loop import fit
from resight.training.objective import Supervised
from resight.training.recipe import Losses, Recipe
from resight.training.sampler import identity_batches, look_alike_batches
from resight.training.store import PictureStore


def fitted_batch(recipe: Recipe, people: int) -> Recipe:
    """The recipe with a batch that this many people can fill and the processes can share."""
    require(people >= 2, f"The training split has {people} people; training needs two or more.")
    if people < recipe.people:
        note(f"The set has {people} people, so a batch takes {people}, not {recipe.people}.")
        recipe = replace(recipe, people=people)
    batch = recipe.people * recipe.pictures
    require(batch >= 4, f"A batch of {batch} is too small for BatchNorm. Raise --pictures.")
    require(
        batch % processes.count() == 0,
        f"A batch of {batch} pictures does not divide among {processes.count()} processes. "
        "Change --people, --pictures or the number of processes.",
    )
    return recipe


def ide_recipe(recipe: Recipe) -> Recipe:
    """The same backbone under a plain identity classifier."""
    return replace(
        recipe,
        model=replace(recipe.model, head="average", dimensions=0),
        epochs=recipe.epochs * recipe.ide,
        passes=1,
        ide=0,
        blend=0,
        look_alikes=0,
        augment=replace(recipe.augment, recolour=0),
        drops=(2 / 3,),
        losses=Losses(smoothing=0, triplet=0, bias=recipe.losses.bias),
        extra_losses=None,
    )


class Labels(NamedTuple):
    """Numbers from 0, without gaps."""

    people: Array
    """Who is in each of the store's pictures."""
    cameras: Array
    """Each picture's camera."""
    sets: Array
    """Each person's data set."""


def train_network(
    recipe: Recipe,
    store: PictureStore,
    labels: Labels,
    run: Path,
    init: Trained | None = None,
    teacher: Trained | None = None,
    terms: Sequence[str] = (),
) -> Trained:
    trunk = (
        _ide_start(recipe, store, labels, run / "ide", terms) if recipe.ide and not init else None
    )
    if trunk:  # the warm-up was the IDE start's
        recipe = replace(recipe, warmup=0)
    torch.manual_seed(recipe.seed)
    needs_no_start = (run / checkpoint.FILE_NAME).exists() and not recipe.blend
    start = "random" if init or trunk or needs_no_start else recipe.weights
    network = Network(recipe.model, start, recipe.block)
    if init:
        network.load(init.weights_for())
    elif trunk:
        network.load(trunk.weights, prefix="backbone.")
    elif recipe.even_masks:
        for block in network.modules():
            if isinstance(block, SRBlock):
                block.start_even()
    # Blocks that start at random have nothing to keep, or to go back to.
    untrained = set() if init or trunk else inserted_parameters(network.backbone)
    starting_weights = _pretrained(network, untrained) if recipe.blend else {}
    if recipe.frozen and (init or recipe.weights != "random"):
        freeze(network.backbone, recipe.frozen, but=untrained)
    taught_by = load_network(teacher).to(store.device) if teacher else None
    objective = Supervised(network, recipe, len(labels.sets), taught_by)
    steps_per_pass = max(1, len(labels.people) // (recipe.people * recipe.pictures))
    plan = partial(_draw_pass, recipe, objective, labels, steps_per_pass)
    steps = int(np.ceil(recipe.epochs * recipe.passes * steps_per_pass))
    fit(objective, recipe, store, plan, steps_per_pass, steps, run)
    if recipe.blend:
        blend(network, starting_weights, recipe.blend, store, recipe.seed)
    classifier = None
    if recipe.losses.identity:
        classifier = objective.classifiers.weight.detach().cpu().numpy()
    model = Trained(recipe.model, network.weights(), classifier, terms=tuple(terms))
    return projected(model, network, store, recipe.seed) if recipe.model.dimensions else model


def _pretrained(network: Network, untrained: set[Tensor]) -> Weights:
    weights, parameters = network.weights(), network.backbone.named_parameters(prefix="backbone")
    return {name: weights[name] for name, parameter in parameters if parameter not in untrained}


def _draw_pass(
    recipe: Recipe, objective: Supervised, labels: Labels, steps: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    if recipe.look_alikes:
        neighbours = objective.centres.look_alikes(labels.sets, int(rng.integers(2**62)))
        shape = steps, recipe.people, recipe.pictures
        numbers = look_alike_batches(*labels, neighbours, shape, recipe.look_alikes, rng)
    else:
        numbers = identity_batches(labels.people, recipe.people, recipe.pictures, steps, rng)
    people = labels.people[numbers]
    if recipe.augment.recolour:
        orders = rng.integers(1, len(ORDERS), steps) * (rng.random(steps) < recipe.augment.recolour)
        people = people + len(labels.sets) * orders[:, None]
    return numbers, people


def _ide_start(
    recipe: Recipe, store: PictureStore, labels: Labels, run: Path, terms: Sequence[str]
) -> Trained:
    if processes.on_lead((run / FILE_NAME).exists):
        return read_model(run).trainable("Training")
    note("Training the IDE start.")
    model = train_network(ide_recipe(recipe), store, labels, run, terms=terms)
    if processes.is_lead():
        model.save(run / FILE_NAME)
        (run / checkpoint.FILE_NAME).unlink(missing_ok=True)
    return model
