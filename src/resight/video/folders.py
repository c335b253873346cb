"""A folder of numbered frames, read as a video."""

import configparser
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, MutableSequence, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from resight.base.errors import option
from resight.base.progress import note
from resight.base.threads import thread_map
from resight.data.pictures import SUFFIXES, UnreadablePicture, is_litter, open_picture, suffix
from resight.video.frame import Frame, PictureFrame
from resight.video.recording import Moved, Recording, UnreadableVideo, is_due

SEQUENCE = "seqinfo.ini"
USUAL_RATE = 10.0
LEAST_FRAMES = 5


def is_whole_frame(width: int, height: int) -> bool:
    """Whether a picture has the shape of a camera's view, and not of a person."""
    return width >= 160 and width > height * (0.55 if width >= 360 else 1)


def sequence_of(folder: str) -> str | None:
    """The MOT sequence whose pictures these are."""
    parent = os.path.dirname(folder)
    is_sequence = os.path.basename(folder) == "img1" or os.path.isfile(Path(parent, SEQUENCE))
    return parent if is_sequence and _pictures_folder(parent) == Path(folder) else None


def looks_like_frames(paths: Sequence[str]) -> bool:
    """Whether a folder's pictures are numbered views of one size that follow each other."""
    series, likeness, sizes = in_number_order(paths), [], set()
    if len(series) < max(LEAST_FRAMES, 0.8 * len(paths)):
        return False
    paths = series
    for first in np.linspace(0, len(paths) - 2, 4).astype(int):
        with suppress(UnreadablePicture):
            pair = [open_picture(path) for path in paths[first : first + 2]]
            sizes |= {image.size for image in pair}
            if len(sizes) > 1 or not is_whole_frame(*pair[0].size):
                return False
            a, b = (np.asarray(image.convert("L").resize((32, 32)), int) for image in pair)
            likeness.append(np.mean(np.abs(a - b) < 16))
    return bool(likeness) and float(np.median(likeness)) > 0.6


def in_number_order(paths: Iterable[str]) -> list[str]:
    """The longest series of names that differ only in their numbers. A cover picture is none."""
    series = defaultdict(list)
    for path in paths:
        series[re.sub(r"\d+", "0", path).lower()].append(path)
    longest: list[str] = max(series.values(), key=len, default=[])
    return sorted(longest, key=lambda path: ([int(n) for n in re.findall(r"\d+", path)], path))


def _described(folder: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, UnicodeError):
        parser.read(Path(folder, SEQUENCE), encoding="utf-8-sig")
    return {key: value for section in parser.values() for key, value in section.items()}


def _pictures_folder(folder: str) -> Path:
    inner = Path(folder, os.path.basename(_described(folder).get("imdir", "img1")))
    return inner if inner.is_dir() else Path(folder)


def frame_files(folder: str) -> list[str]:
    entries = os.scandir(_pictures_folder(folder))
    return in_number_order(
        e.path for e in entries if suffix(e.name) in SUFFIXES and not is_litter(e.name)
    )


class FrameFolder(Recording):
    def __init__(self, path: str, rate: float | None = None) -> None:
        self.path, self._files = path, frame_files(path)
        with suppress(KeyError, ValueError):
            rate = rate or max(float(_described(path)["framerate"]), 0)
        self._guessed = not rate
        self.rate, self.expected = rate or USUAL_RATE, len(self._files)

    def sample(self, fps: float, since: float = 0, moved: Moved | None = None) -> Iterator[Frame]:
        times = (np.arange(len(self._files)) / self.rate).tolist()
        return self._frames(
            number
            for number, seconds in enumerate(times, 1)
            if seconds >= since
            and (number == len(times) or is_due(seconds, seconds - 1 / self.rate, fps))
        )

    def pick(self, numbers: Collection[int], times: MutableSequence[float]) -> Iterator[Frame]:
        times.extend(np.arange(len(self._files)) / self.rate)
        return self._frames(sorted(n for n in numbers if n <= len(self._files)))

    def pieces(self) -> Iterator[bytes]:
        return (Path(path).read_bytes() for path in self._files)

    def size(self) -> tuple[int, int]:
        for path in self._files:
            with suppress(UnreadablePicture):
                return open_picture(path).size
        raise UnreadableVideo(self.path, "none of its frames can be read")

    def _frames(self, numbers: Iterable[int]) -> Iterator[Frame]:
        def read(number: int) -> Frame | None:
            try:
                image = open_picture(self._files[number - 1])
            except UnreadablePicture as error:
                self.damage = f"{os.path.basename(error.name)} is damaged: {error.reason}"
                return None
            return PictureFrame(image, number, (number - 1) / self.rate)

        if self._guessed:
            note(f"{self.path} has no frame rate, so it is read as {option('frame_rate', 10)}.")
        for frame in filter(None, thread_map(read, numbers)):
            self.length = frame.number
            yield frame
        self.length, self.seconds = len(self._files), (len(self._files) - 1) / self.rate
