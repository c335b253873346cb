"""What a data set holds, and what is wrong with it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from resight.base.progress import progress
from resight.base.types import StrPath
from resight.data.layouts import read_dataset
from resight.data.own import Folders
from resight.data.pictures import decode_files
from resight.data.samples import SPLITS, Dataset, Sample
from resight.data.splits import LEAST_PEOPLE


def inspect_data(data: StrPath | Dataset, folders: Folders = "person") -> dict[str, Any]:
    """Read a data set, decode every picture, and report the counts and the problems."""
    dataset = read_dataset(data, folders)
    dataset = dataset.without(unreadable(dataset.samples))
    return {
        "layout": dataset.layout,
        **{split: counts(getattr(dataset, split)) for split in SPLITS},
        "skipped": [{"path": path, "reason": why} for path, why in dataset.skipped.items()],
        "problems": problems(dataset),
        "notes": list(dataset.notes),
    }


def counts(samples: Sequence[Sample]) -> dict[str, int]:
    return {
        "images": len(samples),
        "people": len({sample.person for sample in samples}),
        "cameras": len({sample.camera for sample in samples} - {None}),
    }


def unreadable(samples: Sequence[Sample]) -> dict[str, str]:
    skipped: dict[str, str] = {}
    paths = dict.fromkeys(sample.path for sample in samples)
    with progress("Checking", len(paths)) as advance:
        for _ in decode_files(paths, None, skipped):
            advance(1)
    return skipped


def problems(dataset: Dataset, training: bool = True) -> list[str]:
    found = []
    people = {sample.person for sample in dataset.train}
    if training and len(people) < 2:
        found.append(f"The training split has {len(people)} people; training needs two or more.")
    if shared := people & {sample.person for sample in dataset.query}:
        found.append(f"{len(shared)} people are both trained on and queried: scores will flatter.")
    if obstacle := scoring_obstacle(dataset):
        return [*found, obstacle]
    if lost := len(dataset.query) - _matched_queries(dataset):
        found.append(f"{lost} queries have no match in the gallery, and scoring skips them.")
    if not dataset.camera_filter:
        cameras = {sample.camera for sample in dataset.query + dataset.gallery}
        cause = "Not every picture has a" if None in cameras else "Every picture is from one"
        found.append(f"{cause} camera, so the same-camera filter is off and scores will flatter.")
    return found


def scoring_obstacle(dataset: Dataset) -> str | None:
    """Why the set cannot be scored, if it cannot."""
    if not dataset.query or not dataset.gallery:
        if not dataset.seeded_split:
            return "The set has no query or no gallery pictures, so it cannot be scored."
        return (
            f"Nobody is held out for scoring: that takes {LEAST_PEOPLE} or more people, with two "
            "or more pictures each (from different cameras, where cameras are known)."
        )
    if _matched_queries(dataset):
        return None
    if not {s.person for s in dataset.query} & {s.person for s in dataset.gallery}:
        return "No query's person is in the gallery, so the set cannot be scored."
    return (
        "Each query and all its matches are from one camera, and scoring ignores such matches. "
        "Add pictures from another camera, or leave the cameras out."
    )


def _matched_queries(dataset: Dataset) -> int:
    cameras = defaultdict(set)
    for sample in dataset.gallery:
        cameras[sample.person].add(sample.camera)
    filtered = dataset.camera_filter
    return sum(bool(cameras[q.person] - ({q.camera} if filtered else set())) for q in dataset.query)
