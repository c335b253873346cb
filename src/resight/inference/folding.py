"""Folding BatchNorm, and the SR block's fusion weights, into neighbouring linear layers."""

from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from resight.base.types import Array
from resight.inference.graph import Graph, attribute


class Affine(NamedTuple):
    """A value that equals `source * scale + shift`, channel by channel."""

    source: str
    scale: Array
    shift: Array


def fold(graph: Graph) -> None:
    _evaluate_constants(graph)
    _fold_backward(graph)
    _fold_forward(graph)
    graph.prune()


def _evaluate_constants(graph: Graph) -> None:
    """Work out what depends on weights alone, such as the softmax of p and q."""
    remaining = []
    for node in graph.nodes:
        inputs = {name: graph.constants.get(name) for name in node.input if name}
        if any(value is None for value in inputs.values()):
            remaining.append(node)
            continue
        from onnx.reference import ReferenceEvaluator

        results = ReferenceEvaluator(node, {"": graph.opsets[0].version}).run(None, inputs)
        graph.constants.update(zip(node.output, map(np.asarray, results)))
    graph.nodes = remaining


def _batch_norm(graph: Graph, node: NodeProto) -> Affine:
    gamma, beta, mean, variance = (graph.constants[name] for name in node.input[1:])
    scale = gamma / np.sqrt(variance + np.float32(attribute(node, "epsilon", 1e-5)))
    return Affine(node.input[0], scale, beta - mean * scale)


def _linear(graph: Graph, node: NodeProto | None) -> tuple[Array, Array] | None:
    """The weight [outputs, inputs, ...] and bias of a convolution or linear layer."""
    if node is None or node.op_type not in ("Conv", "Gemm", "MatMul"):
        return None
    if any(name not in graph.constants for name in node.input[1:] if name):
        return None
    weight = graph.constants[node.input[1]]
    if node.op_type != "Conv" and not attribute(node, "transB", 0):
        weight = weight.T
    biased = len(node.input) > 2 and node.input[2]
    return weight, graph.constants[node.input[2]] if biased else np.zeros(len(weight), np.float32)


def _rewire(graph: Graph, node: NodeProto, source: str, weight: Array, bias: Array) -> None:
    if node.op_type != "Conv":
        node.op_type, weight = "Gemm", weight.T
        del node.attribute[:]
    name = node.output[0]
    node.input[:] = source, graph.constant(f"{name}.w", weight), graph.constant(f"{name}.b", bias)


def _channel_wise(graph: Graph, node: NodeProto, before: NodeProto) -> Affine | None:
    if node.op_type == "BatchNormalization":
        return _batch_norm(graph, node)
    if node.op_type == "Mul" and before.op_type == "Gemm":
        factor = graph.constants.get(node.input[1])
        if factor is not None and factor.ndim == 1:
            return Affine(node.input[0], factor, np.zeros_like(factor))
    return None


def _fold_backward(graph: Graph) -> None:
    """BatchNorm, or a factor for each channel, straight after a layer goes into that layer."""
    readers, writers = graph.readers(), {node.output[0]: node for node in graph.nodes}
    kept = []
    for node in graph.nodes:
        before = writers.get(node.input[0]) if len(readers[node.input[0]]) == 1 else None
        affine = _channel_wise(graph, node, before) if before else None
        if before is None or affine is None or (layer := _linear(graph, before)) is None:
            kept.append(node)
            continue
        (weight, bias), (_, scale, shift) = layer, affine
        before.output[0] = node.output[0]
        _rewire(graph, before, before.input[0], (weight.T * scale).T, bias * scale + shift)
    graph.nodes = kept


def _fold_forward(graph: Graph) -> None:
    """BatchNorm after a ReLU, with any constant factor and concatenation, goes into the next."""
    known: dict[str, Affine] = {}
    nodes = []
    for node in graph.nodes:
        name, affine = node.output[0], [known[each] for each in node.input if each in known]
        factors = [graph.constants[each] for each in node.input if each in graph.constants]
        if node.op_type == "BatchNormalization":
            known[name] = _batch_norm(graph, node)
        elif node.op_type == "Mul" and affine and factors and factors[0].ndim == 1:
            source, scale, shift = affine[0]
            known[name] = Affine(source, scale * factors[0], shift * factors[0])
        elif (
            node.op_type == "Concat"
            and len(affine) == len(node.input)
            and attribute(node, "axis", 0) == 1
        ):
            sources, scales, shifts = zip(*affine)
            known[name] = Affine(f"{name}.raw", np.concatenate(scales), np.concatenate(shifts))
            nodes.append(
                NodeProto(
                    op_type="Concat",
                    input=sources,
                    output=[f"{name}.raw"],
                    attribute=node.attribute,
                )
            )
        elif node.op_type == "Gemm" and node.input[0] in known and (layer := _linear(graph, node)):
            (weight, bias), (source, scale, shift) = layer, affine[0]
            _rewire(graph, node, source, weight * scale, bias + weight @ shift)
        nodes.append(node)
    graph.nodes = nodes
