"""Choosing a reader by looking at the folder."""

import os
from dataclasses import replace
from pathlib import Path

from resight.base.errors import ResightError, require
from resight.base.types import StrPath
from resight.data import cuhk03
from resight.data.clothes import read_ltcc, read_prcc
from resight.data.mars import read_mars
from resight.data.own import Folders, read_csv, read_folders
from resight.data.pairs import read_cuhk01, read_grid, read_prid, read_viper
from resight.data.pictures import subfolders, unwrapped
from resight.data.public import read_msmt17, read_occluded_lists, read_three_folders
from resight.data.samples import Dataset

READERS = (
    read_msmt17,
    read_occluded_lists,
    read_mars,
    read_prcc,
    read_ltcc,
    read_grid,
    read_prid,
    read_viper,
    read_cuhk01,
    read_three_folders,
)
"""The last takes any folder with a train, query or gallery in it, as several others have."""


def read_layout(data: StrPath, folders: Folders = "person") -> Dataset:
    """The data set in a folder or a CSV file. No picture is opened."""
    root = Path(os.path.abspath(data))
    if root.is_file():
        return read_csv(root)
    if not root.exists() and root.name in ("detected", "labeled"):
        root = cuhk03.unpack(root.parent, root.name) or root
    require(root.is_dir(), f"{data} does not exist. Give a data set's folder or a CSV file.")
    return read_structured(root) or read_folders(root, folders)


def read_structured(root: Path) -> Dataset | None:
    """The set in `root` if lists or split folders describe it, also inside wrapping folders."""
    return next(filter(None, map(_read_level, unwrapped(root))), None)


def _read_level(root: Path) -> Dataset | None:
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
    return read_csv(tables[0]) if tables else None


def _lists_people(table: Path) -> bool:
    with table.open("rb") as stream:
        start = stream.read(4096).lower().replace(b"\0", b"")
    return b"path" in start and b"person" in start
