"""Refusing a tree whose folders may not be people, since its score would mean nothing."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from resight.base.errors import ResightError, option
from resight.data import names
from resight.data.samples import Sample

CAMERA_FOLDER = re.compile(r"(c|cam|camera)[ _-]?[0-9]+", re.IGNORECASE)
VIEW = re.compile(r"(cam|camera|view)([ _-]?[0-9]+|[ _-][a-z])|cam[ab]|c[0-9]{1,2}", re.IGNORECASE)
_PART = re.compile(
    r"(\D*[ _-])?(train(ing)?|test(ing)?|val(id|idation)?|query|queries|probe|gallery|images|imgs)"
    r"([ _-]\D*)?",
    re.IGNORECASE,
)
_PREFIX = re.compile(r"([^\W\d_]+[0-9]*|[0-9]{1,5})_(c[0-9])?", re.IGNORECASE)
_PARTS_OF = (
    (names.MARS, "MARS", "bbox_train and bbox_test"),
    (names.PRCC, "PRCC", "train and test, with test/A and test/C"),
    (names.LTCC, "LTCC", "train, query and test"),
)
_OR_CSV = "list the pictures in a CSV with the columns path, person and camera."


def refuse_part_of_benchmark(root: Path, samples: Sequence[Sample]) -> None:
    """Their names hold cameras, clothes or tracklets, which the plain readers would lose."""
    paths = [sample.path for sample in samples[:: max(1, len(samples) // 500)]]
    for pattern, name, folders in _PARTS_OF:
        if names.mostly(paths, pattern):
            raise ResightError(
                f"The pictures in {root} are named as {name}'s, and its other folders are not "
                f"here. Give the folder that holds {folders}, or {_OR_CSV}"
            )


def refuse_unless_people(root: Path, samples: Sequence[Sample]) -> None:
    """`samples` take the subfolders of `root` for people."""
    inside = _by_folder(root, samples)
    if doubt := _named_otherwise(list(inside)) or _too_deep(inside) or _mixed(inside):
        raise ResightError(
            f"{root} is not plainly a folder a person: {doubt}. If the folders are cameras, give "
            f"{option('folders', 'camera')}. Otherwise use PERSON/picture or PERSON/cam1/picture, "
            f"or {_OR_CSV}"
        )


def refuse_unless_cameras(root: Path, samples: Sequence[Sample]) -> None:
    """`samples` take the subfolders of `root` for cameras."""
    cameras = sorted({str(sample.camera) for sample in samples})
    people = {str(sample.person) for sample in samples}
    if parts := _most(cameras, _PART):
        doubt = f"{parts[0]} is a part of a data set, not a camera"
    elif views := _most(sorted(people), VIEW):
        doubt = f"{views[0]} is a camera, not a person"
    elif len(people) == 1 and len(samples) > 1:
        doubt = f"every picture would be of one person, {min(people)}"
    elif mixed := _mixed(_by_folder(root, samples, depth=1)):
        doubt = mixed
    else:
        return
    raise ResightError(
        f"{root} is not plainly a folder a camera: {doubt}. "
        f"Use CAMERA/PERSON_... or CAMERA/PERSON/picture, or {_OR_CSV}"
    )


def _by_folder(root: Path, samples: Sequence[Sample], depth: int = 0) -> dict[str, list[list[str]]]:
    """For each folder at this depth, the parts of the paths below it."""
    inside = defaultdict(list)
    start = len(os.path.join(root, ""))
    for sample in samples:
        parts = sample.path[start:].split(os.sep)[depth:]
        if len(parts) > 1:
            inside[parts[0]].append(parts[1:])
    return inside


def _most(folders: list[str], pattern: re.Pattern[str]) -> list[str]:
    """The names with this pattern, if at least half have it."""
    found = [name for name in folders if pattern.fullmatch(name)]
    return found if 2 * len(found) >= len(folders) else []


def _named_otherwise(folders: list[str]) -> str | None:
    if cameras := _most(folders, VIEW):
        return f"{cameras[0]} is named as a camera"
    if parts := _most(folders, _PART):
        return f"{parts[0]} is named as a part of a data set"
    return None


def _too_deep(inside: dict[str, list[list[str]]]) -> str | None:
    def is_plain(folder: str, rest: list[str]) -> bool:
        in_camera = len(rest) == 2 and CAMERA_FOLDER.fullmatch(rest[0])
        return bool(len(rest) == 1 or in_camera or rest[-1].startswith(f"{folder}_"))

    for folder, own in inside.items():
        if not any(is_plain(folder, rest) for rest in own):
            return f"in {'/'.join([folder, *own[0]])}, more than one folder could be the person"
    return None


def _mixed(inside: dict[str, list[list[str]]]) -> str | None:
    """Whether the pictures' names sort them into people, across the folders."""
    folders_of: dict[str, set[str]] = defaultdict(set)
    with_camera = set()
    for folder, own in inside.items():
        found = [match for rest in own if (match := _PREFIX.match(rest[-1]))]
        counts = Counter(match[1] for match in found)
        with_camera |= {match[1] for match in found if match[2]}
        for prefix, count in counts.items():
            # A number that one picture has to itself only counts the pictures.
            if len(counts) > 1 and prefix != folder and (count > 1 or not prefix[-1].isdigit()):
                folders_of[prefix].add(folder)
    people = sorted(p for p, folders in folders_of.items() if len(folders) > 1 or p in with_camera)
    if len(people) > max(3, len(inside)):
        return f"names such as {people[0]}_... and {people[1]}_... tell of {len(people)} people"
    return None
