"""A model is one safetensors file: its weights, and everything needed to use them."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from resight.base import files
from resight.base.errors import ResightError, first_line, require
from resight.base.types import Array, StrPath
from resight.spec.settings import ModelSpec, from_json

FORMAT = 1
FILE_NAME = "model.safetensors"
BUILT_IN = Path(__file__).parents[1] / "builtin" / "compact.safetensors"

Weights = dict[str, Array]
Ranges = dict[str, tuple[float, float]]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    spec: ModelSpec
    weights: Weights
    terms: tuple[str, ...] = ()
    """Restrictions on use. Derived models inherit them."""
    trained_on: tuple[str, ...] = ()
    """A digest of each training set's people, so that calibration can leave them out."""
    classifier: Array | None = None
    """[parts, people, dimensions], kept for Grad-CAM."""
    cameras: dict[str, Weights] = field(default_factory=dict)
    """For each camera of an adapted model, the weights that differ from the site-wide ones."""
    graph: bytes | None = None
    """The network as ONNX without weights, so that a CPU can run it without PyTorch."""
    ranges: Ranges = field(default_factory=dict)
    """The range of each activation in `graph`. With them a CPU runs the model in int8."""
    calibration: dict[str, Any] | None = None

    def __repr__(self) -> str:
        return f"Model({self.spec.backbone}, {self.spec.head}, {self.fingerprint})"

    @cached_property
    def fingerprint(self) -> str:
        """Equal for models whose embeddings can be compared, whatever the precision."""
        spec, picture = self.spec, self.spec.input  # galleries store this, so it must never change
        settings = [picture.size, picture.mean, picture.std, spec.last_stride, spec.head]
        state = hashlib.sha256(json.dumps(settings).encode())
        for camera, weights in sorted({"": self.weights, **self.cameras}.items()):
            for name, array in sorted(weights.items()):
                state.update(f"{camera}/{name}".encode())
                state.update(np.ascontiguousarray(array).data)
        return state.hexdigest()[:16]

    def weights_for(self, camera: str | None) -> Weights:
        return self.weights | self.cameras.get(camera or "", {})

    def save(self, path: StrPath) -> Path:
        tensors = {f"network/{name}": array for name, array in self.weights.items()}
        for number, weights in enumerate(self.cameras.values()):
            tensors |= {f"camera{number}/{name}": array for name, array in weights.items()}
        if self.classifier is not None:
            tensors["classifier"] = self.classifier
        if self.graph is not None:
            tensors["graph"] = np.frombuffer(self.graph, np.uint8)
        header = {
            "format": FORMAT,
            "spec": asdict(self.spec),
            "terms": self.terms,
            "trained_on": self.trained_on,
            "cameras": list(self.cameras),
            "ranges": self.ranges,
            "calibration": self.calibration,
        }
        tensors = {name: np.asarray(array, order="C") for name, array in tensors.items()}
        return files.write(path, save(tensors, {"resight": json.dumps(header)}))


ModelSource = Model | StrPath | None
"""A model, its file, its run folder, "hf://owner/name", or None for the built-in model."""


def locate(source: StrPath | None) -> Path:
    if source is None:
        return BUILT_IN
    if os.fspath(source).startswith("hf://"):
        return _download(os.fspath(source).removeprefix("hf://"))
    path = Path(source, FILE_NAME) if os.path.isdir(source) else Path(source)
    require(path.is_file(), f"There is no model at {path}. Give a model file or a finished run.")
    return path


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, FILE_NAME))
    except Exception as error:  # the hub's client lets its transport's errors through
        raise ResightError(
            f"Cannot fetch {FILE_NAME} from hf://{repository} ({first_line(error)}). "
            "Check the name and the connection, or download the file and give its path."
        ) from None


def read_model(source: ModelSource = None) -> Model:
    if isinstance(source, Model):
        return source
    path = locate(source)
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            require("resight" in metadata, "it holds bare tensors, with no resight settings")
            header = json.loads(metadata["resight"])
            require(header["format"] <= FORMAT, "a newer resight wrote it, so upgrade resight")
            tensors = file.get_tensors()

        def group(prefix: str) -> Weights:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        return Model(
            from_json(ModelSpec, header["spec"]),
            group("network/"),
            tuple(header["terms"]),
            tuple(header["trained_on"]),
            tensors.get("classifier"),
            {name: group(f"camera{number}/") for number, name in enumerate(header["cameras"])},
            tensors["graph"].tobytes() if "graph" in tensors else None,
            {name: (low, high) for name, (low, high) in header["ranges"].items()},
            header["calibration"],
        )
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ResightError(f"{path} is not a whole resight model: {first_line(error)}.") from None


def check_weights(weights: Weights, shapes: dict[str, tuple[int, ...]]) -> None:
    """Refuse weights that would leave any part of a network unset."""
    for name, shape in shapes.items():
        require(name in weights, f"The model file lacks the tensor {name}. Get a whole copy.")
        found = weights[name].shape
        require(found == shape, f"The model's tensor {name} has shape {found}, not {shape}.")
