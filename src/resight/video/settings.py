"""How videos are read. This module needs none of the video extra."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from resight.base.errors import require
from resight.spec.settings import check_range

VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv",
})  # fmt: skip
DETECTOR = "ustc-community/dfine-small-coco"


@dataclass(frozen=True)
class VideoSettings:
    start: str | datetime | None = None
    """When the video begins, such as 2027-01-31T14:30:00. Without a zone it is local time."""
    tracks: Path | None = None
    """A MOT file from your own tracker. Detection is then skipped."""
    detector: str = DETECTOR
    """A transformers object detector: a hub name or a folder."""
    fps: float = 5.0
    """The most frames a second to run the detector on."""
    confidence: float = 0.6
    """The least detector score that starts a track."""

    def __post_init__(self) -> None:
        check_range(self, 0.01, 1000, "fps")
        check_range(self, 0.01, 1, "confidence")

    def check(self, videos: int) -> None:
        require(
            videos == 1 or not (self.tracks or self.start),
            f"--tracks and --start describe one video, and {videos} were given.",
        )
        require(not self.tracks or Path(self.tracks).is_file(), f"{self.tracks} does not exist.")
