"""How videos are read. This module needs none of the video extra."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from resight.base.errors import option, require
from resight.spec.settings import check_range

VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts",
    ".wmv", ".asf", ".flv", ".3gp", ".3g2", ".dav", ".h264", ".264", ".h265", ".265", ".hevc",
    ".mjpeg", ".mjpg", ".vob", ".ogv", ".mxf",
})  # fmt: skip
BOX_SUFFIXES = (".txt", ".csv", ".tsv")

BoxForm = Literal["sizes", "corners", "centres"]
DateOrder = Literal["ymd", "dmy", "mdy"]


@dataclass(frozen=True)
class VideoSettings:
    """A video remembers what it was given, so what is left out stays as it was.

    Example:
        >>> slow = VideoSettings(fps=2, start="2027-01-31T14:30")
    """

    start: str | datetime | None = None
    """When the video begins, such as 2027-01-31T14:30:00. Without a zone it is local time."""
    tracks: Path | None = None
    """A MOT file from your own tracker, or a folder of them named like the clips."""
    detector: str | Path | None = None
    """yolox-nano (the default), yolox-tiny, an ONNX file, or a transformers model."""
    fps: float | None = None
    """The most frames a second to run the detector on. The default is 6 for ONNX files."""
    confidence: float | None = None
    """The least score that starts a track. Each detector has a default of its own."""
    detections: Path | None = None
    """A MOT file of boxes to track, or a folder of them named like the clips."""
    date_order: DateOrder | None = None
    """How to read a date like 01-02-2027 in a path."""
    zone: str | None = None
    """The time zone of the times in paths, such as UTC or Europe/Oslo. The default is local."""
    frames: bool | None = None
    """Whether a folder of pictures is a video's frames. By default their looks decide."""
    frame_rate: float | None = None
    """Frames a second in a folder of frames, or a raw stream that does not say."""
    boxes: BoxForm | None = None
    """What the box columns of a file with no header hold. sizes is left, top, width, height."""
    boxes_size: tuple[int, int] | None = None
    """The width and height at which a file's boxes were made, if not the video's."""
    person_class: str | int | None = None
    """The class that stands for people in a file of boxes."""
    keep_still: bool | None = None
    """Keep the tracks that never come, go or move in a clip, which are mostly posters."""

    def __post_init__(self) -> None:
        for name, most in (("fps", 1000), ("frame_rate", 1000), ("confidence", 1)):
            if getattr(self, name) is not None:
                check_range(self, 0.01, most, name)
        ways = [option(name) for name in ("tracks", "detections") if getattr(self, name)]
        require(len(ways) < 2, f"Give either {' or '.join(ways)}, not both.")
        require(self.boxes in (None, "sizes", "corners", "centres"), f"{self.boxes} is no form.")
        require(self.date_order in (None, "ymd", "dmy", "mdy"), f"{self.date_order} is no order.")
        require(min(self.boxes_size or (1,)) > 0, f"{option('boxes_size')} must be positive.")

    def check(self, videos: int) -> None:
        require(
            videos == 1 or not self.start,
            f"{option('start')} describes one video, and {videos} were given.",
        )
        for name in ("tracks", "detections"):
            if path := getattr(self, name):
                require(Path(path).exists(), f"{path} does not exist.")
                require(
                    videos == 1 or (videos and Path(path).is_dir()),
                    f"{option(name)} describes one video, and {videos} were given. "
                    "For several, give a folder of files that are named like the clips.",
                )


@dataclass(frozen=True)
class CameraSettings(VideoSettings):
    """With what a site file says of the video's camera."""

    ignore: tuple[tuple[tuple[float, float], ...], ...] | None = None
    """Polygons in which nobody is looked for."""
