"""Sequences with MOT ground truth, and the data set that their crops make."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from resight.base.errors import require
from resight.data.names import research_only
from resight.data.pictures import file_named, find_files, subfolders, unwrapped
from resight.data.protocols import EVERYONE, with_protocols
from resight.data.public import FOLDERS
from resight.data.samples import Dataset, Protocol, Sample, Split, by_person, camera_name
from resight.data.splits import held_out

_DETECTOR = re.compile(r"-(DPM|FRCNN|SDP)$", re.IGNORECASE)
"""MOT17 has each sequence three times, with another detector's boxes in each."""


def truth_file(sequence: Path) -> Path | None:
    folder = next((at for name in ("gt", "GT", "Gt") if (at := sequence / name).is_dir()), None)
    return file_named(folder, "gt.txt") if folder else None


def find_sequences(root: Path) -> dict[str, Path]:
    """By name: the folder itself, or those one or two levels down, that have a gt/gt.txt."""
    *wrappers, inner = unwrapped(root)
    if {"query", "gallery", *FOLDERS} & subfolders(inner).keys():
        return {}  # a set of crops, which may keep its footage beside them
    level = [*wrappers, inner]
    found: dict[str, Path] = {}
    for depth in range(3):
        for folder in filter(truth_file, level):
            name = _DETECTOR.sub("", folder.name)
            first = found.setdefault(name, folder)
            require(
                first.parent == folder.parent,
                f"{first} and {folder} have one name. Give the folder that holds one of them.",
            )
        if found or depth == 2:
            break
        above = level if depth else [inner]
        level = sorted(each for folder in above for each in subfolders(folder).values())
    return found


def from_crops(crops: Mapping[str, Path]) -> Dataset:
    """`crops` has each sequence's folder of TRACK/FRAME pictures.

    Neighbouring frames are nearly one picture, so a track's first third is looked for among the
    last thirds.
    """
    samples = [
        Sample(path, f"{name}/{Path(path).parent.name}", camera_name(name))
        for name, folder in crops.items()
        for path in find_files(folder)
    ]
    require(samples, f"The ground truth of {', '.join(crops)} has no person who is in clear view.")
    people = by_person(samples)
    long = [person for person, own in people.items() if len(own) >= 3]

    def split(tested: set[str | None]) -> tuple[Split]:
        tracks = [own for person, own in people.items() if person in tested]
        train = [sample for sample in samples if sample.person not in tested]
        query = [sample for own in tracks for sample in own[: len(own) // 3]]
        gallery = [sample for own in tracks for sample in own[-(len(own) // 3) :]]
        return (Split(train, query, gallery),)

    about = "the first third of each track against the last thirds, for"
    quarter = split(held_out(long, len(people)))
    protocols = [
        Protocol("held-out", f"{about} a quarter of the people", quarter, seeded=True),
        Protocol(EVERYONE, f"{about} all the people", (split(set(long))[0]._replace(train=[]),)),
    ]
    is_public = any(re.fullmatch(r"MOT[0-9]{2}-[0-9]{2}", name, re.IGNORECASE) for name in crops)
    terms = research_only("MOTChallenge") if is_public else ()
    notes = (f"The sequences with ground truth are {', '.join(crops)}.",)
    dataset = with_protocols("MOT sequences", protocols)
    return replace(dataset, notes=notes, terms=terms, same_camera=True)
