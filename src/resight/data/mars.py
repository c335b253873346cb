"""MARS (Zheng et al. 2016), whose queries and gallery are tracklets."""

import os
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from resight.base.errors import ResightError, require
from resight.data import matlab, names
from resight.data.names import benchmark, read_named
from resight.data.pictures import file_named, find_files, subfolders
from resight.data.samples import Dataset, Protocol, Sample, Split

JUNK, STRANGERS = "00-1", "0000"
QUERIES, TRACKLETS = "query_IDX.mat", "tracks_test_info.mat"

View = tuple[int, int]
"""A person's number and a camera's."""


def read_mars(root: Path) -> Dataset | None:
    inside = subfolders(root)
    if not {"bbox_train", "bbox_test"} & inside.keys():
        return None
    skipped: dict[str, str] = {}
    train, test = (_frames(inside.get(name), skipped) for name in ("bbox_train", "bbox_test"))
    require(
        len(train) + len(test) > len(skipped),
        f"{root} has MARS's folders, but not its names, such as 0001/0001C1T0001F001.jpg. "
        "List the pictures in a CSV with the columns path, person, camera and split.",
    )
    tracklets: dict[str, str] = {}
    views: dict[View, set[str]] = defaultdict(set)
    for path, person, camera in test:
        tracklets[path] = sys.intern(os.path.basename(path).upper().partition("F")[0])
        views[int(str(person)), int(str(camera))].add(tracklets[path])

    notes: tuple[str, ...] = ()
    lists = inside.get("info", root)
    if test and (listed := file_named(lists, QUERIES)):
        asked = _makers_queries(listed, views)
        name, about = "tracklets", "the makers' query tracklets against all the test tracklets"
    else:
        asked = {min(own) for (person, _), own in views.items() if person}
        name, about = "first-tracklets", "each person's first tracklet in each camera against all"
        notes = (
            f"{root} has no info/{QUERIES}, so the queries are not the makers' and scores cannot "
            "be compared with published ones. The info folder comes with their MARS-evaluation.",
        )
    query = [sample for sample in test if tracklets[sample.path] in asked]
    rest = [sample for sample in test if tracklets[sample.path] not in asked]
    apart = "the same, with no query in the gallery, as torchreid has it"
    protocols = [
        Protocol(name, about, (Split(train, query, test),), seeded=bool(notes)),
        Protocol("queries-apart", apart, (Split(train, query, rest),), seeded=bool(notes)),
    ]
    dataset = benchmark("MARS", protocols, skipped, notes)
    return replace(dataset, tracklets=tracklets, strangers=STRANGERS)


def _frames(folder: Path | None, skipped: dict[str, str]) -> list[Sample]:
    paths = find_files(folder) if folder else ()
    samples = read_named(paths, names.MARS, lambda name: (sys.intern(name[1]), name[2]), skipped)
    return [sample for sample in samples if sample.person != JUNK]


def _makers_queries(file: Path, views: dict[View, set[str]]) -> set[str]:
    """The queries are rows of a table that lists the tracklets in the order of their names."""
    if (table := file_named(file.parent, TRACKLETS)) is None:
        raise ResightError(f"{file} needs {TRACKLETS} beside it. Copy MARS's whole info folder.")
    with matlab.variable(table, "track_test_info") as found:
        rows = [(int(person), int(camera)) for _, _, person, camera in found]
    listed = Counter(view for view in rows if view[0] >= 0)
    for view in sorted(listed.keys() | views.keys()):
        require(
            listed[view] == len(views.get(view, ())),
            f"{table} lists {listed[view]} tracklet(s) of person {view[0]:04d} in camera "
            f"{view[1]}, and bbox_test has {len(views.get(view, ()))}. Get a whole copy of MARS.",
        )
    waiting = {view: iter(sorted(own)) for view, own in views.items()}
    by_row = {row: next(waiting[view]) for row, view in enumerate(rows, 1) if view in waiting}
    with matlab.variable(file, "query_IDX") as numbers:
        return {by_row[int(row)] for row in numbers.flat}
