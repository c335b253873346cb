"""A model is one safetensors file, with everything needed to use it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from resight.base import files
from resight.base.errors import ResightError, first_line, require
from resight.base.types import StrPath
from resight.spec.correction import Correction
from resight.spec.model import Foreign, Joined, Model, Trained, Weights
from resight.spec.settings import Contract, ModelSpec, from_json

FORMAT = 2
FILE_NAME = "model.safetensors"

Header = dict[str, Any]


def write_model(model: Model, path: StrPath) -> Path:
    header, tensors = _taken_apart(model)
    tensors = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    return files.write(path, save(tensors, {"resight": json.dumps({"format": FORMAT} | header)}))


def read_file(path: Path) -> Model:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            require("resight" in metadata, "it holds bare tensors, with no resight settings")
            header = json.loads(metadata["resight"])
            require(header["format"] <= FORMAT, "a newer resight wrote it, so upgrade resight")
            tensors = file.get_tensors()
        for name, array in tensors.items():
            require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} has NaN in it")
        if header["format"] == 1:
            header |= {"kind": "trained", "known_by_graph": False, "correction": None}
        return _put_together(header, tensors, str(path))
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ResightError(f"{path} is not a whole resight model: {first_line(error)}.") from None


def _taken_apart(model: Model) -> tuple[Header, Weights]:
    header: Header = {
        "terms": model.terms,
        "trained_on": model.trained_on,
        "calibration": model.calibration,
        "correction": model.correction and model.correction.cameras,
    }
    tensors = _under("correction/", model.correction.arrays() if model.correction else {})
    if isinstance(model, Trained):
        header |= {"kind": "trained", "spec": asdict(model.spec), "ranges": model.ranges}
        header |= {"cameras": list(model.camera_weights), "known_by_graph": model.known_by_graph}
        tensors |= _under("network/", model.weights)
        for number, weights in enumerate(model.camera_weights.values()):
            tensors |= _under(f"camera{number}/", weights)
        if model.classifier is not None:
            tensors["classifier"] = model.classifier
        if model.graph is not None:
            tensors["graph"] = np.frombuffer(model.graph, np.uint8)
    elif isinstance(model, Foreign):
        header |= {"kind": model.runtime, "contract": asdict(model.contract), "width": model.width}
        tensors["graph"] = np.frombuffer(model.graph, np.uint8)
        tensors["tensors"] = np.frombuffer(model.tensors, np.uint8)
    elif isinstance(model, Joined):
        members = [_taken_apart(member) for member in model.members]
        header |= {"kind": "joined", "members": [h for h, _ in members], "lengths": model.lengths}
        for number, (_, own) in enumerate(members):
            tensors |= _under(f"member{number}/", own)
    return header, tensors


def _put_together(header: Header, tensors: Weights, origin: str) -> Model:
    shared = {
        "terms": tuple(header["terms"]),
        "trained_on": tuple(header["trained_on"]),
        "calibration": header["calibration"],
        "origin": origin,
    }
    if (cameras := header["correction"]) is not None:
        shared["correction"] = Correction(tuple(cameras), **within("correction/", tensors))
    if header["kind"] == "trained":
        return Trained(
            from_json(ModelSpec, header["spec"]),
            within("network/", tensors),
            tensors.get("classifier"),
            {name: within(f"camera{n}/", tensors) for n, name in enumerate(header["cameras"])},
            tensors["graph"].tobytes() if "graph" in tensors else None,
            header["known_by_graph"],
            {name: (low, high) for name, (low, high) in header["ranges"].items()},
            **shared,
        )
    if header["kind"] == "joined":
        members = (
            _put_together(own, within(f"member{number}/", tensors), origin)
            for number, own in enumerate(header["members"])
        )
        return Joined(tuple(members), tuple(header["lengths"]), **shared)
    contract = from_json(Contract, header["contract"])
    graph, rest = tensors["graph"].tobytes(), tensors["tensors"].tobytes()
    return Foreign(header["kind"], contract, graph, rest, header["width"], **shared)


def _under(prefix: str, tensors: Weights) -> Weights:
    return {prefix + name: array for name, array in tensors.items()}


def within[T](prefix: str, tensors: dict[str, T]) -> dict[str, T]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
