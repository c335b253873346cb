"""A model is what turns pictures into vectors, whoever trained it."""

import hashlib
import json
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from resight.base.errors import ResightError, require
from resight.base.types import Array, StrPath
from resight.spec.correction import Correction
from resight.spec.settings import Contract, ModelSpec

Weights = dict[str, Array]
Ranges = dict[str, tuple[float, float]]
SCALE = ":scale"
"""A matrix that is stored as int8 has the step of each row under its name with this ending."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """What the three kinds share: `Trained`, `Foreign` and `Joined`."""

    terms: tuple[str, ...] = ()
    """Restrictions on use. Derived models inherit them."""
    trained_on: tuple[str, ...] = ()
    """A digest of each training set's people, and its name: see `data/provenance.py`."""
    correction: Correction | None = None
    """What adaptation does to its vectors."""
    calibration: dict[str, Any] | None = None
    origin: str = "The model"
    """The file or name that it was read from, for messages."""

    def __repr__(self) -> str:
        return f"Model({self.description}, {self.fingerprint})"

    @property
    def description(self) -> str:
        raise NotImplementedError

    @property
    def dimensions(self) -> int:
        raise NotImplementedError

    @property
    def cameras(self) -> list[str]:
        """The cameras that it is adapted to, one by one."""
        own = self.correction.cameras if self.correction else ()
        return list(dict.fromkeys([*self._network_cameras(), *own]))

    @cached_property
    def network_fingerprint(self) -> str:
        """Equal for models that differ at most in their correction."""
        return _digest(self._identity())

    @cached_property
    def fingerprint(self) -> str:
        """Equal for models whose embeddings can be compared, whatever the precision.

        Galleries store it, so it must never change.
        """
        if (own := self.correction) is None:
            return self.network_fingerprint
        return _digest([self.network_fingerprint, list(own.cameras), *own.arrays().values()])

    def is_same(self, other: "Model") -> bool:
        return self.fingerprint == other.fingerprint

    def corrected(self, correction: Correction | None) -> Self:
        """The same network under another correction. Its threshold would no longer hold."""
        return replace(self, correction=correction, calibration=None)

    def trainable(self, purpose: str) -> "Trained":
        if not isinstance(self, Trained):
            raise ResightError(
                f"{purpose} needs a network that resight trained, such as general or compact. "
                f"{self.origin} is {self.description}."
            )
        return self

    def save(self, path: StrPath) -> Path:
        from resight.spec.modelfile import write_model

        return write_model(self, path)

    def _network_cameras(self) -> list[str]:
        return []

    def _identity(self) -> list[Any]:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Trained(Model):
    """A network that resight trained, and can train further."""

    spec: ModelSpec
    weights: Weights
    """As they are stored. `weights_for` gives them ready to use."""
    classifier: Array | None = None
    """[parts, people, dimensions], kept for Grad-CAM."""
    camera_weights: dict[str, Weights] = field(default_factory=dict)
    """For each camera of an adapted model, the weights that differ from the site-wide ones."""
    graph: bytes | None = None
    """The network as ONNX without weights, so that a CPU can run it without PyTorch."""
    known_by_graph: bool = True
    """Whether the fingerprint covers the graph. It does not where the graph came later."""
    ranges: Ranges = field(default_factory=dict)
    """The range of each activation in `graph`. With them a CPU runs the model in int8."""

    @property
    def description(self) -> str:
        return self.spec.backbone

    @property
    def dimensions(self) -> int:
        if self.spec.projection and self.spec.dimensions:
            return self.spec.dimensions
        if self.spec.head == "parts":
            return self.spec.parts.count * self.spec.parts.dimensions
        require("head.neck.weight" in self.weights, f"{self.origin} lacks head.neck.weight.")
        return len(self.weights["head.neck.weight"])

    def weights_for(self, camera: str | None = None) -> Weights:
        stored = self.weights | self.camera_weights.get(camera or "", {})
        return {
            name: array * stored[name + SCALE] if name + SCALE in stored else array
            for name, array in stored.items()
            if not name.endswith(SCALE)
        }

    def is_same(self, other: Model) -> bool:
        theirs = other.graph if isinstance(other, Trained) else None
        return super().is_same(other) and (None in (self.graph, theirs) or self.graph == theirs)

    def _network_cameras(self) -> list[str]:
        return list(self.camera_weights)

    def _identity(self) -> list[Any]:
        spec, picture = self.spec, self.spec.input
        parts: list[Any] = [[picture.size, picture.mean, picture.std, spec.last_stride, spec.head]]
        for camera, weights in sorted({"": self.weights, **self.camera_weights}.items()):
            for name, array in sorted(weights.items()):
                parts += [f"{camera}/{name}".encode(), array]
        return [*parts, self.graph] if self.known_by_graph and self.graph is not None else parts


@dataclass(frozen=True, eq=False, repr=False)
class Foreign(Model):
    """Someone else's graph, with what it must be fed."""

    runtime: Literal["onnx", "openvino"]
    contract: Contract
    graph: bytes
    """An ONNX file, or OpenVINO's XML."""
    tensors: bytes
    """OpenVINO's BIN file. An ONNX file holds its own."""
    width: int
    """The length of its vectors."""

    @property
    def description(self) -> str:
        return "an ONNX graph" if self.runtime == "onnx" else "an OpenVINO graph"

    @property
    def dimensions(self) -> int:
        return self.width

    def _identity(self) -> list[Any]:
        return [astuple(self.contract), self.graph, self.tensors]


@dataclass(frozen=True, eq=False, repr=False)
class Joined(Model):
    """Several models' vectors side by side, so that a score is a weighted mean of theirs."""

    members: tuple[Model, ...]
    lengths: tuple[float, ...]
    """The length of each one's part of a vector, before the whole is made 1."""

    @property
    def description(self) -> str:
        return " joined to ".join(member.description for member in self.members)

    @property
    def dimensions(self) -> int:
        return sum(member.dimensions for member in self.members)

    def _network_cameras(self) -> list[str]:
        return [camera for member in self.members for camera in member.cameras]

    def _identity(self) -> list[Any]:
        return [[member.fingerprint for member in self.members], self.lengths]


def join(members: list[Model], lengths: list[float]) -> Joined:
    return Joined(
        tuple(members),
        tuple(lengths),
        terms=tuple(dict.fromkeys(term for member in members for term in member.terms)),
        trained_on=tuple(key for member in members for key in member.trained_on),
    )


def check_weights(weights: Weights, shapes: dict[str, tuple[int, ...]]) -> None:
    """Refuse weights that would leave any part of a network unset."""
    for name, shape in shapes.items():
        require(name in weights, f"The model file lacks the tensor {name}. Get a whole copy.")
        found = weights[name].shape
        require(found == shape, f"The model's tensor {name} has shape {found}, not {shape}.")


def _digest(parts: list[Any]) -> str:
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
        else:
            state.update(part if isinstance(part, bytes) else json.dumps(part).encode())
    return state.hexdigest()[:16]
