"""What every stored source of frames offers: a video file, or a folder of frames."""

from collections.abc import Callable, Collection, Iterator, MutableSequence
from datetime import datetime
from typing import Self

from resight.base.errors import ResightError
from resight.video.frame import Frame

Moved = Callable[[Frame, Frame], bool]
"""Whether someone may have moved between two frames."""


class UnreadableVideo(ResightError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.reason}."


class Recording:
    """Frames are numbered from 1 and timed from 0. A recording is read once."""

    path: str
    rate: float
    """Frames a second."""
    expected: int | None = None
    """The number of frames that it claims to have."""
    created: datetime | None = None
    """When its tags say that it began."""
    length: int = 0
    """The frames read past so far."""
    seconds: float = 0.0
    """When the last of them is shown."""
    damage: str = ""
    """After reading: what was wrong with it, if anything."""

    def sample(self, fps: float, since: float = 0, moved: Moved | None = None) -> Iterator[Frame]:
        """Up to `fps` frames a second from a time on, and fewer where nothing `moved`."""
        raise NotImplementedError

    def skip_towards(self, seconds: float, length: float) -> float:
        """Before reading: pass over what comes well before a time, where that saves work.

        `length` is the time of its last frame, from an earlier reading. Returns the seconds that
        were passed over. Frames are then timed and numbered from there.
        """
        return 0.0

    def pick(self, numbers: Collection[int], times: MutableSequence[float]) -> Iterator[Frame]:
        """The frames with these numbers. Every frame's time is appended to `times`."""
        raise NotImplementedError

    def pieces(self) -> Iterator[bytes]:
        """The stored bytes of each frame. A recording that grows keeps its earlier ones."""
        raise NotImplementedError

    def size(self) -> tuple[int, int]:
        """The width and height of its upright frames."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[Frame]:
        return self.sample(1e6)

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def is_due(seconds: float, before: float, fps: float) -> bool:
    """Whether a frame is the first of its 1/fps of a second. `before` is the previous frame's."""
    return (seconds + 1e-3) * fps // 1 > (before + 1e-3) * fps // 1
