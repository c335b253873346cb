"""An ONNX graph in a form that is easy to rewrite: a list of nodes and a dictionary of arrays."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from resight.base.types import Array
from resight.inference.tracing import INPUT, OUTPUT
from resight.spec.model import Weights, check_weights
from resight.spec.settings import Preprocessing

InputForm = Literal["unit", "normalised", "bytes"]
CONTRACTS: dict[InputForm, str] = {
    "unit": "float32 [batch, 3, height, width], RGB divided by 255",
    "normalised": "float32 [batch, 3, height, width], RGB divided by 255, minus mean, over std",
    "bytes": "uint8 [batch, height, width, 3], RGB",
}


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    found = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(found, default)


class Graph:
    def __init__(self, traced: bytes, weights: Weights) -> None:
        """Give a traced graph its weights."""
        proto = onnx.load_from_string(traced)
        self.opsets, self.output = list(proto.opset_import), proto.graph.output[0]
        self.nodes = list(proto.graph.node)
        self.constants = {
            each.name: numpy_helper.to_array(each) for each in proto.graph.initializer
        }
        shapes = {
            value.name: tuple(size.dim_value for size in value.type.tensor_type.shape.dim)
            for value in proto.graph.input[1:]
        }
        check_weights(weights, shapes)
        for name in shapes:
            half = weights[name].dtype == np.float16
            self.constants[name] = weights[name].astype(np.float32) if half else weights[name]

    def constant(self, name: str, value: Array) -> str:
        self.constants[name] = value
        return name

    def readers(self) -> dict[str, list[NodeProto]]:
        """The nodes that read each value."""
        found = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                found[name].append(node)
        return found

    def prune(self) -> None:
        """Drop what the output does not depend on."""
        needed, kept = {OUTPUT}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(node.input)
        self.nodes = kept[::-1]
        self.constants = {name: value for name, value in self.constants.items() if name in needed}

    def correct(self, centre: Array, whitening: Array | None) -> None:
        """End in one camera's correction."""
        (last,) = (node for node in self.nodes if OUTPUT in node.output)
        last.output[0] = "plain"
        steps = [("Sub", ["plain", self.constant("centre", centre)], "centred")]
        if whitening is not None:
            steps += [("MatMul", ["centred", self.constant("whitening", whitening)], "whitened")]
        moved = steps[-1][2]
        axis = self.constant("last_axis", np.array([1], np.int64))
        steps += [("ReduceL2", [moved, axis], "length"), ("Div", [moved, "length"], OUTPUT)]
        self.nodes += [helper.make_node(kind, inputs, [name]) for kind, inputs, name in steps]

    def _patch_layer(self) -> NodeProto | None:
        """A convolution without padding that alone reads the picture, as a transformer's does."""
        readers = [node for node in self.readers()[INPUT] if node.op_type != "Shape"]
        plain = len(readers) == 1 and readers[0].op_type == "Conv" and len(readers[0].input) == 3
        if plain and not any(attribute(readers[0], "pads", [1])):
            return readers[0]
        return None

    @staticmethod
    def _normalising(
        layer: NodeProto, settings: Preprocessing, white: int, constants: dict[str, Array]
    ) -> NodeProto:
        """That layer, with the picture's normalisation in its weights."""
        mean, std = (
            np.array(each, "f4").reshape(3, 1, 1) for each in (settings.mean, settings.std)
        )
        weight, bias = (constants.pop(name) for name in layer.input[1:])
        constants["patches.w"] = weight / (white * std)
        constants["patches.b"] = bias - (weight * mean / std).sum(axis=(1, 2, 3))
        inputs = [INPUT, "patches.w", "patches.b"]
        return NodeProto(
            op_type="Conv", input=inputs, output=layer.output, attribute=layer.attribute
        )

    def to_onnx(
        self, settings: Preprocessing, form: InputForm, watched: Sequence[str] = ()
    ) -> onnx.ModelProto:
        """The model with one input, "images". `watched` values become extra outputs."""
        scale = 255 if form == "bytes" else 1
        constants = dict(self.constants)
        steps: list[tuple[str, list[str], dict[str, Any]]] = [("Identity", [], {})]
        kind = TensorProto.FLOAT
        shape: list[str | int] = ["batch", 3, *settings.size]
        if form == "bytes":
            kind, shape = TensorProto.UINT8, ["batch", *settings.size, 3]
            steps = [
                ("Transpose", [], {"perm": [0, 3, 1, 2]}),
                ("Cast", [], {"to": TensorProto.FLOAT}),
            ]
        nodes = self.nodes
        if form != "normalised" and (patches := self._patch_layer()):
            nodes = [self._normalising(patches, settings, scale, constants), *nodes]
            nodes.remove(patches)
        elif form != "normalised":
            for name, values in (("input.mean", settings.mean), ("input.std", settings.std)):
                constants[name] = scale * np.array(values, np.float32).reshape(3, 1, 1)
            steps = [*steps, ("Sub", ["input.mean"], {}), ("Div", ["input.std"], {})]
        names = ["images", *(f"input.{number}" for number in range(1, len(steps))), INPUT]
        front = [
            helper.make_node(operation, [source, *more], [target], **attributes)
            for (operation, more, attributes), source, target in zip(steps, names, names[1:])
        ]
        graph = helper.make_graph(
            front + nodes,
            "resight",
            [helper.make_tensor_value_info("images", kind, shape)],
            [self.output, *map(helper.make_empty_tensor_value_info, watched)],
            [numpy_helper.from_array(value, name) for name, value in constants.items()],
        )
        return helper.make_model(
            graph, opset_imports=self.opsets, ir_version=8, producer_name="resight"
        )
