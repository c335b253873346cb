"""Choosing a reader by looking at the folder."""

import os
from dataclasses import replace
from pathlib import Path

from resight.base.errors import ResightError, require
from resight.base.types import StrPath
from resight.data import cuhk03
from resight.data.own import Folders, read_csv, read_folders
from resight.data.pictures import find_files, subfolders
from resight.data.public import read_msmt17, read_occluded_lists, read_three_folders
from resight.data.samples import Dataset

READERS = (read_msmt17, read_occluded_lists, read_three_folders)


def read_dataset(data: StrPath | Dataset, folders: Folders = "person") -> Dataset:
    """The data set in a folder or a CSV file. No picture is opened."""
    if isinstance(data, Dataset):
        return data
    root = Path(os.path.abspath(data))
    if root.is_file():
        return read_csv(root)
    if not root.exists() and root.name in ("detected", "labeled"):
        root = cuhk03.unpack(root.parent, root.name) or root
    require(root.is_dir(), f"{data} does not exist. Give a data set's folder or a CSV file.")
    return read_structured(root) or read_folders(root, folders)


def read_structured(root: Path) -> Dataset | None:
    """The set in `root` if lists or split folders describe it, also one folder further down."""
    for reader in READERS:
        if found := reader(root):
            return found
    inside = subfolders(root)
    if detected := inside.get("detected") or cuhk03.unpack(root, "detected"):
        hint = f"These are CUHK03's detected boxes. For the labelled ones give {root / 'labeled'}."
        if found := read_three_folders(detected):
            return replace(found, notes=(hint,))
    tables = list(filter(_lists_people, sorted(root.glob("[!.]*.[cC][sS][vV]"))))
    if len(tables) > 1:
        raise ResightError(f"{root} holds several CSV files. Name one, such as {tables[0]}.")
    if tables:
        return read_csv(tables[0])
    if len(inside) == 1 and not any(Path(path).parent == root for path in find_files(root)):
        return read_structured(*inside.values())
    return None


def _lists_people(table: Path) -> bool:
    with table.open("rb") as stream:
        start = stream.read(4096).lower().replace(b"\0", b"")
    return b"path" in start and b"person" in start
