"""What a model remembers of its training sets, and what follows for its scores."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from resight.base.errors import option
from resight.data.protocols import under
from resight.data.samples import Dataset, Split, people_digest

_NAME = "set:"
_IN_TERMS = re.compile(r"Research use only: trained on (.+)\.")


def marks(datasets: Iterable[Dataset]) -> list[str]:
    """For a model's `trained_on`: a digest of each set's people, and its name unless terms say."""
    found = []
    for dataset in datasets:
        found.append(people_digest(dataset.train))
        if not dataset.terms:
            found.append(_NAME + (dataset.name or dataset.layout))
    return found


def training_sets(trained_on: Sequence[str], terms: Sequence[str]) -> list[str]:
    """The names of the sets that a model and its parents learnt from, where they are recorded."""
    own = [mark.removeprefix(_NAME) for mark in trained_on if mark.startswith(_NAME)]
    public = [match[1] for term in terms if (match := _IN_TERMS.fullmatch(term))]
    return list(dict.fromkeys(own + public))


def unseen(dataset: Dataset, trained_on: Sequence[str], terms: Sequence[str]) -> Dataset:
    """Leave out the splits that test people whom a model learnt from another split."""
    splits = [split for protocol in dataset.protocols for split in protocol.splits]
    if not set(dataset.terms) <= set(terms) or all(s.train == splits[0].train for s in splits):
        return dataset
    known = [split for split in splits if split.train and people_digest(split.train) in trained_on]
    learnt = {sample.person for split in known for sample in split.train}

    def overlap(split: Split) -> int:
        return len(learnt & {sample.person for sample in split.query})

    fair = [
        replace(protocol, splits=kept)
        for protocol in dataset.chosen
        if (kept := tuple(split for split in protocol.splits if not overlap(split)))
    ]
    usual = dataset.chosen[0]
    if not known and dataset.terms:
        remark = (
            f"The model was trained on {dataset.layout}, but on none of these splits. "
            "If it knows the people who are queried, scores will flatter."
        )
    elif not fair:
        remark = f"The model was trained on {overlap(usual.splits[0])} of the people who are "
        remark += "queried: scores will flatter."
    elif fair[0].name == usual.name and len(fair[0].splits) == len(usual.splits):
        return under(dataset, fair)
    else:
        dataset = under(dataset, fair)
        remark = (
            f"The model was trained on some of {dataset.layout}'s people, so it is scored only on "
            f"split {fair[0].splits[0].number} of {fair[0].name}, which has none of them. For a "
            f"mean over the splits, train a model with each {option('split')}."
        )
    return replace(dataset, notes=(*dataset.notes, remark))
