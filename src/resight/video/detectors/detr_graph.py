"""DETR's two halves as int8 ONNX graphs, made straight from its published weights."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from resight.base.types import Array
from resight.data.generated import make_camera, make_person, photograph
from resight.inference.graph import Graph
from resight.inference.int8 import LARGEST_WEIGHT, measure_ranges, quantise
from resight.inference.tracing import INPUT, OPSET, OUTPUT
from resight.spec.settings import Preprocessing

WIDTH, HEADS, LAYERS = 256, 8, 6
RESNET = "model.backbone.conv_encoder.model."


class _Builder:
    def __init__(self, path: Path) -> None:
        self.weights = load_file(path)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: str | Array, out: str = "", **attributes: Any) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(each, f"c{len(self.constants)}"))
                each = self.constants[-1].name
            names.append(each)
        out = out or f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [out], **attributes))
        return out

    def finish(self, inputs: list[str], outputs: list[str]) -> bytes:
        ends = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
            for names in (inputs, outputs)
        )
        graph = helper.make_graph(self.nodes, "detr", *ends, self.constants)  # type: ignore[call-arg, arg-type]
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())

    def conv(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        """A convolution with its frozen BatchNorm folded in."""
        weight = self.weights[f"{RESNET}{name}.weight"]
        gain, shift, mean, variance = (
            self.weights[f"{RESNET}{norm}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + np.float32(1e-5))
        shape = {"strides": [stride] * 2, "pads": [weight.shape[2] // 2] * 4}
        return self.op("Conv", x, weight * gain[:, None, None, None], shift - mean * gain, **shape)  # type: ignore[arg-type]

    def bottleneck(self, x: str, name: str, stride: int) -> str:
        y = self.op("Relu", self.conv(x, f"{name}.conv1", f"{name}.bn1"))
        y = self.op("Relu", self.conv(y, f"{name}.conv2", f"{name}.bn2", stride))
        y = self.conv(y, f"{name}.conv3", f"{name}.bn3")
        if name.endswith(".0"):
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.op("Relu", self.op("Add", y, x))

    def linear(self, x: str, name: str, exact: bool = False) -> str:
        weight, bias = self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]
        if exact:
            return self.op("Gemm", x, weight, bias)
        scale = np.abs(weight).max(axis=0) / LARGEST_WEIGHT + np.float32(1e-12)
        integers = np.rint(weight / scale).astype(np.int8)
        return self.op(
            "DynamicQuantizeMatMul", x, integers, scale, "", bias, domain="com.microsoft"
        )

    def norm(self, x: str, name: str) -> str:
        gain, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.op("LayerNormalization", x, gain, shift)

    def attention(self, x: str, name: str, query: str, key: str, value: str) -> str:
        def heads(source: str, part: str, order: list[int]) -> str:
            projected = self.linear(source, f"{name}.{part}_proj", exact=part != "v")
            split = self.op("Reshape", projected, np.array([-1, HEADS, WIDTH // HEADS]))
            return self.op("Transpose", split, perm=order)

        scores = self.op("MatMul", heads(query, "q", [1, 0, 2]), heads(key, "k", [1, 2, 0]))
        scores = self.op("Mul", scores, np.array((WIDTH // HEADS) ** -0.5, np.float32))
        mixed = self.op("MatMul", self.op("Softmax", scores), heads(value, "v", [1, 0, 2]))
        mixed = self.op(
            "Reshape", self.op("Transpose", mixed, perm=[1, 0, 2]), np.array([-1, WIDTH])
        )
        added = self.op("Add", x, self.linear(mixed, f"{name}.out_proj"))
        return self.norm(added, f"{name}_layer_norm")

    def feed_forward(self, x: str, name: str) -> str:
        y = self.linear(self.op("Relu", self.linear(x, f"{name}.fc1")), f"{name}.fc2")
        return self.norm(self.op("Add", x, y), f"{name}.final_layer_norm")


def backbone(path: Path) -> bytes:
    """uint8 [1, height, width, 3] to features [1, 256, height / 32, width / 32]."""
    net = _Builder(path)
    x = net.op("Relu", net.conv(INPUT, "conv1", "bn1", 2))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate((3, 4, 6, 3), 1):
        for block in range(blocks):
            x = net.bottleneck(x, f"layer{stage}.{block}", 2 if stage > 1 and not block else 1)
    projection = (net.weights[f"model.input_projection.{part}"] for part in ("weight", "bias"))
    net.op("Identity", net.op("Conv", x, *projection), out=OUTPUT)

    graph, settings = Graph(net.finish([INPUT], [OUTPUT]), {}), Preprocessing(256, 256)
    quantise(graph, measure_ranges(graph, settings, map(_drawn_scene, range(8))))
    model = graph.to_onnx(settings, "bytes")
    for axis, name in zip(model.graph.input[0].type.tensor_type.shape.dim[1:], "hw"):
        axis.dim_param = name
    return bytes(model.SerializeToString())


def transformer(path: Path) -> bytes:
    """Features and their places, each [cells, 256], to 100 rows of class shares and of boxes."""
    net, memory = _Builder(path), "tokens"
    for layer in range(LAYERS):
        name, placed = f"model.encoder.layers.{layer}", net.op("Add", memory, "places")
        memory = net.attention(memory, f"{name}.self_attn", placed, placed, memory)
        memory = net.feed_forward(memory, name)
    queries = net.weights["model.query_position_embeddings.weight"]
    x, keys = net.op("Identity", np.zeros_like(queries)), net.op("Add", memory, "places")
    for layer in range(LAYERS):
        name, placed = f"model.decoder.layers.{layer}", net.op("Add", x, queries)
        x = net.attention(x, f"{name}.self_attn", placed, placed, x)
        x = net.attention(x, f"{name}.encoder_attn", net.op("Add", x, queries), keys, memory)
        x = net.feed_forward(x, name)
    x = net.norm(x, "model.decoder.layernorm")
    net.op("Softmax", net.linear(x, "class_labels_classifier", exact=True), out="classes")
    for layer in range(2):
        x = net.op("Relu", net.linear(x, f"bbox_predictor.layers.{layer}", exact=True))
    net.op("Sigmoid", net.linear(x, "bbox_predictor.layers.2", exact=True), out="boxes")
    return net.finish(["tokens", "places"], ["classes", "boxes"])


def _drawn_scene(seed: int) -> Array:
    """Eight drawn people, which give the ranges for int8 with no photograph to ship."""
    rng = np.random.default_rng(seed)
    crops = [photograph(make_person(seed, n), make_camera(seed, n), rng) for n in range(8)]
    pixels = list(map(np.asarray, crops))
    return np.vstack([np.hstack(pixels[:4]), np.hstack(pixels[4:])])
