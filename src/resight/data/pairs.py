"""VIPeR, CUHK01, PRID and GRID: people seen from two sides, scored over ten splits."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from resight.base.errors import require
from resight.data import matlab, names
from resight.data.names import benchmark, mostly, read_named, size_notes
from resight.data.pictures import file_named, find_files, pictures_in, subfolders
from resight.data.protocols import EVERYONE, split_off, ten_halves
from resight.data.samples import Dataset, Protocol, Sample, Split, camera_name

CAMERAS = ("cam_a", "cam_b")
PRID_SHARED = 200
"""Up to this number, a person is the same in both of PRID's cameras."""
CUHK01_HALF = 485
GRID_SPLITS = "features_and_partitions.mat"
GRID_STRANGERS = "0000"


def read_viper(root: Path) -> Dataset | None:
    """Gray et al. 2007."""
    skipped: dict[str, str] = {}
    views = _camera_files(root)
    if views and mostly(views[0] + views[1], names.VIPER):
        first = read_named(views[0], names.VIPER, lambda name: (name[1], CAMERAS[0]), skipped)
        second = read_named(views[1], names.VIPER, lambda name: (name[1], CAMERAS[1]), skipped)
    elif sides := _one_folder(root, names.VIPER_FLAT, CAMERAS, skipped):
        first, second = sides
    else:
        return None
    notes = size_notes("VIPeR", len(first + second), 1264)
    return benchmark("VIPeR", _usual_protocols(first, second), skipped, notes)


def read_cuhk01(root: Path) -> Dataset | None:
    """Li et al. 2012. A person's first two shots are from camera A, and the others from B."""
    skipped: dict[str, str] = {}
    if not (sides := _one_folder(root, names.CUHK01, ("a", "a", "b", "b"), skipped)):
        return None
    first, second = sides
    halves, everyone = _usual_protocols(first, second)
    single = replace(
        halves,
        name="single-shot",
        about="the ten splits, with one gallery picture of each person, drawn ten times",
        single_shot=True,
    )
    early = {f"{number:04d}" for number in range(1, CUHK01_HALF + 1)}
    late = Protocol(
        "second-half", f"the people from {CUHK01_HALF + 1} on", (split_off(early, first, second),)
    )
    notes = size_notes("CUHK01", len(first + second), 3884)
    return benchmark("CUHK01", [halves, single, late, everyone], skipped, notes)


def read_prid(root: Path) -> Dataset | None:
    """Hirzer et al. 2011: single_shot has a picture for each person, and multi_shot a folder."""
    inside = subfolders(root)
    if not (views := _camera_files(inside.get("single_shot") or inside.get("multi_shot") or root)):
        return None
    paths = views[0] + views[1]
    as_pictures = {path: f"{Path(path).parent.name}.png" for path in paths}
    by_tracklet = mostly(list(as_pictures.values()), names.PRID)
    if not (by_tracklet or mostly(paths, names.PRID)):
        return None
    skipped: dict[str, str] = {}
    first: list[Sample] = []
    second: list[Sample] = []
    for samples, view, camera in zip((first, second), views, CAMERAS):
        for path in view:
            if name := names.PRID.fullmatch(as_pictures[path] if by_tracklet else Path(path).name):
                person = name[1] if int(name[1]) <= PRID_SHARED else f"{camera}-{name[1]}"
                samples.append(Sample(path, person, camera))
            else:
                skipped[path] = "it is not named after a person, as person_0001"
    back = Split([], _matched(second, first), first)
    protocols = [
        *_usual_protocols(first, second),
        Protocol("b-to-a", "everyone, with camera B's people looked for in camera A", (back,)),
    ]
    seen = {sample.path: f"{sample.camera}/{sample.person}" for sample in first + second}
    notes = size_notes("PRID", len(set(seen.values())), 385 + 749, "views of a person")
    if "single_shot" in inside and "multi_shot" in inside:
        notes += (f"These are PRID's single shots. For its tracklets give {inside['multi_shot']}.",)
    dataset = benchmark("PRID", protocols, skipped, notes)
    return replace(dataset, layout="PRID multi-shot", tracklets=seen) if by_tracklet else dataset


def read_grid(root: Path) -> Dataset | None:
    """Loy et al. 2009. The gallery's person 0000 is 775 people who match no query."""
    inside = subfolders(root)
    if not {"probe", "gallery"} <= inside.keys():
        return None
    sides = [list(find_files(inside[name])) for name in ("probe", "gallery")]
    if not mostly(sides[0] + sides[1], names.GRID):
        return None
    skipped: dict[str, str] = {}
    probe, gallery = (
        read_named(side, names.GRID, lambda name: (name[1], camera_name(name[2])), skipped)
        for side in sides
    )
    notes = size_notes("GRID", len(probe + gallery), 1275)
    probe = [sample for sample in probe if sample.person != GRID_STRANGERS]
    halves, everyone = _usual_protocols(probe, gallery)
    if file := file_named(root, GRID_SPLITS):
        splits = _grid_splits(file, probe, gallery)
        halves = Protocol(halves.name, "the mean over the makers' splits", splits)
    else:
        notes += (f"{GRID_SPLITS} is not in {root}, so the ten splits are not the makers' own.",)
    dataset = benchmark("GRID", [halves, everyone], skipped, notes)
    return replace(dataset, strangers=GRID_STRANGERS)


def _grid_splits(file: Path, probe: list[Sample], gallery: list[Sample]) -> tuple[Split, ...]:
    """Each cell of trainIdxAll is a record whose third field lists the people to train on."""
    with matlab.variable(file, "trainIdxAll") as cells:
        halves = [{f"{int(n):04d}" for n in cell.flat[0][2].flat} for cell in cells.flat]
    people = {sample.person for sample in probe}
    require(
        halves and all(half and half < people for half in halves),
        f"The splits in {file} do not fit the {len(people)} people of the probe folder. "
        "Get a whole copy of GRID.",
    )
    return tuple(split_off(half, probe, gallery, n) for n, half in enumerate(halves, 1))


def _usual_protocols(first: list[Sample], second: list[Sample]) -> list[Protocol]:
    """The first side's people are looked for in the second, where others are wrong matches."""
    query = _matched(first, second)
    about = "the mean over ten splits that each test half of the people"
    return [
        Protocol("ten-splits", about, ten_halves(query, second), seeded=True),
        Protocol(EVERYONE, "all the people at once", (Split([], query, second),)),
    ]


def _matched(samples: list[Sample], others: list[Sample]) -> list[Sample]:
    people = {sample.person for sample in others}
    return [sample for sample in samples if sample.person in people]


def _camera_files(root: Path) -> list[list[str]] | None:
    inside = subfolders(root)
    if not set(CAMERAS) <= inside.keys():
        return None
    return [list(find_files(inside[camera])) for camera in CAMERAS]


def _one_folder(
    root: Path, pattern: re.Pattern[str], cameras: tuple[str, ...], skipped: dict[str, str]
) -> tuple[list[Sample], list[Sample]] | None:
    """Each camera's pictures, from names of a person and a shot. `cameras` has each shot's."""
    paths = pictures_in(root)
    if not mostly(paths, pattern):
        return None
    samples = read_named(paths, pattern, lambda name: (name[1], cameras[int(name[2]) - 1]), skipped)
    # Pictures that are only numbered have such names too, but not for person after person.
    whole = sum(n >= len(cameras) for n in Counter(sample.person for sample in samples).values())
    if whole < 2 or whole * len(cameras) < len(samples) / 2:
        return None
    return (
        [sample for sample in samples if sample.camera == cameras[0]],
        [sample for sample in samples if sample.camera != cameras[0]],
    )
