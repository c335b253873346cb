"""Opening any data set, also one whose pictures must first be cut from footage."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from resight.base.types import StrPath
from resight.data import checks, layouts, sequences
from resight.data.derived import derived_folder
from resight.data.own import Folders
from resight.data.protocols import choose
from resight.data.samples import Dataset


def read_dataset(
    data: StrPath | Dataset,
    folders: Folders = "person",
    *,
    protocol: str | None = None,
    split: int | None = None,
) -> Dataset:
    """The data set in a folder or a CSV file.

    Args:
        data: The folder or the file.
        folders: What subfolders stand for, in a set that is no known benchmark.
        protocol: One of a benchmark's protocols, in place of its usual one.
        split: One of the protocol's splits, from 1. Training otherwise uses the first.

    Example:
        >>> len(read_dataset("people").query)
        6
    """
    if not isinstance(data, Dataset):
        root = Path(os.path.abspath(data))
        found = sequences.find_sequences(root) if root.is_dir() else {}
        if found:
            dataset = sequences.from_crops({name: _crops(at) for name, at in found.items()})
        else:
            dataset = layouts.read_layout(data, folders)
        data = replace(dataset, name=root.name)
    return choose(data, protocol, split)


def inspect_data(
    data: StrPath | Dataset,
    folders: Folders = "person",
    *,
    protocol: str | None = None,
    split: int | None = None,
) -> dict[str, Any]:
    """Read a data set, decode every picture, and report the counts and the problems.

    Args:
        data: A folder or a CSV file.
        folders: What subfolders stand for, "person" or "camera".
        protocol: One of a benchmark's protocols, in place of its usual one.
        split: One of a benchmark's splits, from 1.

    Example:
        >>> found = inspect_data("people")
    """
    dataset = read_dataset(data, folders, protocol=protocol, split=split)
    return checks.describe(dataset.without(checks.unreadable(dataset.samples)))


def _crops(sequence: Path) -> Path:
    from resight.video import truth

    file = sequences.truth_file(sequence)
    assert file
    sources = [file, *sequence.glob("*.ini"), *map(Path, truth.footage(sequence))]
    write = partial(truth.write_crops, sequence, file)
    return derived_folder("mot", "crops", sources, write, f"Cutting the people of {sequence.name}")
