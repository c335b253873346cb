"""Training on labelled pictures: the IDE start, if the recipe has one, then the recipe itself."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from resight.base import processes
from resight.base.errors import require
from resight.base.progress import note
from resight.base.types import Array
from resight.models.backbone import freeze
from resight.models.network import Network, load_network
from resight.spec.modelfile import FILE_NAME, Model, read_model
from resight.training import checkpoint
from resight.training.loop import fit
from resight.training.objective import Supervised
from resight.training.recipe import Losses, Recipe
from resight.training.sampler import identity_batches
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
        model=replace(recipe.model, head="average"),
        epochs=recipe.epochs * recipe.ide,
        passes=1,
        ide=0,
        drops=(2 / 3,),
        warmup=500,
        losses=Losses(smoothing=0, triplet=0),
        extra_losses=None,
    )


def train_network(
    recipe: Recipe,
    store: PictureStore,
    labels: Array,
    run: Path,
    init: Model | None = None,
    teacher: Model | None = None,
    terms: Sequence[str] = (),
) -> Model:
    """`labels` numbers the person in each of the store's pictures, from 0 without gaps."""
    trunk = (
        _ide_start(recipe, store, labels, run / "ide", terms) if recipe.ide and not init else None
    )
    torch.manual_seed(recipe.seed)
    resuming = (run / checkpoint.FILE_NAME).exists()
    start = "random" if init or trunk or resuming else recipe.weights
    network = Network(recipe.model, start, recipe.block)
    if init:
        network.load(init.weights)
    elif trunk:
        network.load(trunk.weights, prefix="backbone.")
    if recipe.frozen and (init or recipe.weights != "random"):
        freeze(network.backbone, recipe.frozen)
    taught_by = load_network(teacher).to(store.device) if teacher else None
    objective = Supervised(network, recipe, int(labels.max()) + 1, taught_by)
    steps_per_pass = max(1, len(labels) // (recipe.people * recipe.pictures))

    def plan(rng: np.random.Generator) -> tuple[Array, Array]:
        numbers = identity_batches(labels, recipe.people, recipe.pictures, steps_per_pass, rng)
        return numbers, labels[numbers]

    steps = int(np.ceil(recipe.epochs * recipe.passes * steps_per_pass))
    fit(objective, recipe, store, plan, steps_per_pass, steps, run)
    classifier = objective.classifiers.weight.detach().cpu().numpy()
    return Model(recipe.model, network.weights(), tuple(terms), classifier=classifier)


def _ide_start(
    recipe: Recipe, store: PictureStore, labels: Array, run: Path, terms: Sequence[str]
) -> Model:
    if processes.on_lead((run / FILE_NAME).exists):
        return read_model(run)
    note("Training the IDE start.")
    model = train_network(ide_recipe(recipe), store, labels, run, terms=terms)
    if processes.is_lead():
        model.save(run / FILE_NAME)
        (run / checkpoint.FILE_NAME).unlink(missing_ok=True)
    return model
