"""Running someone else's graph, on ONNX Runtime or OpenVINO."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from resight.base.errors import require, require_extra
from resight.base.threads import cores
from resight.base.types import Array
from resight.data.pictures import normalised
from resight.inference.engines import Engine
from resight.inference.sessions import open_session
from resight.metrics.neighbours import unit
from resight.spec.model import Foreign

ONNX_TYPES = {"tensor(float)": "f4", "tensor(float16)": "f2", "tensor(uint8)": "u1"}


@dataclass(frozen=True)
class Opened:
    """A graph that is ready to run, and what it says of its own input."""

    run: Callable[[Array], Array]
    shape: tuple[int | None, ...]
    """None where any size will do."""
    dtype: str

    @property
    def channels_last(self) -> bool:
        return self.shape[1] != 3 and self.shape[3] == 3

    @property
    def size(self) -> tuple[int | None, ...]:
        return self.shape[1:3] if self.channels_last else self.shape[2:]


def foreign_engine(model: Foreign, one_thread: bool, exact: bool) -> Engine:
    opened = open_graph(model.runtime, model.graph, model.tensors, one_thread, exact)
    contract, batch = model.contract, opened.shape[0]

    def run(pixels: Array) -> Array:
        ordered = pixels[..., ::-1] if contract.channels == "bgr" else pixels
        planes = normalised(ordered, contract.mean, contract.std, contract.white)
        inputs = planes.transpose(0, 2, 3, 1) if opened.channels_last else planes
        size = batch or len(pixels)
        # A graph with a fixed batch gets its last one filled up with repeats.
        batches = np.resize(inputs, (-(-len(pixels) // size), size, *inputs.shape[1:]))
        found = [opened.run(each.astype(opened.dtype, copy=False)) for each in batches]
        shape = found[0].shape
        require(
            shape[0] == size and sum(each > 1 for each in shape[1:]) == 1,
            f"its output has the shape {shape}, and not a vector for each picture",
        )
        return unit(np.concatenate(found).reshape(len(batches) * size, -1)[: len(pixels)])

    return run


def open_graph(
    runtime: str, graph: bytes, tensors: bytes, one_thread: bool = False, exact: bool = True
) -> Opened:
    if runtime == "openvino":
        return _open_openvino(graph, tensors, one_thread, exact)
    session = open_session(graph, int(one_thread))
    _require_one_each(session.get_inputs(), session.get_outputs())
    (given,) = session.get_inputs()
    require(given.type in ONNX_TYPES, f"its input is a {given.type}, and not float or uint8")
    return _opened(
        lambda batch: session.run(None, {given.name: batch})[0],
        [size if isinstance(size, int) and size > 0 else None for size in given.shape],
        ONNX_TYPES[given.type],
    )


def _open_openvino(graph: bytes, tensors: bytes, one_thread: bool, exact: bool) -> Opened:
    require_extra("openvino", "openvino")
    core = _openvino().Core()
    network = core.read_model(graph, tensors)
    _require_one_each(network.inputs, network.outputs)
    # A stream serves one caller at a time, and they share the cores.
    settings = {"NUM_STREAMS": cores() if one_thread else 1, "INFERENCE_NUM_THREADS": cores()}
    precision = {"INFERENCE_PRECISION_HINT": "f32"} if exact else {}
    compiled = core.compile_model(
        network, "CPU", settings | precision | {"ENABLE_CPU_PINNING": False}
    )
    own = threading.local()

    def run(batch: Array) -> Array:
        if not hasattr(own, "request"):
            own.request = compiled.create_infer_request()
        return np.asarray(own.request.infer(batch)[0])

    given = network.input()
    shape = [size.get_length() if size.is_static else None for size in given.partial_shape]
    return _opened(run, shape, given.element_type.to_dtype().str[1:])


def _openvino() -> Any:
    """OpenVINO without its converter, which reports to Intel when it is imported."""
    converter, hidden = "openvino.tools.ovc", "openvino" not in sys.modules
    if hidden:
        sys.modules[converter] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if hidden:
            del sys.modules[converter]
    return openvino


def _require_one_each(inputs: list[Any], outputs: list[Any]) -> None:
    require(
        len(inputs) == len(outputs) == 1,
        f"it has {len(inputs)} input(s) and {len(outputs)} output(s), and not one of each",
    )


def _opened(run: Callable[[Array], Array], shape: list[int | None], dtype: str) -> Opened:
    require(
        len(shape) == 4 and 3 in (shape[1], shape[3]),
        f"its input has the shape {shape}, which is not a batch of colour pictures",
    )
    return Opened(run, tuple(shape), dtype)
