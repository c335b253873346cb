"""The ways to run a network. Each turns uint8 RGB [N, H, W, 3] into unit vectors [N, D]."""

import os
import platform
import sys
from collections.abc import Callable
from importlib.util import find_spec

from resight.base.types import Array
from resight.inference.sessions import open_session
from resight.inference.tracing import cached
from resight.spec.model import Trained

Engine = Callable[[Array], Array]


def resolve_device(name: str | None) -> str:
    """The named device or the best one, without importing PyTorch where there can be no GPU."""
    drivers = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", r"C:\Windows\System32\nvcuda.dll")
    apple = sys.platform == "darwin" and platform.machine() == "arm64"
    may_have_gpu = (apple or any(map(os.path.exists, drivers))) and find_spec("torch")
    if name == "cpu" or (name is None and not may_have_gpu):
        return "cpu"
    from resight.models.devices import pick_device

    return str(pick_device(name))


def onnx_engine(
    model: Trained, camera: str | None, int8: bool, threads: int, reuse: bool
) -> Engine:
    """`reuse` caches the finished graph, since importing onnx takes longer than a search."""

    def build() -> bytes:
        from resight.inference.model_graphs import build_graph

        proto = build_graph(model, camera, int8).to_onnx(model.spec.input, "bytes")
        return bytes(proto.SerializeToString())

    key = [model.network_fingerprint, model.graph, model.ranges, camera] if reuse else None
    session = open_session(cached(key, build) if key else build(), threads)
    return lambda pixels: session.run(None, {"images": pixels})[0]


def torch_engine(model: Trained, camera: str | None, device: str, half: bool) -> Engine:
    from resight.models.backbone import fuse_batch_norms
    from resight.models.devices import autocast, place, turn_on
    from resight.models.network import load_network

    # isort: split
    import torch

    network, home = load_network(model, camera), torch.device(device)
    if half:
        fuse_batch_norms(network.backbone)
    with turn_on(home):
        place(network, home)

    def run(pixels: Array) -> Array:
        dtype = torch.float16 if half else torch.float32
        with turn_on(home), torch.inference_mode(), autocast(home, dtype):
            vectors: Array = (
                network(network.normalise(torch.tensor(pixels, device=home))).cpu().numpy()
            )
        return vectors

    return run
