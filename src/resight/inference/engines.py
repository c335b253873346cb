"""The two ways to run a network. Each turns uint8 [N, H, W, 3] into unit vectors [N, D]."""

import os
import platform
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace

from resight.base.types import Array
from resight.inference.folding import fold
from resight.inference.graph import Graph
from resight.inference.int8 import measure_ranges, quantise
from resight.inference.sessions import open_session
from resight.inference.tracing import graph_of
from resight.spec.modelfile import Model

Engine = Callable[[Array], Array]


def resolve_device(name: str | None) -> str:
    """The named device or the best one, without importing PyTorch where there can be no GPU."""
    drivers = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", r"C:\Windows\System32\nvcuda.dll")
    apple = sys.platform == "darwin" and platform.machine() == "arm64"
    if name == "cpu" or (name is None and not apple and not any(map(os.path.exists, drivers))):
        return "cpu"
    from resight.models.devices import pick_device

    return str(pick_device(name))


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


def onnx_engine(model: Model, camera: str | None, int8: bool, threads: int = 0) -> Engine:
    proto = build_graph(model, camera, int8).to_onnx(model.spec.input, "bytes")
    session = open_session(proto.SerializeToString(), threads)
    return lambda pixels: session.run(None, {"images": pixels})[0]


def torch_engine(model: Model, camera: str | None, device: str, half: bool) -> Engine:
    import torch
    from torch.fx.experimental.optimization import fuse

    from resight.models.devices import autocast
    from resight.models.network import load_network

    network = load_network(model, camera)
    for stage in ("layer1", "layer2", "layer3", "layer4") if half else ():
        if hasattr(network.backbone, stage):
            setattr(network.backbone, stage, fuse(getattr(network.backbone, stage), inplace=True))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def run(pixels: Array) -> Array:
        dtype = torch.float16 if half else torch.float32
        with torch.inference_mode(), autocast(torch.device(device), dtype):
            vectors: Array = (
                network(network.normalise(torch.tensor(pixels, device=device))).cpu().numpy()
            )
        return vectors

    return run
