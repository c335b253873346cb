"""Detectors in ONNX files. The shapes of a file's inputs and outputs say which kind it is."""

import ast
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from resight.base.errors import ResightError, first_line, require
from resight.base.files import file_digest
from resight.base.types import Array
from resight.inference.sessions import open_session
from resight.inference.tracing import cached
from resight.video.boxes import from_centres
from resight.video.detectors.detector import FAINTEST, Detector, planes, scored
from resight.video.frame import Frame

STRIDES = (8, 16, 32)
KINDS = "YOLOX, ultralytics, RT-DETR or D-FINE"


class Exported(Detector):
    def __init__(self, session: Any) -> None:
        self.session, self.input = session, session.get_inputs()[0]
        self.tags = session.get_modelmeta().custom_metadata_map
        height, width = self.input.shape[2:]
        if not (isinstance(height, int) and isinstance(width, int)):
            height, width = ast.literal_eval(self.tags.get("imgsz", "640, 640"))
        self.size = width, height
        names = ast.literal_eval(self.tags.get("names", "{0: 'person'}"))
        self.people = [n for n, name in names.items() if name.lower() in ("person", "pedestrian")]
        require(self.people, "it has no class called person")

    def outputs(self, batch: Array, **more: Array) -> list[Array]:
        batch = batch.astype(np.float16) if self.input.type == "tensor(float16)" else batch
        found = self.session.run(None, {self.input.name: batch, **more})
        return [each[0].astype(np.float32, copy=False) for each in found]

    def unit_outputs(self, pixels: Array, **more: Array) -> list[Array]:
        return self.outputs(planes(pixels, *self.size) / np.float32(255), **more)


class Yolox(Exported):
    """BGR from 0 to 255 in; for each cell an undecoded box, an objectness and the classes out."""

    confidence = 0.6

    def run(self, pixels: Array) -> Array:
        size = self.size
        if self.any_shape:
            size = -(-pixels.shape[1] // 32) * 32, -(-pixels.shape[0] // 32) * 32
        rows = self.outputs(planes(pixels[:, :, ::-1], *size))[0]
        keep = rows[:, 4] > FAINTEST
        rows, (places, strides) = rows[keep], np.hsplit(_cells(*size)[keep], [2])
        boxes = from_centres((rows[:, :2] + places) * strides, np.exp(rows[:, 2:4]) * strides)
        return scored(boxes, rows[:, 4] * rows[:, 5:][:, self.people].max(axis=1))

    def free_shape(self, path: Path) -> None:
        """A wide frame fills half of a square input, so let the graph take the frame's shape."""

        def freed() -> bytes:
            import onnx

            model = onnx.load(path)
            for axis, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], "hw"):
                axis.dim_param = name
            model.graph.output[0].type.tensor_type.ClearField("shape")
            del model.graph.value_info[:]
            return bytes(model.SerializeToString())

        with suppress(Exception):  # ONNX Runtime's, where the graph has its size built in
            session = open_session(cached(["any shape", file_digest(path)], freed), threads=1)
            batch = planes(np.zeros((1, 1, 3)), 96, 64)
            if session.run(None, {self.input.name: batch})[0].shape[1] == len(_cells(96, 64)):
                self.session, self.any_shape, self.patch = session, True, (160, 160)
                side = (self.size[0] * self.size[1]) ** 0.5  # as sharp as a square sees 16:9
                self.size = 32 * round(side * 1.08 / 32), 32 * round(side * 0.61 / 32)


class Yolo5(Exported):
    """For each anchor a box, an objectness and the classes."""

    def run(self, pixels: Array) -> Array:
        rows = self.unit_outputs(pixels)[0]
        scores = rows[:, 4] * rows[:, 5:][:, self.people].max(axis=1)
        return scored(from_centres(rows[:, :2], rows[:, 2:4]), scores)


class Yolo8(Exported):
    """A column for each cell: a box and the classes."""

    def run(self, pixels: Array) -> Array:
        rows = self.unit_outputs(pixels)[0].T
        scores = rows[:, 4:][:, self.people].max(axis=1)
        return scored(from_centres(rows[:, :2], rows[:, 2:4]), scores)


class EndToEnd(Exported):
    """Rows of corners, score and class, as from YOLOv10, YOLO26 and `nms=True`."""

    def run(self, pixels: Array) -> Array:
        rows = self.unit_outputs(pixels)[0]
        boxes = rows[:, :4]
        if boxes.max(initial=0) <= 2:  # RT-DETR's are centres and sides, as shares of the input
            boxes = from_centres(boxes[:, :2], boxes[:, 2:]) * np.tile(self.size, 2)
        return scored(boxes, rows[:, 4] * np.isin(rows[:, 5], self.people))


class Queries(Exported):
    """RT-DETR and D-FINE, which were trained on pictures that are stretched to fill the input."""

    def whole_size(self, frame: Frame) -> tuple[int, int]:
        return self.size

    def run(self, pixels: Array) -> Array:
        names = [each.name for each in self.session.get_outputs()]
        if "labels" in names:  # the makers' own export
            found = dict(zip(names, self.unit_outputs(pixels, **self._sizes())))
            return scored(found["boxes"], found["scores"] * np.isin(found["labels"], self.people))
        found = dict(zip(names, self.unit_outputs(pixels)))
        if "logits" in names:  # transformers'
            boxes, scores = found["pred_boxes"], 1 / (1 + np.exp(-found["logits"]))
        else:  # ultralytics'
            boxes, scores = np.hsplit(found[names[0]], [4])
        boxes = from_centres(boxes[:, :2], boxes[:, 2:]) * np.tile(self.size, 2)
        return scored(boxes, scores[:, self.people].max(axis=1))

    def _sizes(self) -> dict[str, Array]:
        return {each.name: np.array([self.size]) for each in self.session.get_inputs()[1:]}


@lru_cache(maxsize=16)
def _cells(width: int, height: int) -> Array:
    """Column, row and stride of each cell of a YOLO's output."""
    cells = [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)]
    return np.array(cells, np.float32)


def _kind(probe: Exported) -> type[Exported]:
    names = {each.name for each in probe.session.get_outputs()}
    if names >= {"labels", "boxes", "scores"}:
        return Queries
    first = probe.unit_outputs(np.zeros((1, 1, 3)))[0]
    if names >= {"logits", "pred_boxes"}:
        require(first.shape[-1] not in (91, 92), "it is a DETR with COCO's 91 class numbers")
        return Queries
    rows, columns = first.shape
    cells = len(_cells(*probe.size))
    if rows == cells and columns > 5:
        require(first[:, :2].mean() < 4, "its boxes are decoded, which hides what input it takes")
        return Yolox
    if rows == 3 * cells:
        return Yolo5
    if columns == 6:
        return EndToEnd
    if columns == cells or rows < columns:
        return Yolo8
    require(np.abs(first[:, :4]).max() <= 2, f"its output has the shape {first.shape}")
    return Queries


def open_exported(path: Path) -> Detector:
    try:
        session = open_session(str(path), threads=1)
        detector = _kind(Exported(session))(session)
        detector.run(np.zeros((32, 32, 3), np.uint8))
    except Exception as error:  # ONNX Runtime's own share no narrower class
        raise ResightError(
            f"{path} is not the ONNX file of a {KINDS} detector: {first_line(error)[:200]}."
        ) from None
    if isinstance(detector, Yolox):
        detector.free_shape(path)
    return detector
