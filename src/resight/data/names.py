"""How the benchmarks name their pictures, and what their readers share."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from resight.data.protocols import with_protocols
from resight.data.samples import Dataset, Protocol, Sample


def _picture(stem: str) -> re.Pattern[str]:
    return re.compile(stem + r"(?:\.[a-z]+)+", re.IGNORECASE | re.ASCII)


VIPER = _picture(r"(\d{3})_(?:0|45|90|135|180)")
"""The person, and the angle that they are seen from."""
VIPER_FLAT = _picture(r"(\d{4})000([12])")
"""The person and the camera, in copies that have one folder."""
CUHK01 = _picture(r"(\d{4})00([1-4])")
"""The person and the shot."""
PRID = _picture(r"person_(\d{4})")
GRID = _picture(r"(\d{4})_(\d+)(?:_-?\d+)+")
"""The person, the camera, and then the frame and the box."""
PRCC = _picture(r"(?:[abc]_)?cropped_rgb\d+")
LTCC = _picture(r"(\d+)_(\d+)_c(\d+)_\d+")
"""The person, their clothes, the camera and the frame."""
MARS = _picture(r"(\d{4}|00-1)C(\d)T(\d{4})F\d+")
"""The person, the camera, the tracklet and the frame."""

MOST = 0.8
"""A folder is a benchmark's if this share of its pictures are named in that way."""


def mostly(paths: Sequence[str], pattern: re.Pattern[str]) -> bool:
    named = sum(bool(pattern.fullmatch(os.path.basename(path))) for path in paths)
    return bool(paths) and named >= MOST * len(paths)


def read_named(
    paths: Iterable[str],
    pattern: re.Pattern[str],
    labels: Callable[[re.Match[str]], tuple[str, str | None]],
    skipped: dict[str, str],
) -> list[Sample]:
    """`labels` gives the person and the camera of a name. Other names go into `skipped`."""
    samples = []
    for path in paths:
        if match := pattern.fullmatch(os.path.basename(path)):
            samples.append(Sample(path, *labels(match)))
        else:
            skipped[path] = "it is not named as the set's pictures are"
    return samples


def research_only(name: str) -> tuple[str]:
    return (f"Research use only: trained on {name}.",)


def size_notes(name: str, found: int, published: int, what: str = "pictures") -> tuple[str, ...]:
    if found == published:
        return ()
    return (
        f"{name} has {published:,} {what} and this copy has {found:,}, "
        "so its scores cannot be compared with published ones.",
    )


def benchmark(
    name: str, protocols: Sequence[Protocol], skipped: dict[str, str], notes: tuple[str, ...]
) -> Dataset:
    dataset = with_protocols(name, protocols)
    return replace(dataset, skipped=skipped, notes=notes, terms=research_only(name))
