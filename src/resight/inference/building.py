"""From a model to a folded, and perhaps quantised, ONNX graph."""

from collections.abc import Iterable
from dataclasses import replace

from resight.base.types import Array
from resight.inference.folding import fold
from resight.inference.graph import Graph
from resight.inference.int8 import measure_ranges, quantise
from resight.inference.tracing import graph_of
from resight.spec.modelfile import Model


def build_graph(model: Model, camera: str | None = None, int8: bool = False) -> Graph:
    graph = Graph(graph_of(model), model.weights_for(camera))
    fold(graph)
    if int8:
        quantise(graph, model.ranges)
    return graph


def with_int8(model: Model, pictures: Iterable[Array]) -> Model:
    """The model with activation ranges from these pictures, so that a CPU runs it in int8."""
    model = replace(model, graph=graph_of(model))
    return replace(model, ranges=measure_ranges(build_graph(model), model.spec.input, pictures))
