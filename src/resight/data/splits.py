"""A seeded split, for sets that come without one."""

import os
from collections import defaultdict

from resight.data.samples import Dataset, Sample, by_person, digest, knows_cameras

TEST_SHARE = 0.25
LEAST_PEOPLE = 4
"""Two to train on and two to tell apart."""


def split_people(layout: str, samples: list[Sample]) -> Dataset:
    """Hold out a quarter of the people, among those who can be both query and match."""
    people = by_person(samples)
    cameras = knows_cameras(samples, least=2)
    fit = [person for person, own in people.items() if _can_match(own, cameras)]
    held = held_out(fit, len(people))
    query, gallery = pick_queries([sample for sample in samples if sample.person in held])
    train = [sample for sample in samples if sample.person not in held]
    return Dataset(layout, train, query, gallery, seeded_split=True)


def held_out(fit: list[str | None], people: int) -> set[str | None]:
    """A quarter of so many people, from those who are fit for a test."""
    wanted = max(2, round(people * TEST_SHARE)) if people >= LEAST_PEOPLE else 0
    return set(sorted(fit, key=lambda person: digest([person]))[:wanted])


def pick_queries(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    """One query for each person and camera, as long as every query keeps a match."""
    cameras = knows_cameras(samples, least=2)
    query = []
    for own in by_person(samples).values():
        if not _can_match(own, cameras):
            continue
        views = defaultdict(list)
        for sample in sorted(own, key=lambda sample: digest([os.path.basename(sample.path)])):
            views[sample.camera if cameras else None].append(sample)
        spare = [view[0] for view in views.values() if len(view) > 1]
        query += spare or [next(iter(views.values()))[0]]
    chosen = set(query)
    return query, [sample for sample in samples if sample not in chosen]


def _can_match(own: list[Sample], cameras: bool) -> bool:
    return len({sample.camera for sample in own} if cameras else own) > 1
