"""From a model to a folded, and perhaps quantised, ONNX graph."""

from collections.abc import Iterable
from dataclasses import replace

from resight.base.types import Array
from resight.inference.folding import fold
from resight.inference.graph import Graph
from resight.inference.int8 import measure_ranges, quantise
from resight.inference.tracing import graph_of
from resight.spec.model import Trained


def build_graph(model: Trained, camera: str | None = None, int8: bool = False) -> Graph:
    graph = Graph(graph_of(model), model.weights_for(camera))
    fold(graph)
    if int8:
        quantise(graph, model.ranges)
    return graph


def with_int8(model: Trained, pictures: Iterable[Array]) -> Trained:
    """The model with activation ranges from these pictures, so that a CPU runs it in int8."""
    known = model.known_by_graph and model.graph is not None
    model = replace(model, graph=graph_of(model), known_by_graph=known)
    return replace(model, ranges=measure_ranges(build_graph(model), model.spec.input, pictures))
