"""The named recipes."""

import runpy
from pathlib import Path
from typing import Any

from resight.base.errors import ResightError, require
from resight.spec.settings import Attention, ModelSpec, Preprocessing
from resight.training.recipe import Augment, Losses, Recipe

RESNET50 = Recipe()

SR_RESNET50 = Recipe(model=ModelSpec(attention=Attention("sr")))

BCDNET = Recipe(
    model=ModelSpec(head="parts", input=Preprocessing(384, 128)),
    epochs=70,
    passes=5,
    ide=60 / 70,
    people=6,
    pictures=8,
    optimizer="sgd",
    lr=0.01,
    drops=(20 / 70, 40 / 70, 60 / 70),
    warmup=0,
    augment=Augment(shift=(0.05, 0.05)),
    losses=Losses(
        smoothing=0,
        margin=0.2,
        distance="cosine",
        triplet_mean="violating",
        stripes=1,
        channel=1,
        part=1,
        holistic=1,
    ),
)

QUICK = Recipe(
    model=ModelSpec("resnet18.tv_in1k", input=Preprocessing(128, 64)),
    epochs=9,
    people=8,
    optimizer="adamw",
    lr=7e-4,
    head_lr=10,
    weight_decay=0.05,
    schedule="cosine",
    warmup=100,
    frozen=1,
    augment=Augment(shift=(0.03, 0.06), erase=0.25),
    losses=Losses(cosine_scale=20),
)

COMPACT = Recipe(
    model=ModelSpec("resnet18.tv_in1k"),
    epochs=90,
    lr=7e-4,
    schedule="cosine",
    augment=Augment(jitter=0.15),
    losses=Losses(distill=200),
)

RECIPES = {
    "resnet50": RESNET50,
    "sr-resnet50": SR_RESNET50,
    "bcdnet": BCDNET,
    "quick": QUICK,
    "compact": COMPACT,
}


def recipe(name: str | Recipe, changes: dict[str, Any] | None = None) -> Recipe:
    """A named recipe, or one from "file.py:name", with any settings changed."""
    found = name if isinstance(name, Recipe) else RECIPES.get(name) or _from_file(name)
    return found.changed(changes or {})


def _from_file(name: str) -> Recipe:
    file, _, variable = name.rpartition(":")
    require(
        file.endswith(".py"),
        f"There is no recipe {name!r}. Choose from {', '.join(RECIPES)}, or give FILE.py:NAME.",
    )
    require(Path(file).is_file(), f"{file} does not exist.")
    found = runpy.run_path(file).get(variable)
    if not isinstance(found, Recipe):
        raise ResightError(f"{file} does not define a Recipe called {variable!r}.")
    return found
