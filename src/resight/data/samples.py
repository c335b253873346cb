"""A data set is three lists of samples."""

import hashlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, Self

SPLITS = ("train", "query", "gallery")


class Sample(NamedTuple):
    path: str
    person: str | None = None
    camera: str | None = None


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

    @property
    def samples(self) -> list[Sample]:
        return [*self.train, *self.query, *self.gallery]

    @property
    def camera_filter(self) -> bool:
        """Whether scoring ignores a person's pictures from the query's own camera."""
        return knows_cameras(self.query + self.gallery, least=2 if self.seeded_split else 1)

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
