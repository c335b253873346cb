"""The settings that define a network. They are stored with its weights."""

import dataclasses
import typing
from dataclasses import dataclass
from typing import Any, Literal

from resight.base.errors import require


def check_choices(settings: Any) -> None:
    """Refuse a value that a Literal field does not list."""
    for field in dataclasses.fields(settings):
        if typing.get_origin(field.type) is Literal:
            value, choices = getattr(settings, field.name), typing.get_args(field.type)
            require(value in choices, f"{field.name} must be one of {choices}, not {value!r}.")


def check_range(settings: object, low: float, high: float, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        require(low <= value <= high, f"{name} must be from {low:g} to {high:g}, not {value}.")


@dataclass(frozen=True)
class Preprocessing:
    """RGB, resized bilinearly, divided by 255, then normalised."""

    height: int = 256
    width: int = 128
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)

    def __post_init__(self) -> None:
        check_range(self, 16, 1024, "height", "width")
        require(min(self.std) > 0, "std must be positive.")

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width


IMAGENET = Preprocessing()


@dataclass(frozen=True)
class Contract:
    """What someone else's graph is fed: a resized picture, scaled, minus `mean`, over `std`."""

    height: int
    width: int
    channels: Literal["rgb", "bgr"]
    white: Literal[1, 255]
    """The value of a white pixel, before `mean` and `std`."""
    mean: tuple[float, float, float]
    """In the order of `channels`, as is `std`."""
    std: tuple[float, float, float]
    resize: Literal["bilinear", "bicubic"] = "bilinear"

    def __post_init__(self) -> None:
        check_choices(self)
        check_range(self, 16, 1024, "height", "width")
        require(len(self.mean) == len(self.std) == 3, "mean and std have three numbers each.")
        require(min(self.std) > 0, "std must be positive.")
        for name in ("mean", "std"):  # 0 and 0.0 must give one fingerprint
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))

    def __str__(self) -> str:
        mean, std = (" ".join(f"{value:g}" for value in each) for each in (self.mean, self.std))
        return (
            f"{self.height}×{self.width} ({self.resize}), {self.channels.upper()} from 0 to "
            f"{self.white}, minus {mean}, over {std}"
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width


@dataclass(frozen=True)
class SR:
    """The SR block and its variants."""

    reduction: int = 16
    """The paper's r."""
    max_pool: bool = True
    weighting: Literal["softmax", "sigmoid", "free"] = "softmax"
    """Whether p and q sum to 1, lie in (0, 1), or are unconstrained."""
    weights: Literal["vector", "scalar"] = "vector"
    fusion: Literal["concat", "add"] = "concat"
    order: Literal["crb", "cbr", "brc", "bcr"] = "crb"
    """The order of convolution, ReLU and BatchNorm in a composite layer."""

    def __post_init__(self) -> None:
        check_choices(self)
        check_range(self, 1, 256, "reduction")


@dataclass(frozen=True)
class Attention:
    """A block added to the backbone's residual units."""

    block: Literal["none", "sr", "cbam", "epsa", "gam", "sk", "custom"] = "none"
    stages: tuple[int, ...] = (1, 2, 3, 4)
    placement: Literal["standard", "pre", "post", "identity", "parallel"] = "standard"
    sr: SR = SR()

    def __post_init__(self) -> None:
        check_choices(self)
        require(set(self.stages) <= {1, 2, 3, 4}, f"Stages are 1 to 4, not {self.stages}.")


@dataclass(frozen=True)
class Parts:
    """BCD-Net's K sub-networks."""

    count: int = 6
    """The paper's K."""
    dimensions: int = 512
    """The width of both convolutions, and so of a part's feature."""
    gate: Literal["picture", "batch", "none"] = "picture"
    """Channel attention for each picture (Eq. 4), from the batch mean (Variant 2), or none."""
    reduction: int = 16

    def __post_init__(self) -> None:
        check_choices(self)
        check_range(self, 2, 32, "count")
        check_range(self, 1, 2048, "dimensions")
        check_range(self, 1, 256, "reduction")


@dataclass(frozen=True)
class ModelSpec:
    """The network."""

    backbone: str = "resnet50.tv_in1k"
    """A timm model, with the tag of its pretrained weights."""
    last_stride: Literal[1, 2] = 1
    head: Literal["average", "max", "stripes", "parts"] = "average"
    """Pooling of the whole or also of three stripes, with a BatchNorm neck, or BCD-Net's parts."""
    dimensions: int = 0
    """After training, keep this many of the embedding's main axes. 0 keeps it whole."""
    projection: bool = False
    """Whether the network ends in such a map. Training sets it."""
    input: Preprocessing = Preprocessing()
    attention: Attention = Attention()
    parts: Parts = Parts()

    def __post_init__(self) -> None:
        check_choices(self)
        check_range(self, 0, 65_536, "dimensions")
        # timm would fetch a name like "hf-hub:owner/name", and a model file must not cause that.
        require(":" not in self.backbone, f"{self.backbone!r} is not the name of a timm model.")


def from_json[T](kind: type[T], values: dict[str, Any]) -> T:
    """Rebuild nested settings from `dataclasses.asdict`. Absent fields take their defaults."""
    types = typing.get_type_hints(kind)

    def convert(name: str, value: Any) -> Any:
        if dataclasses.is_dataclass(types[name]):
            return from_json(types[name], value)
        return tuple(value) if isinstance(value, list) else value

    return kind(**{name: convert(name, value) for name, value in values.items()})


def changed[T](settings: T, changes: dict[str, Any]) -> T:
    """A copy with some fields replaced. Nested ones are dotted: `{"model.parts.count": 4}`."""
    own: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for key, value in changes.items():
        name, dot, rest = key.partition(".")
        require(hasattr(settings, name), f"{type(settings).__name__} has no setting {name!r}.")
        if dot:
            nested.setdefault(name, {})[rest] = value
        else:
            own[name] = value
    for name, inner in nested.items():
        own[name] = changed(own.get(name, getattr(settings, name)), inner)
    return dataclasses.replace(settings, **own)  # type: ignore[type-var]


def flattened(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        nested = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat
