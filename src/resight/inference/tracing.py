"""A network's structure as an ONNX graph, with the weights left out as named inputs.

One such graph serves every model with the same settings, every camera and both precisions.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.base import files
from resight.base.cache import cache_path
from resight.base.errors import require
from resight.data.samples import digest
from resight.spec.model import Joined, Model, Trained

if TYPE_CHECKING:
    from torch import nn

    from resight.models.attention import MakeBlock

INPUT, OUTPUT = "normalised", "embeddings"
OPSET = 18
_EXPORTING = threading.Lock()
"""PyTorch's exporter keeps its state in globals."""


def graph_of(model: Trained) -> bytes:
    """The model's own graph, or one traced the first time that its settings are seen."""
    if model.graph is not None:
        return model.graph
    require(
        find_spec("torch"),
        f"{model.origin} holds no graph, so it needs PyTorch. Where that is installed, give it "
        f"one: resight convert {model.origin} --out MODEL",
    )
    return cached([asdict(model.spec), version("timm")], lambda: trace(model))


def portable(model: Model) -> Model:
    """The same model with all that running it needs, and no more."""
    if isinstance(model, Joined):
        return replace(model, members=tuple(map(portable, model.members)))
    if isinstance(model, Trained):
        known = model.known_by_graph and model.graph is not None
        return replace(model, graph=graph_of(model), known_by_graph=known, classifier=None)
    return model


def cached(key: Sequence[object], make: Callable[[], bytes], suffix: str = ".onnx") -> bytes:
    """Bytes that are made once for each key, and again when the code that makes them changes."""
    package = Path(__file__).parents[1]
    code = sorted([*package.glob("models/*.py"), *package.glob("inference/*.py")])
    path = cache_path("graphs", f"{digest([*key, *map(Path.read_bytes, code)])}{suffix}")
    if path.is_file():
        return path.read_bytes()
    graph = make()
    with suppress(OSError):  # a read-only home costs time, and nothing else
        files.write(path, graph)
    return graph


def trace(model: Trained, block: "MakeBlock | None" = None) -> bytes:
    from resight.models.network import load_network

    network = load_network(model, block=block)
    program = export_module(network, model.spec.input.size)
    graph = program.model.graph
    for name in [name for name in graph.initializers if name in model.weights]:
        value = graph.initializers.pop(name)
        value.const_value = None
        graph.inputs.append(value)
    return serialised(program)


def export_module(network: "nn.Module", size: tuple[int, int]) -> Any:
    import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with _EXPORTING, warnings.catch_warnings(action="ignore"):
        return torch.onnx.export(
            network,
            (torch.zeros(2, 3, *size),),
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )


def serialised(program: Any) -> bytes:
    import onnxscript.optimizer

    onnxscript.optimizer.optimize(program.model)
    for node in program.model.graph:  # stack traces, which hold local paths
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    proto = program.model_proto
    del proto.graph.value_info[:]
    for info in (*proto.graph.input, *proto.graph.output, *proto.graph.initializer):
        del info.metadata_props[:]
    return bytes(proto.SerializeToString())
