"""Choosing a detector, and finding the people in a photograph."""

import os
import threading
from functools import lru_cache
from pathlib import Path

from resight.base.downloads import Download, Unavailable
from resight.base.errors import ResightError, require
from resight.base.progress import note
from resight.base.types import StrPath
from resight.data.pictures import Picture, open_picture
from resight.video.detectors import detr
from resight.video.detectors.detector import Detector
from resight.video.detectors.exported import open_exported
from resight.video.detectors.hub import Transformers
from resight.video.frame import PictureFrame
from resight.video.scanning import scan_photograph

_YOLOX = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0"
NAMED = {
    "yolox-nano": Download(
        f"{_YOLOX}/yolox_nano.onnx",
        3_659_407,
        "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
    ),
    "yolox-tiny": Download(
        f"{_YOLOX}/yolox_tiny.onnx",
        20_219_662,
        "427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7",
    ),
}
DEFAULT = "yolox-nano"
ABOUT = {"yolox-nano": "The default", "yolox-tiny": "Larger and slower"}
TERMS = "Apache-2.0, by Megvii. Trained on COCO."
SCORES = {"yolox-nano": {"MOT16-09": 71.9}}
"""IDF1, as docs/figures.md measures it."""

_loading = threading.Lock()


class NoDetector(ResightError):
    """No default detector can be had, so no clip would fare better."""


def detector_name(source: StrPath) -> str:
    """One spelling for a detector. A file with a named detector's checksum is that detector."""
    if not os.path.exists(source):
        return os.fspath(source)
    named = (name for name, download in NAMED.items() if download.matches(Path(source)))
    return next(named, os.path.realpath(source))


def load_detector(source: StrPath | None = None, device: str | None = None) -> Detector:
    """A name, an ONNX file, or a transformers model by hub name or folder. None is the default."""
    changed = os.path.getmtime(source) if source and os.path.exists(source) else None
    with _loading:
        return _load(os.fspath(source) if source else None, device, changed)


@lru_cache(maxsize=2)
def _load(source: str | None, device: str | None, changed: float | None) -> Detector:
    if not source:
        return _default()
    detector: Detector
    if os.path.isfile(source):
        detector = open_exported(Path(source))
    elif source in NAMED:
        try:
            detector = open_exported(NAMED[source].fetch())
        except Unavailable as error:
            raise Unavailable(f"{error} {NAMED[source].by_hand}") from None
    elif source == detr.NAME:
        detector = detr.Detr()
    else:
        require(not source.lower().endswith(".onnx"), f"The detector {source} does not exist.")
        detector = Transformers(source, device)
    detector.name = detector_name(source)
    return detector


def _default() -> Detector:
    download = NAMED[DEFAULT]
    try:
        download.fetch()
    except Unavailable as first:
        try:
            detector = _load(detr.NAME, None, None)
        except Unavailable as second:
            raise NoDetector(f"{first} {second} {download.by_hand}") from None
        note(f"{first} Using {detr.NAME}, which is slower. {download.by_hand}")
        return detector
    return _load(DEFAULT, None, None)


def detect_people(
    picture: Picture,
    detector: StrPath | None = None,
    confidence: float | None = None,
    device: str | None = None,
) -> list[tuple[float, ...]]:
    """The (left, top, right, bottom) box of each person in a photograph, from left to right.

    Args:
        picture: A file, a file's bytes, a PIL image or an RGB array.
        detector: A name, an ONNX file, or a transformers model by hub name or folder.
        confidence: The least score. Each detector has a default of its own.
        device: Where a transformers model runs.

    Example:
        >>> boxes = detect_people("photo.jpg")  # doctest: +SKIP
    """
    frame, network = PictureFrame(open_picture(picture)), load_detector(detector, device)
    rows = scan_photograph(network, frame)
    rows = rows[rows[:, 4] >= (confidence or network.confidence)]
    return sorted(map(tuple, rows[:, :4].tolist()))
