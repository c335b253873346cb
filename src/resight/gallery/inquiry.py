"""A search that a user works on: its matches by person, and what they said of them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from PIL import Image

from resight.base.types import Array
from resight.data.pictures import encode
from resight.data.samples import digest
from resight.gallery.searching import MOST_MATCHES, Match, Matches, overall_verdict
from resight.gallery.store import NewEntry, Session
from resight.inference.embedder import Embedder
from resight.metrics.thresholds import Verdict

SEARCHED = "searched picture"
"""The path of a picture that is an entry only because its matches were judged."""


@dataclass(frozen=True)
class Query:
    """A crop that is not in the gallery, or not yet."""

    image: Image.Image
    camera: str | None = None

    @cached_property
    def id(self) -> str:
        """The entry's, once it is one."""
        return digest([SEARCHED, self.camera, self.image.size, encode(self.image)])


@dataclass(frozen=True)
class Group:
    """One person's best matches. An entry that has no person is alone in its group."""

    matches: list[Match]
    has_more: bool


@dataclass(frozen=True)
class Inquiry:
    groups: list[Group]
    has_more: bool
    entry: str | None
    """The query, if it is an entry."""
    judged: dict[str, bool]
    """What was said of other entries against it."""
    verdict: Verdict | None
    threshold: float | None
    searched: int
    untimed: int


def sharpened(vectors: Array) -> Array:
    """One vector whose scores are the mean of those of a query and its confirmed matches.

    It is not made unit length: a stranger's mean score is no higher than their single ones, so the
    threshold still holds.
    """
    mean: Array = vectors.mean(axis=0)
    return mean


def inquire(
    search: Callable[[int], Matches],
    entry: str | None,
    judged: dict[str, bool],
    top: int,
    each: int,
) -> Inquiry:
    """The `top` closest people, with up to `each` matches. `search` gives so many matches."""
    count = (top + 1) * (each + 1)
    while True:
        found, by_person = search(count := min(count, MOST_MATCHES)), defaultdict(list)
        matches = [match for match in found if match.id != entry]
        for match in matches:
            by_person[match.linked or match.id].append(match)
        if len(by_person) > top or len(found) < count or count == MOST_MATCHES:
            break
        count *= 4
    return Inquiry(
        [Group(own[:each], len(own) > each) for own in list(by_person.values())[:top]],
        *(len(by_person) > top, entry, judged, overall_verdict(matches)),
        *(found.threshold, found.searched, found.untimed),
    )


def keep_query(db: Session, query: Query, embedder: Embedder) -> None:
    """Make it an entry, unless it is one. Nobody knows when it was taken."""
    if not db.value("SELECT 1 FROM entries WHERE id = ?", query.id):
        place = {"path": SEARCHED, "root": SEARCHED, "camera": query.camera}
        source = db.insert("sources", is_video=False, **place)
        vector = embedder.embed_pooled(query.image, query.camera)
        cells = {"id": query.id, "source": source, "camera": query.camera}
        db.add_entries([NewEntry(cells, vector, [encode(query.image)])])
