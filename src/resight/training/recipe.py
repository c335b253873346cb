"""A recipe is everything that decides a trained model, apart from the data."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any, Literal

from tyro.conf import Suppress

from resight.base.errors import require
from resight.spec.settings import ModelSpec, changed, check_choices, check_range

MOST_IN_A_BATCH = 16_384
MEMORY = 4.0
"""Gigabytes of decoded pictures that a process keeps in main memory, by default."""


@dataclass(frozen=True)
class Augment:
    """Random changes to the training pictures."""

    flip: float = 0.5
    """The chance of a mirror image."""
    shift: tuple[float, float] = (10 / 256, 10 / 128)
    """The largest translation, as shares of the height and width."""
    erase: float = 0.5
    """The chance of an erased rectangle."""
    jitter: float = 0.0
    """The largest relative change of brightness, contrast and saturation."""
    tint: float = 0.0
    """The largest relative change of one colour channel."""
    gamma: float = 0.0
    """The largest logarithm of a gamma curve's power."""
    zoom: float = 0.0
    """The largest relative change of the person's height and width, each on its own."""
    blur: float = 0.0
    """The chance of losing detail, as a picture of a third of the size does."""
    recolour: float = 0.0
    """The share of batches whose colour channels are reordered, which makes new people."""

    def __post_init__(self) -> None:
        check_range(self, 0, 1, "flip", "erase", "jitter", "tint", "gamma", "blur", "recolour")
        check_range(self, 0, 0.5, "zoom")
        require(all(0 <= s < 1 for s in self.shift), f"shift is two shares, not {self.shift}.")


@dataclass(frozen=True)
class Losses:
    """The loss terms. A weight of 0 leaves its term out."""

    identity: float = 1.0
    """The weight of the classifier's cross-entropy."""
    contrast: float = 0.0
    """The weight of picking one's own person in the batch, and among everyone's centres."""
    smoothing: float = 0.1
    bias: bool = False
    """Give the classifiers a bias."""
    cosine_scale: float = 0.0
    """Above 0, the classifier's logits are this times the cosines of centred features."""
    triplet: float = 1.0
    margin: float = 0.3
    distance: Literal["euclidean", "cosine"] = "euclidean"
    triplet_mean: Literal["all", "violating"] = "all"
    stripes: float = 0.0
    """The weight of BCD-Net's K extra stripe branches."""
    channel: float = 0.0
    """BCD-Net's λ1, on Eq. 8."""
    beta: float = 0.25
    """The share of the batch that must agree on a channel's part (Eq. 6). 0 filters nothing."""
    one_hot: bool = False
    """Give each channel to one part only."""
    each_picture: bool = False
    """Apply Eq. 8 to each picture (Variant 1), not to the batch mean."""
    part: float = 0.0
    """BCD-Net's λ2, on Eq. 12."""
    holistic: float = 0.0
    """BCD-Net's λ2, on Eq. 16."""
    inside: float = 0.8
    """The target's mass within a part, γ·H/K (Eq. 11). 1 is the hard label."""
    distill: float = 0.0
    """The weight of agreement with --teacher."""

    def __post_init__(self) -> None:
        check_choices(self)
        check_range(self, 0, 1, "smoothing", "beta", "inside")


@dataclass(frozen=True)
class Recipe:
    """The defaults are the SR paper's ResNet-50 baseline."""

    model: ModelSpec = ModelSpec()
    weights: str = "imagenet"
    """The backbone's start: imagenet (timm's pretrained weights), random, or a safetensors file."""
    init: str | None = None
    """A model to fine-tune, in place of --weights. Its network settings replace the recipe's."""
    teacher: str | None = None
    """A model to distil from."""
    epochs: float = 120
    """The rest of the schedule scales with this."""
    passes: int = 1
    """Passes over the pictures in an epoch."""
    ide: float = 0.0
    """Passes of plain identity training of the backbone first, for each epoch."""
    people: int = 16
    """People in a batch."""
    pictures: int = 4
    """Pictures of each person in a batch."""
    look_alikes: int = 0
    """How many of their ten nearest each person brings into a batch. It needs --losses.contrast."""
    optimizer: Literal["adam", "adamw", "sgd"] = "adam"
    lr: float | None = 3.5e-4
    """None is `quick`'s choice: 3e-3, or 7e-4 when --init is a ResNet."""
    head_lr: float = 1.0
    """The rate of everything outside the backbone, as a multiple of --lr."""
    layer_decay: float = 1.0
    """The rate of each of the backbone's blocks, as a share of the next one's."""
    weight_decay: float = 5e-4
    clip: float = 0.0
    """The greatest length of the gradient. 0 leaves it as it is."""
    schedule: Literal["steps", "cosine"] = "steps"
    drops: tuple[float, ...] = (40 / 120, 90 / 120)
    """The shares of the run at which the steps schedule divides the rate by ten."""
    warmup: int = 2000
    """Steps from a tenth of the rate, at most a tenth of the run. An IDE start takes them over."""
    frozen: int = 0
    """How many early stages, with the stem, keep their pretrained weights."""
    even_masks: bool = False
    """New SR blocks start with a constant mask. A short run cannot recover from random ones."""
    blend: float = 0.0
    """After training, move the backbone this share of the way back to its starting weights."""
    augment: Augment = Augment()
    losses: Losses = Losses()
    seed: int = 0
    block: Annotated[Callable[[int], Any] | None, Suppress] = None
    """Your own attention block: a number of channels in, a module out."""
    extra_losses: Annotated[Callable[[Any, Any], dict[str, Any]] | None, Suppress] = None
    """Your own loss terms: the batch's Features and labels in, named scalars out."""

    def __post_init__(self) -> None:
        check_choices(self)
        check_range(self, 0, 100_000, "epochs", "ide", "head_lr", "weight_decay", "warmup")
        if self.lr is not None:
            check_range(self, 0, 100_000, "lr")
        check_range(self, 1, 1024, "passes", "pictures")
        check_range(self, 2, 4096, "people")
        check_range(self, 0, 3, "frozen")
        check_range(self, 0, 1, "layer_decay", "blend")
        check_range(self, 0, 10, "look_alikes")
        check_range(self, 0, 100_000, "clip")
        check_range(self, 0, 2**32 - 1, "seed")
        batch, losses = self.people * self.pictures, self.losses
        require(batch <= MOST_IN_A_BATCH, f"A batch holds up to {MOST_IN_A_BATCH}, not {batch}.")
        require(
            self.model.head == "parts"
            or not (losses.stripes or losses.channel or losses.part or losses.holistic),
            "The stripes, channel, part and holistic losses need --model.head parts.",
        )
        require(
            losses.contrast or not self.look_alikes,
            "Look-alikes are found by the centres of --losses.contrast. Set it above 0.",
        )
        require(
            not self.augment.recolour or not (losses.identity or losses.stripes),
            "A classifier knows no recoloured people: set --augment.recolour 0, or use "
            "--losses.contrast with --losses.identity 0.",
        )
        require(
            not losses.channel or self.model.parts.gate != "none",
            "The channel loss needs channel attention: set --losses.channel 0, or a gate.",
        )
        require(
            (self.block is None) == (self.model.attention.block != "custom"),
            "A recipe's `block` goes with model.attention.block = 'custom'. Set both, or neither.",
        )

    @property
    def peak_lr(self) -> float:
        """`lr`, or the rate that None stands for."""
        if self.lr is not None:
            return self.lr
        tunes_a_resnet = self.init and re.search("resnet|resnext", self.model.backbone)
        return 7e-4 if tunes_a_resnet else 3e-3

    def changed(self, changes: dict[str, Any]) -> "Recipe":
        """A copy with some settings replaced.

        Args:
            changes: Values by their settings' dotted names.

        Example:
            >>> recipe("bcdnet").changed({"model.parts.count": 4}).model.parts.count
            4
        """
        return changed(self, changes)

    def rate(self, step: int, total: int) -> float:
        """The learning rate at a step, as a multiple of `lr`."""
        warmup = min(self.warmup, total // 10)
        warm = 0.1 + 0.9 * step / warmup if step < warmup else 1.0
        if self.schedule == "cosine":
            return warm * (1 + math.cos(math.pi * step / total)) / 2
        return warm * 0.1 ** sum(step >= round(drop * total) for drop in self.drops)


def as_json(value: Any) -> Any:
    """Settings as JSON values. A function stands as its name."""
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: as_json(getattr(value, field.name)) for field in fields(value)}
    if callable(value):
        return getattr(value, "__qualname__", type(value).__qualname__)
    return list(value) if isinstance(value, tuple) else value
