"""Readers for users' own pictures: folders and CSV files."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from resight.base.errors import ResightError, require
from resight.base.types import StrPath
from resight.data import doubts
from resight.data.pictures import SUFFIXES, find_files, subfolders, unwrapped
from resight.data.public import JUNK, in_person_folder, parse_name
from resight.data.samples import SPLITS, Dataset, Sample, camera_name
from resight.data.splits import pick_queries, split_people
from resight.data.tables import read_table

Folders = Literal["person", "camera"]
"""What the first level of subfolders stands for."""


def list_files(
    paths: StrPath | Iterable[StrPath],
    folders: Folders | None = None,
    camera: str | None = None,
    suffixes: Collection[str] | None = SUFFIXES,
    skipped: dict[str, str] | None = None,
) -> Iterator[Sample]:
    """The named files and those under the named folders, with what the subfolders say of them."""
    camera = camera_name(camera)
    require(
        not (camera and folders == "camera"), "Give either --camera or --folders camera, not both."
    )
    roots = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    for root in roots:
        require(root.exists(), f"{root} does not exist.")

    def under(root: Path) -> Iterator[Sample]:
        for path in find_files(root, suffixes, skipped):
            found = in_person_folder(path, root) if folders else None
            if found is None:
                yield Sample(path, None, camera)
            elif folders == "camera":
                yield Sample(path, None, camera_name(found.person))
            else:
                yield Sample(path, found.person, camera or found.camera)

    return (
        sample
        for root in roots
        for sample in (under(root) if root.is_dir() else [Sample(str(root), None, camera)])
    )


def read_folders(root: Path, folders: Folders) -> Dataset:
    """A folder a person; a folder a camera with names PERSON_...; or names PERSON_cCAMERA."""
    root = _looked_through(root, folders)
    found = list(list_files(root, folders))
    require(found, f"{root} holds no pictures.")
    doubts.refuse_part_of_benchmark(root, found)
    if not any(sample.person or sample.camera for sample in found):
        layout, why = "named pictures", "its name does not start with PERSON_cCAMERA"
        found = [parse_name(sample.path) or sample for sample in found]
    elif folders == "camera":
        layout, why = "a folder a camera", "it is not CAMERA/PERSON_... or CAMERA/PERSON/..."
        found = [sample._replace(person=_person_under_camera(sample, root)) for sample in found]
    else:
        layout, why = "a folder a person", "it is not in a person's folder"
    samples = [sample for sample in found if sample.person not in (None, JUNK)]
    require(
        samples,
        f"Cannot tell who is in the pictures of {root}. Put them in a folder a person, "
        "name them PERSON_cCAMERA_..., or list them in a CSV with the columns path and person.",
    )
    if folders == "person":
        doubts.refuse_unless_people(root, samples)
    elif layout == "a folder a camera":
        doubts.refuse_unless_cameras(root, samples)
    skipped = {sample.path: why for sample in found if sample.person is None}
    return replace(split_people(layout, samples), skipped=skipped)


def _looked_through(root: Path, folders: Folders) -> Path:
    """The folder inside any wrapping ones. An only person, or an only camera, is not one."""
    *above, inner = unwrapped(root)
    if not above:
        return root
    if not (inside := subfolders(inner)):
        is_named = folders == "person" and any(map(parse_name, find_files(inner)))
        return inner if is_named else above[-1]
    if folders == "person":
        return inner
    holds_cameras = all(map(doubts.VIEW.fullmatch, inside)) or any(map(subfolders, inside.values()))
    return inner if holds_cameras else above[-1]


def _person_under_camera(sample: Sample, root: Path) -> str | None:
    _, *rest = Path(sample.path).relative_to(root).parts
    if len(rest) > 1:
        return rest[0]
    return rest[0].partition("_")[0] if rest and "_" in rest[0] else None


def read_csv(file: Path) -> Dataset:
    """Columns path and person, and optionally camera and split. Paths start at the file."""
    splits: dict[str, dict[str, Sample]] = {name: {} for name in ("", *SPLITS, "test")}
    for line, row in read_table(file, ("path", "person")):
        where = f"{file}, line {line}"
        for column in ("path", "person"):
            require(row.get(column), f"{where}: the {column} is empty.")
        split = row.get("split", "").lower()
        require(split in splits, f"{where}: split {split!r} is not train, query, gallery or test.")
        path = os.path.normpath(os.path.join(file.parent, row["path"].replace("\\", "/")))
        sample = Sample(path, row["person"], camera_name(row.get("camera")))
        if splits[split].setdefault(path, sample) != sample:
            raise ResightError(f"{where}: {row['path']} is listed with another person or camera.")
    unsplit, train, query, gallery, test = (list(found.values()) for found in splits.values())
    if not (train or query or gallery or test):
        require(unsplit, f"{file} has no rows below its header.")
        return split_people("CSV", unsplit)
    if unsplit:
        raise ResightError(f"{file}: {unsplit[0].path} has no split. Fill in all splits, or none.")
    more_queries, more_gallery = pick_queries(test)
    return Dataset(
        "CSV", train, query + more_queries, gallery + more_gallery, seeded_split=bool(test)
    )
