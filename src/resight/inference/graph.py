"""An ONNX graph in a form that is easy to rewrite: a list of nodes and a dictionary of arrays."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from resight.base.types import Array
from resight.inference.tracing import INPUT, OUTPUT
from resight.spec.modelfile import Weights, check_weights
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
        if form != "normalised":
            for name, values in (("input.mean", settings.mean), ("input.std", settings.std)):
                constants[name] = scale * np.array(values, np.float32).reshape(3, 1, 1)
            steps = [*steps, ("Sub", ["input.mean"], {}), ("Div", ["input.std"], {})]
        names = ["images", *(f"input.{number}" for number in range(1, len(steps))), INPUT]
        front = [
            helper.make_node(operation, [source, *more], [target], **attributes)
            for (operation, more, attributes), source, target in zip(steps, names, names[1:])
        ]
        graph = helper.make_graph(
            front + self.nodes,
            "resight",
            [helper.make_tensor_value_info("images", kind, shape)],
            [self.output, *map(helper.make_empty_tensor_value_info, watched)],
            [numpy_helper.from_array(value, name) for name, value in constants.items()],
        )
        return helper.make_model(
            graph, opset_imports=self.opsets, ir_version=8, producer_name="resight"
        )
