"""What a data set holds, and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from resight.base.errors import option
from resight.base.progress import progress
from resight.data.pictures import decode_files
from resight.data.samples import SPLITS, Dataset, Sample
from resight.data.splits import LEAST_PEOPLE


class Unmatched(NamedTuple):
    """Of so many queries, how many have no right match, by cause."""

    queries: int
    absent: int
    own_camera: int
    own_clothes: int

    @property
    def is_all(self) -> bool:
        return self.absent + self.own_camera + self.own_clothes == self.queries


def describe(dataset: Dataset) -> dict[str, Any]:
    """The counts and the problems. No picture is opened."""
    found: dict[str, Any] = {split: counts(getattr(dataset, split)) for split in SPLITS}
    if dataset.tracklets:
        for split in ("query", "gallery"):
            found[split]["tracklets"] = len(dataset.one_a_tracklet(getattr(dataset, split)))
    protocols = [
        {"name": each.name, "about": each.about, "splits": [split.number for split in each.splits]}
        for each in dataset.chosen
    ]
    return {
        "layout": dataset.layout,
        **found,
        "protocols": protocols,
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
    people = Counter(sample.person for sample in dataset.train)
    if training and len(people) < 2:
        found.append(f"The training split has {len(people)} people; training needs two or more.")
    if shared := people.keys() & {sample.person for sample in dataset.query}:
        found.append(f"{len(shared)} people are both trained on and queried: scores will flatter.")
    obstacle = scoring_obstacle(dataset)
    found += [] if obstacle else _scoring_problems(dataset)
    if dataset.seeded_split:
        pictures = Counter(sample.person for sample in dataset.samples)
        if alone := sum(count == 1 for count in pictures.values()):
            found.append(
                f"{alone} of {len(pictures)} people have one picture, so they give no query. "
                "Add a second picture of each."
            )
    return [*found, obstacle] if obstacle else found


def _scoring_problems(dataset: Dataset) -> list[str]:
    lost = _unmatched(dataset)
    causes = (
        (lost.absent, "have no match in the gallery", ""),
        (lost.own_camera, "have matches only from their own camera", f" {_same_camera_mend()}"),
        (lost.own_clothes, "have matches only in the same clothes", ""),
    )
    found = [
        f"{count} of {lost.queries} queries {cause}, and scoring skips them.{mend}"
        for count, cause, mend in causes
        if count
    ]
    if dataset.camera_filter:
        return found
    off = f"the same-camera filter is off for all {lost.queries} queries, and scores will flatter."
    if dataset.same_camera:
        return [*found, f"Matches from a query's own camera count: {off}"]
    cameras = {sample.camera for sample in dataset.query + dataset.gallery}
    cause = "Not every picture has a" if None in cameras else "Every picture is from one"
    mend = (
        "Tell cameras apart as PERSON/cam1/picture, in a CSV's camera column, or by a folder "
        f"each and {option('folders', 'camera')}."
    )
    return [*found, f"{cause} camera, so {off} {mend}"]


def scoring_obstacle(dataset: Dataset) -> str | None:
    """Why the set cannot be scored, if it cannot."""
    if not dataset.query or not dataset.gallery:
        if not dataset.seeded_split:
            return "The set has no query or no gallery pictures, so it cannot be scored."
        return (
            f"Nobody is held out for scoring: that takes {LEAST_PEOPLE} or more people, with two "
            "or more pictures each (from different cameras, where cameras are known)."
        )
    lost = _unmatched(dataset)
    if not lost.is_all:
        return None
    if lost.own_clothes:
        return (
            f"None of the {lost.queries} queries has a match in other clothes. "
            f"To count any clothes, give {option('protocol', 'standard')}."
        )
    if lost.own_camera:
        return (
            f"For {lost.own_camera} of {lost.queries} queries, the query and all its matches are "
            f"from one camera, and scoring ignores such matches. {_same_camera_mend()}"
        )
    return "No query's person is in the gallery, so the set cannot be scored."


def _same_camera_mend() -> str:
    return f"Add pictures from another camera, or evaluate with {option('same_camera')}."


def _unmatched(dataset: Dataset) -> Unmatched:
    clothes = dataset.clothes if dataset.chosen and dataset.chosen[0].other_clothes else {}
    seen = defaultdict(set)
    for sample in dataset.gallery:
        seen[sample.person].add((sample.camera, clothes.get(sample.path)))
    queries, filtered = dataset.one_a_tracklet(dataset.query), dataset.camera_filter
    absent = own_camera = own_clothes = 0
    for path, person, camera in queries:
        worn = {outfit for where, outfit in seen[person] if not filtered or where != camera}
        if not seen[person]:
            absent += 1
        elif not worn:
            own_camera += 1
        elif clothes and worn == {clothes[path]}:
            own_clothes += 1
    return Unmatched(len(queries), absent, own_camera, own_clothes)
