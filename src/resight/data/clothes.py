"""PRCC and LTCC, whose people change their clothes."""

import os
import re
from dataclasses import replace
from pathlib import Path

from resight.base.errors import require
from resight.data import names
from resight.data.names import benchmark, mostly, read_named, size_notes
from resight.data.pictures import find_files, subfolders
from resight.data.samples import Dataset, Protocol, Sample, Split, camera_name

_PRCC_TRAIN = re.compile(r"(?P<person>\d+)/(?P<camera>[abc])_[^/]+")
_PRCC_TEST = re.compile(r"(?P<camera>[abc])/(?P<person>\d+)/[^/]+")


def read_prcc(root: Path) -> Dataset | None:
    """Yang et al. 2019. People wear the same in cameras A and B, and something else in C."""
    inside = subfolders(subfolders(root).get("rgb", root))
    if "test" not in inside or "a" not in subfolders(inside["test"]):
        return None
    skipped: dict[str, str] = {}
    test = _prcc_samples(inside["test"], _PRCC_TEST, skipped)
    if len(test) <= len(skipped):
        return None
    train = _prcc_samples(inside["train"], _PRCC_TRAIN, skipped) if "train" in inside else []
    gallery, same, changed = ([s for s in test if s.camera == camera] for camera in "abc")
    require(changed, f"{inside['test']} has no pictures in C. Get a whole copy of PRCC.")
    protocols = []
    for name, camera, query in (("clothes-changing", "C", changed), ("same-clothes", "B", same)):
        splits = (Split(train, query, gallery),)
        one = f"camera {camera} against one picture of each person from A, drawn ten times"
        protocols += [
            Protocol(name, one, splits, single_shot=True),
            Protocol(f"{name}-multi-shot", f"camera {camera} against all of camera A", splits),
        ]
    notes = size_notes("PRCC", len(test), 10_800, "test pictures")
    notes += ("The pictures in val are not used.",) if "val" in inside else ()
    dataset = benchmark("PRCC", protocols, skipped, notes)
    return replace(dataset, layout="PRCC sketches") if root.name.lower() == "sketch" else dataset


def _prcc_samples(folder: Path, place: re.Pattern[str], skipped: dict[str, str]) -> list[Sample]:
    samples = []
    for path in find_files(folder):
        if match := place.fullmatch(Path(path).relative_to(folder).as_posix().lower()):
            samples.append(Sample(path, match["person"], match["camera"]))
        else:
            skipped[path] = "it is not train/PERSON/CAMERA_... or test/CAMERA/PERSON/..."
    return samples


def read_ltcc(root: Path) -> Dataset | None:
    """Qian et al. 2020."""
    inside = subfolders(root)
    if not {"query", "test"} <= inside.keys():
        return None
    files = [list(find_files(inside[n])) if n in inside else [] for n in ("train", "query", "test")]
    if not mostly(files[1] + files[2], names.LTCC):
        return None
    skipped: dict[str, str] = {}
    train, query, gallery = (
        read_named(paths, names.LTCC, lambda name: (name[1], camera_name(name[3])), skipped)
        for paths in files
    )
    splits = (Split(train, query, gallery),)
    about = "a match counts only from another camera and in other clothes"
    protocols = [
        Protocol("clothes-changing", about, splits, other_clothes=True),
        Protocol("standard", "a match counts from another camera, in any clothes", splits),
    ]
    notes = size_notes("LTCC", len(query + gallery), 493 + 7050, "test pictures")
    clothes = {s.path: os.path.basename(s.path).split("_")[1] for s in query + gallery}
    return replace(benchmark("LTCC", protocols, skipped, notes), clothes=clothes)
