"""Making and choosing the protocols that a benchmark is scored by."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from resight.base.errors import option, require
from resight.data.samples import Dataset, Protocol, Sample, Split, by_person, digest
from resight.data.splits import pick_queries

REPEATS = 10
EVERYONE = "everyone"


def with_protocols(layout: str, protocols: Sequence[Protocol]) -> Dataset:
    """A set whose first protocol is the usual one."""
    return under(Dataset(layout, [], [], [], protocols=tuple(protocols)), protocols)


def under(dataset: Dataset, chosen: Sequence[Protocol]) -> Dataset:
    """The set as these protocols see it. Its three lists are the first one's first split."""
    train, query, gallery, _ = chosen[0].splits[0]
    return replace(dataset, train=train, query=query, gallery=gallery, chosen=tuple(chosen))


def choose(dataset: Dataset, name: str | None = None, split: int | None = None) -> Dataset:
    """Keep one protocol, one split, or both."""
    if name is None and split is None:
        return dataset
    require(
        dataset.protocols,
        f"This set ({dataset.layout}) is scored in one way only. "
        f"Leave out {option('split' if name is None else 'protocol')}.",
    )
    names = ", ".join(each.name for each in dataset.protocols)
    chosen = dataset.chosen
    if name is not None:
        chosen = tuple(each for each in dataset.protocols if each.name == name.lower())
        require(chosen, f"{dataset.layout} has no protocol {name!r}. Choose from {names}.")
    if split is not None:
        numbers = [each.number for each in chosen[0].splits]
        require(
            split in numbers,
            f"{dataset.layout}'s protocol {chosen[0].name} has no split {split}. "
            f"Give {option('split')} one of {', '.join(map(str, numbers))}.",
        )
        # A split's number means the same people only in protocols with as many splits.
        chosen = tuple(
            replace(each, splits=(each.splits[numbers.index(split)],))
            for each in chosen
            if len(each.splits) == len(numbers)
        )
    return under(dataset, chosen)


def with_everyone(dataset: Dataset) -> Dataset:
    """The set with nobody kept for training."""
    if any(each.name == EVERYONE for each in dataset.protocols):
        return choose(dataset, EVERYONE)
    require(dataset.seeded_split, f"{option('everyone')} is for sets without a split of their own.")
    query, gallery = pick_queries(dataset.samples)
    return replace(dataset, train=[], query=query, gallery=gallery)


def split_off(
    learnt: Collection[str | None], query: list[Sample], gallery: list[Sample], number: int = 1
) -> Split:
    """These people are for training, and the others for the test."""
    return Split(
        [sample for sample in query + gallery if sample.person in learnt],
        [sample for sample in query if sample.person not in learnt],
        [sample for sample in gallery if sample.person not in learnt],
        number,
    )


def ten_halves(query: list[Sample], gallery: list[Sample]) -> tuple[Split, ...]:
    """Ten splits that each train on half of the queried people, the same on every machine."""
    people = sorted({str(sample.person) for sample in query})
    splits = []
    for number in range(1, REPEATS + 1):
        order = sorted(range(len(people)), key=lambda place: digest([number, place]))
        learnt = {people[place] for place in order[: len(people) // 2]}
        splits.append(split_off(learnt, query, gallery, number))
    return tuple(splits)


def single_shots(gallery: Iterable[Sample]) -> list[list[Sample]]:
    """Ten galleries that each have one picture of every person, the same on every machine."""
    people = by_person(gallery)
    return [
        [own[int(digest([draw, person]), 16) % len(own)] for person, own in people.items()]
        for draw in range(REPEATS)
    ]
