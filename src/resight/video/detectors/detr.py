"""The hub's DETR (Carion et al. 2020) in int8 on ONNX Runtime, with no PyTorch."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from resight.base.downloads import Unavailable
from resight.base.errors import first_line
from resight.base.types import Array
from resight.inference.sessions import open_session
from resight.inference.tracing import cached
from resight.video.boxes import from_centres
from resight.video.detectors.detector import Detector, scored

NAME, REVISION = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
PERSON = 1


class Detr(Detector):
    size, any_shape, confidence, fps = (704, 384), True, 0.95, 4.0

    def __init__(self) -> None:
        def build(part: str) -> bytes:
            from resight.video.detectors import detr_graph

            graph: bytes = getattr(detr_graph, part)(_weights_file())
            return graph

        code = Path(__file__).with_name("detr_graph.py").read_bytes()
        self.backbone, self.transformer = (
            open_session(cached([REVISION, part, code], lambda part=part: build(part)), threads=1)  # type: ignore[misc]
            for part in ("backbone", "transformer")
        )

    def run(self, pixels: Array) -> Array:
        (features,) = self.backbone.run(None, {"images": np.ascontiguousarray(pixels[None])})
        tokens = features.reshape(features.shape[1], -1).T
        inputs = {"tokens": tokens, "places": _places(*features.shape[2:])}
        classes, boxes = self.transformer.run(None, inputs)
        boxes = from_centres(boxes[:, :2], boxes[:, 2:]) * np.tile(pixels.shape[1::-1], 2)
        return scored(boxes, classes[:, PERSON])


def _weights_file() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(NAME, "model.safetensors", revision=REVISION))
    except Exception as error:  # the hub's client lets its transport's errors through
        raise Unavailable(f"Cannot fetch {NAME} ({first_line(error)[:120]}).") from None


@lru_cache(maxsize=4)
def _places(height: int, width: int) -> Array:
    """The sine encoding of each cell's row and column, [cells, 256]."""

    def waves(count: int) -> Array:
        angles = np.arange(1, count + 1)[:, None] * (2 * np.pi / count)
        angles = angles / 10_000 ** (np.arange(64) / 64)
        return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(count, 128)

    rows, columns = waves(height).repeat(width, axis=0), np.tile(waves(width), (height, 1))
    return np.hstack([rows, columns]).astype(np.float32)
