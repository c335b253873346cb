"""Small graphs that stand for someone else's model."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MIX = np.random.default_rng(0).standard_normal((3 * 8 * 2, 24)).astype("f4")


def write_onnx(path, shape=("n", 3, 64, 32), kind=TensorProto.FLOAT):
    """It averages cells of 8×16 pixels, and mixes their colours into 24 numbers."""
    steps = [("Cast", [], {"to": TensorProto.FLOAT})]
    steps += [("Transpose", [], {"perm": [0, 3, 1, 2]})] if shape[3] == 3 else []
    steps += [("AveragePool", [], {"kernel_shape": [8, 16], "strides": [8, 16]})]
    steps += [("Flatten", [], {}), ("MatMul", ["mix"], {})]
    nodes = [
        helper.make_node(kind, [f"v{number}", *more], [f"v{number + 1}"], **attributes)
        for number, (kind, more, attributes) in enumerate(steps)
    ]
    graph = helper.make_graph(
        nodes,
        "cells",
        [helper.make_tensor_value_info("v0", kind, shape)],
        [helper.make_tensor_value_info(f"v{len(nodes)}", TensorProto.FLOAT, [shape[0], 24])],
        [numpy_helper.from_array(MIX, "mix")],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def write_openvino(path):
    from resight.inference.foreign import _openvino

    openvino = _openvino()
    source = write_onnx(path.with_suffix(".onnx"), (1, 3, 64, 32))
    openvino.save_model(openvino.Core().read_model(source), path, compress_to_fp16=False)
    return path


def expected(planes):
    """That graph's unit vectors for [N, 3, 64, 32]."""
    vectors = planes.reshape(-1, 3, 8, 8, 2, 16).mean(axis=(3, 5)).reshape(len(planes), -1) @ MIX
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
