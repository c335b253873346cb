"""A data set is three lists of samples."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, Self

SPLITS = ("train", "query", "gallery")


class Sample(NamedTuple):
    path: str
    person: str | None = None
    camera: str | None = None


class Split(NamedTuple):
    train: list[Sample]
    query: list[Sample]
    gallery: list[Sample]
    number: int = 1


@dataclass(frozen=True)
class Protocol:
    """One way to score a benchmark. Its result is the mean over its splits."""

    name: str
    about: str
    splits: tuple[Split, ...] = field(repr=False)
    single_shot: bool = False
    """Whether the gallery is one picture of each person, drawn ten times."""
    other_clothes: bool = False
    """Whether a person's pictures in the query's own clothes are ignored."""
    seeded: bool = False
    """Whether resight chose the splits because the makers' are not there."""


@dataclass(frozen=True)
class Dataset:
    layout: str
    train: list[Sample]
    query: list[Sample]
    gallery: list[Sample]
    extra_queries: list[Sample] = field(default_factory=list)
    """More pictures of each query's person and camera, for multi-query scoring."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Files left out, each with the reason."""
    notes: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    """Restrictions that pass to a model trained on this set."""
    seeded_split: bool = False
    """Whether resight chose the split because the set has none."""
    name: str = ""
    """Its folder's or its file's."""
    protocols: tuple[Protocol, ...] = ()
    """All of a benchmark's protocols, where it has several."""
    chosen: tuple[Protocol, ...] = ()
    """Those to score by. The three lists are the first one's first split."""
    tracklets: dict[str, str] = field(default_factory=dict, repr=False)
    """Each test picture's tracklet, in a set that is scored by tracklet."""
    clothes: dict[str, str] = field(default_factory=dict, repr=False)
    """Which of their outfits the person in each test picture wears, where that is known."""
    strangers: str | None = None
    """A label that many people share, who are in the gallery only as wrong matches."""
    same_camera: bool = False
    """Whether matches from the query's own camera count."""

    @property
    def samples(self) -> list[Sample]:
        return [*self.train, *self.query, *self.gallery]

    @property
    def camera_filter(self) -> bool:
        """Whether scoring ignores a person's pictures from the query's own camera."""
        least = 2 if self.seeded_split else 1
        return not self.same_camera and knows_cameras(self.query + self.gallery, least)

    def one_a_tracklet(self, samples: list[Sample]) -> list[Sample]:
        if not self.tracklets:
            return samples
        return list({self.tracklets[sample.path]: sample for sample in samples}.values())

    def without(self, skipped: dict[str, str]) -> Self:
        def keep(samples: list[Sample]) -> list[Sample]:
            return [sample for sample in samples if sample.path not in skipped]

        return replace(
            self,
            train=keep(self.train),
            query=keep(self.query),
            gallery=keep(self.gallery),
            extra_queries=keep(self.extra_queries),
            skipped=self.skipped | skipped,
        )


def by_person(samples: Iterable[Sample]) -> dict[str | None, list[Sample]]:
    people = defaultdict(list)
    for sample in samples:
        people[sample.person].append(sample)
    return people


def knows_cameras(samples: Collection[Sample], least: int) -> bool:
    cameras = {sample.camera for sample in samples}
    return None not in cameras and len(cameras) >= least


@lru_cache(maxsize=4096)
def camera_name(name: object) -> str | None:
    """One spelling for a camera: `c1`, `Cam 01`, `camera_1` and `1` all give `1`."""
    text = "" if name is None else str(name).strip()
    numbered = re.fullmatch(r"(?:c|cam|camera)?[ _-]?0*([0-9]+)(?:[.,]0+)?", text, re.IGNORECASE)
    return numbered[1] if numbered else text.casefold() or None


def in_natural_order(name: str | None) -> list[str | int]:
    """A key that sorts camera 2 before camera 10."""
    parts = re.split(r"([0-9]+)", name or "")
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def digest(words: Iterable[object]) -> str:
    return hashlib.sha256("\0".join(map(ascii, words)).encode()).hexdigest()[:16]


def people_digest(samples: Sequence[Sample]) -> str:
    """Recognises a set of people again without naming them."""
    return digest(sorted({str(sample.person) for sample in samples}))
