"""The named recipes."""

import runpy
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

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
    warmup=500,
    augment=Augment(shift=(0.05, 0.05)),
    losses=Losses(
        smoothing=0,
        bias=True,
        margin=0.2,
        distance="cosine",
        triplet_mean="violating",
        stripes=1,
        channel=1,
        part=1,
        holistic=1,
    ),
)

_SR_IN_STAGE_2 = {"model.attention.block": "sr", "model.attention.stages": (2,)}

SPRINT = RESNET50.changed(
    _SR_IN_STAGE_2 | {"epochs": 80, "lr": 5e-4, "schedule": "cosine", "warmup": 1000}
)

BEST = BCDNET.changed(
    _SR_IN_STAGE_2
    | {"epochs": 240, "passes": 1, "ide": 0, "schedule": "cosine"}
    | {"losses.smoothing": 0.1}
)

QUICK = Recipe(
    model=ModelSpec("mobilenetv3_large_100.ra_in1k", input=Preprocessing(192, 96)),
    epochs=7,
    people=16,
    pictures=2,
    optimizer="adamw",
    lr=None,
    head_lr=2,
    weight_decay=0.05,
    schedule="cosine",
    warmup=100,
    frozen=1,
    even_masks=True,
    augment=Augment(shift=(0.03, 0.06), erase=0.4),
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

GENERAL = Recipe(
    model=ModelSpec(
        "vit_small_patch14_dinov2.lvd142m",
        head="stripes",
        dimensions=512,
        input=Preprocessing(196, 84),
    ),
    epochs=9,
    people=24,
    pictures=2,
    look_alikes=2,
    optimizer="adamw",
    lr=1.1e-4,
    layer_decay=0.82,
    weight_decay=0.05,
    clip=3,
    schedule="cosine",
    warmup=50,
    blend=0.3,
    augment=Augment(
        shift=(0.03, 0.06),
        erase=0,
        jitter=0.3,
        tint=0.1,
        gamma=0.3,
        zoom=0.1,
        blur=0.2,
        recolour=0.45,
    ),
    losses=Losses(identity=0, triplet=0, contrast=1),
)

ADAPT = Recipe(
    epochs=5,
    people=16,
    pictures=2,
    optimizer="adamw",
    lr=2e-4,
    weight_decay=0,
    schedule="cosine",
    warmup=10,
    frozen=1,
    augment=Augment(shift=(0.04, 0.08), erase=0.3, jitter=0.15),
)
"""The schedule of `adapt`, in which an epoch is one round of clustering and training."""

ADAPT_TRANSFORMER = ADAPT.changed(
    {"lr": 1.5e-4, "layer_decay": 0.85, "clip": 3, "augment.jitter": 0.2}
)

RECIPES = {
    "resnet50": RESNET50,
    "sr-resnet50": SR_RESNET50,
    "bcdnet": BCDNET,
    "sprint": SPRINT,
    "best": BEST,
    "quick": QUICK,
    "compact": COMPACT,
    "general": GENERAL,
}


def recipe(name: str | Recipe, changes: dict[str, Any] | None = None) -> Recipe:
    """A recipe, with any settings changed.

    Args:
        name: A recipe's name, or "file.py:name".
        changes: Values by their settings' dotted names.

    Example:
        >>> recipe("bcdnet", {"epochs": 20}).epochs
        20
    """
    found = name if isinstance(name, Recipe) else RECIPES.get(name) or _from_file(name)
    return found.changed(changes or {})


Size = Literal["paper", "quick", "tiny"]


def resized_recipe(full: Recipe, size: Size) -> Recipe:
    """A recipe's blocks, head and losses on a smaller network, with `quick`'s schedule.

    "quick" suits real pictures on a CPU. "tiny" needs no download, and suits generated people.
    """
    if size == "paper":
        return full
    tall = 16 * full.model.parts.count  # a row of the feature map for each part
    model = replace(full.model, dimensions=0)
    small = replace(QUICK, model=model, lr=QUICK.peak_lr, losses=full.losses, seed=full.seed)
    changes: dict[str, Any]
    if size == "tiny":
        changes = {"model.backbone": "test_resnet", "model.parts.dimensions": 32}
        changes |= {"model.input": Preprocessing(max(96, tall), 32), "weights": "random"}
        changes |= {"frozen": 0, "even_masks": False, "lr": 1e-2, "head_lr": 1, "epochs": 2}
        return small.changed(changes | {"people": 8, "pictures": 4, "augment.erase": 0.25})
    # With hundreds of people, a linear classifier on parts stays at chance in a short run.
    changes = {"losses.cosine_scale": QUICK.losses.cosine_scale, "model.parts.dimensions": 128}
    if full.model.head == "parts":
        changes |= {"model.backbone": QUICK.model.backbone, "head_lr": 4}
        changes |= {"model.input": Preprocessing(max(192, tall), 64)}
    else:  # the SR block's placements need a ResNet
        changes |= {"model.backbone": "resnet18.tv_in1k", "model.input": Preprocessing(128, 64)}
        changes |= {"lr": 7e-4, "head_lr": 10}
    return small.changed(changes)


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
