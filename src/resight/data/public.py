"""Readers for the public benchmarks' layouts. Each returns None for a folder that is not its."""

import os
import re
from pathlib import Path

from resight.base.errors import ResightError, require
from resight.data.doubts import CAMERA_FOLDER, refuse_part_of_benchmark, refuse_unless_people
from resight.data.names import research_only, size_notes
from resight.data.pictures import find_files, subfolders, unwrapped
from resight.data.samples import SPLITS, Dataset, Sample, camera_name
from resight.data.splits import pick_queries
from resight.data.tables import read_text

FOLDERS = ("bounding_box_train", "query", "bounding_box_test")
VERI_FOLDERS = ("image_train", "image_query", "image_test")
JUNK = "-1"
_NAME = re.compile(r"(.+?)_c([0-9]+)", re.IGNORECASE)
_MARKET = re.compile(r"[0-9]{4}_c[0-9]s[0-9]_[0-9]{6}_[0-9]{2}\.")
_DUKE = re.compile(r"[0-9]{4}_c[0-9]_f[0-9]{7}\.")
_VERI = re.compile(r"[0-9]{4}_c[0-9]{3}_[0-9]{8}_[0-9]+\.", re.IGNORECASE)


def parse_name(path: str) -> Sample | None:
    """The sample that a name starting PERSON_cCAMERA describes."""
    match = _NAME.match(os.path.basename(path))
    return Sample(path, match[1], camera_name(match[2])) if match else None


def in_person_folder(path: str, root: Path) -> Sample | None:
    """The sample for PERSON/picture, with the camera if a subfolder or the name gives it."""
    person, *rest = path[len(os.fspath(root)) :].lstrip(os.sep).split(os.sep)
    if not rest:
        return None
    if len(rest) > 1 and CAMERA_FOLDER.fullmatch(rest[0]):
        return Sample(path, person, camera_name(rest[0]))
    named = parse_name(path)
    return named if named and named.person == person else Sample(path, person)


def read_three_folders(root: Path) -> Dataset | None:
    """Market-1501, DukeMTMC-reID, Occluded-Duke, CUHK03-NP, VeRi-776, and any set like them."""
    inside = subfolders(root)
    folders = [
        next((inside[name] for name in spellings if name in inside), None)
        for spellings in zip(FOLDERS, VERI_FOLDERS, SPLITS)
    ]
    if folders[1] and not folders[2]:
        folders[2] = inside.get("test")
    if not any(folders):
        return None
    skipped: dict[str, str] = {}

    def read(folder: Path | None) -> list[Sample]:
        if folder is None:
            return []
        samples = []
        if (twice := unwrapped(folder)[:2][-1]).name.lower() == folder.name.lower():
            folder = twice  # each folder was unpacked from an archive of its own
        for path in find_files(folder):
            if (sample := in_person_folder(path, folder) or parse_name(path)) is None:
                skipped[path] = "its name does not start with PERSON_cCAMERA"
            elif sample.person != JUNK:
                samples.append(sample)
        refuse_part_of_benchmark(folder, samples)
        refuse_unless_people(folder, samples)
        return samples

    train, query, gallery, extra = map(read, [*folders, inside.get("gt_bbox")])
    used = {*folders, inside.get("gt_bbox")}
    if seeded := "test" in inside and not (query or gallery):
        used.add(inside["test"])
        query, gallery = pick_queries(read(inside["test"]))
    unused = [each.name for each in inside.values() if each not in used and any(find_files(each))]
    notes: tuple[str, ...] = ()
    if unused:
        notes += (f"The pictures in {', '.join(sorted(unused))} are not used.",)
    name = _benchmark_name(root, train, query, gallery)
    if name == "VeRi-776":
        notes += size_notes(name, len(query + gallery), 1678 + 11_579, "test pictures")
    if name == "Market-1501":
        notes += size_notes(name, len(query), 3368, "queries")
    terms = research_only(name) if name else ()
    layout, strangers = name or "three folders", "0000" if name == "Market-1501" else None
    return Dataset(
        layout, train, query, gallery, extra, skipped, notes, terms, seeded, strangers=strangers
    )


def _benchmark_name(root: Path, *splits: list[Sample]) -> str | None:
    train, query, gallery = ({os.path.basename(s.path) for s in split} for split in splits)
    names = train | query | gallery
    if names and all(map(_MARKET.match, names)):
        return "Market-1501"
    if names and all(map(_DUKE.match, names)):
        return "Occluded-Duke" if query & gallery else "DukeMTMC-reID"
    if names and all(map(_VERI.match, names)):
        return "VeRi-776"
    if root.name.lower() in ("detected", "labeled", "labelled"):
        return "CUHK03-NP " + ("detected" if root.name.lower() == "detected" else "labelled")
    return None


def read_occluded_lists(root: Path) -> Dataset | None:
    """Occluded-Duke as three lists of names over a DukeMTMC-reID tree."""
    near = [root, *subfolders(root).values()]
    lists = next((at for at in near if all((at / f"{s}.list").is_file() for s in SPLITS)), None)
    if lists is None:
        return None
    tree = next((at for at in [*near, root.parent] if (at / FOLDERS[2]).is_dir()), None)
    if tree is None:
        raise ResightError(f"The lists in {lists} need DukeMTMC-reID's three folders beside them.")

    def read(split: str, folder: str) -> list[Sample]:
        samples = []
        for name in read_text(lists / f"{split}.list").split():
            path = tree / folder / name
            sample = parse_name(str(path if path.exists() else tree / FOLDERS[2] / name))
            if sample is None:
                raise ResightError(f"{lists / split}.list: {name!r} is not a DukeMTMC name.")
            samples.append(sample)
        return samples

    train, query, gallery = map(read, SPLITS, FOLDERS)
    return Dataset("Occluded-Duke", train, query, gallery, terms=research_only("Occluded-Duke"))


def read_msmt17(root: Path) -> Dataset | None:
    """MSMT17 V1 or V2. The validation list joins the training list, as in BCD-Net."""
    if not (root / "list_train.txt").is_file():
        return None
    second = (root / "mask_train_v2").is_dir()
    train, test = ("mask_train_v2", "mask_test_v2") if second else ("train", "test")
    require((root / train).is_dir(), f"{root} has MSMT17's lists but no train or mask_train_v2.")

    def read(split: str, folder: str, prefix: str) -> list[Sample]:
        file, samples = root / f"list_{split}.txt", []
        for number, line in enumerate(read_text(file).splitlines(), 1):
            if match := re.fullmatch(r"\s*(\S+?_[0-9]+_([0-9]+)_\S+)\s+([0-9]+)\s*", line):
                path = os.path.join(root, folder, match[1])
                samples.append(Sample(path, prefix + match[3], camera_name(match[2])))
            else:
                require(not line.strip(), f"{file}, line {number}: expected a path and a person.")
        return samples

    # Both halves number their people from 0.
    return Dataset(
        "MSMT17 V2" if second else "MSMT17 V1",
        read("train", train, "train-") + read("val", train, "train-"),
        read("query", test, "test-"),
        read("gallery", test, "test-"),
        terms=research_only("MSMT17"),
    )
