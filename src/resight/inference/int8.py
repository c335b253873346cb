"""Static int8 layers, in the QDQ form that ONNX Runtime and OpenVINO read.

ONNX Runtime's own quantiser needs pictures and seconds for each set of weights. Here the
activation ranges are stored with the model, so each camera's weights are quantised as it loads.
"""

from collections.abc import Iterable
from itertools import batched, takewhile

import numpy as np
from onnx import NodeProto, helper

from resight.base.types import Array
from resight.data.pictures import normalised
from resight.inference.graph import Graph, attribute
from resight.inference.sessions import open_session
from resight.inference.tracing import INPUT
from resight.spec.model import Ranges
from resight.spec.settings import Preprocessing

LARGEST_WEIGHT = 64
"""Processors without VNNI add two uint8 × int8 products in 16 bits, and 2 × 255 × 64 still fits.

With weights up to 127 the sum would saturate, and those processors would give wrong vectors.
"""
HEADROOM = 1.6
"""Ranges are this much wider than a typical batch's, since other cameras' pictures exceed them."""
TOKEN_HEADROOM = 1.15
"""A transformer's extremes vary less, and stand far out from its other values."""


def measure_ranges(graph: Graph, settings: Preprocessing, pictures: Iterable[Array]) -> Ranges:
    """The range of each value that flows into a transformer's linear layers, or else into or out
    of a convolution over a feature map."""
    if layers := transformer_layers(graph):
        return _token_ranges(graph, settings, pictures, layers)
    readers = graph.readers()

    def activated(name: str) -> str:
        relu = [node.op_type for node in readers[name]] == ["Relu"]
        return readers[name][0].output[0] if relu else name

    names: dict[str, None] = {}
    for node in graph.nodes:
        joins = node.op_type == "Add" and all(name in names for name in node.input)
        if node.op_type == "Conv" or joins:
            names |= dict.fromkeys([node.input[0], activated(node.output[0])])
    for name in _fragile(graph):
        names.pop(name, None)
    session = open_session(graph.to_onnx(settings, "bytes", list(names)).SerializeToString())
    extremes: dict[str, list[tuple[float, float]]] = {}
    for batch in map(np.stack, batched(pictures, 4)):
        for name, values in zip(names, session.run(list(names), {"images": batch})):
            # Pooled vectors cost little, and rounding them costs much.
            if values[0, 0].size > 1:
                extremes.setdefault(name, []).append((values.min(), values.max()))
    typical = {
        name: (HEADROOM * np.mean(found, axis=0)).tolist() for name, found in extremes.items()
    }
    if INPUT in typical:
        black_and_white = np.array([[[[0, 0, 0], [255, 255, 255]]]])
        pixels = normalised(black_and_white, settings.mean, settings.std)
        typical[INPUT] = [float(pixels.min()), float(pixels.max())]
    return {name: (min(low, 0.0), max(high, 1e-6)) for name, (low, high) in typical.items()}


def transformer_layers(graph: Graph) -> list[NodeProto]:
    """The linear layers before the last LayerNorm. What follows is pooled, and costs little."""
    norms = [row for row, node in enumerate(graph.nodes) if node.op_type == "LayerNormalization"]
    inside = graph.nodes[: max(norms, default=0)]
    return [node for node in inside if node.op_type == "Gemm" and node.input[1] in graph.constants]


def _token_ranges(
    graph: Graph, settings: Preprocessing, pictures: Iterable[Array], layers: list[NodeProto]
) -> Ranges:
    names = list(dict.fromkeys(node.input[0] for node in layers))
    session = open_session(graph.to_onnx(settings, "bytes", names).SerializeToString())
    extremes = [
        [(values.min(), values.max()) for values in session.run(names, {"images": batch})]
        for batch in map(np.stack, batched(pictures, 4))
    ]
    typical = TOKEN_HEADROOM * np.mean(extremes, axis=0)
    return {
        name: (min(low, 0.0), max(high, 1e-6)) for name, (low, high) in zip(names, typical.tolist())
    }


def _fragile(graph: Graph) -> set[str]:
    """The values of a MobileNet whose channels differ too much in size to share one range.

    They are those before its last three blocks, and those around a depthwise convolution.
    """
    depthwise = [
        node
        for node in graph.nodes
        if node.op_type == "Conv" and graph.constants[node.input[1]].shape[1] == 1
    ]
    if len(depthwise) < 3:
        return set()
    early = takewhile(lambda node: node is not depthwise[-3], graph.nodes)
    return {name for node in (*early, *depthwise) for name in (node.input[0], node.output[0])}


def quantise(graph: Graph, ranges: Ranges) -> None:
    """Round each value in `ranges` to uint8, and the weights of the layers on them to int8."""
    nodes: list[NodeProto] = []
    steps = {name: np.float32((high - low) / 255) for name, (low, high) in ranges.items()}
    rounded: set[str] = set()

    def restored(name: str, integers: str, scale: Array, zero: Array) -> str:
        grid = graph.constant(f"{name}.scale", scale), graph.constant(f"{name}.zero", zero)
        if integers not in graph.constants:
            nodes.append(helper.make_node("QuantizeLinear", [name, *grid], [integers]))
        nodes.append(
            helper.make_node("DequantizeLinear", [integers, *grid], [f"{name}.dq"], axis=0)
        )
        return f"{name}.dq"

    def rounded_constant(name: str, scale: Array, kind: type) -> str:
        integers = np.rint(graph.constants[name].T / scale).T.astype(kind)
        return restored(
            name, graph.constant(f"{name}.q", integers), scale, np.zeros(len(scale), kind)
        )

    for node in graph.nodes:
        if node.op_type in ("Conv", "Gemm") and (step := steps.get(node.input[0])):
            if node.op_type == "Gemm" and not attribute(node, "transB", 0):
                node.input[1] = graph.constant(
                    f"{node.output[0]}.t", graph.constants[node.input[1]].T
                )
                node.attribute.append(helper.make_attribute("transB", 1))
            weight, bias = node.input[1], [name for name in node.input[2:] if name]
            rows = graph.constants[weight].reshape(len(graph.constants[weight]), -1)
            scale = np.abs(rows).max(axis=1) / LARGEST_WEIGHT
            for name in bias:  # a channel with next to no weights must still fit its bias in int32
                scale = np.maximum(scale, np.abs(graph.constants[name]) / step / 2**30)
            scale = np.maximum(scale, np.float32(1e-12))
            node.input[1:] = [
                rounded_constant(weight, scale, np.int8),
                *(rounded_constant(name, scale * step, np.int32) for name in bias),
            ]
        for position, name in enumerate(node.input):
            if name in steps:
                if name not in rounded:
                    zero = np.array(round(-ranges[name][0] / steps[name]), np.uint8)
                    restored(name, f"{name}.q", np.array(steps[name]), zero)
                    rounded.add(name)
                node.input[position] = f"{name}.dq"
        nodes.append(node)
    graph.nodes = nodes
    graph.prune()
