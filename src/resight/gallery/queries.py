"""Crops that were searched for. One is an entry while the user has said something of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from PIL import Image

from resight.data.pictures import encode
from resight.data.samples import digest
from resight.gallery import identity, sources
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.store import NewEntry, Session
from resight.inference.embedder import Embedder

PATH = "searched picture"


@dataclass(frozen=True)
class Query:
    image: Image.Image
    camera: str | None = None
    video: int = 0
    """The number of the source that it was cut from, if any."""

    @cached_property
    def id(self) -> str:
        """Its beginning lets the index of ids find all queries, or those from one video."""
        return f"q{self.video}-{digest([self.camera, self.image.size, encode(self.image)])}"


def keep_query(db: Session, query: Query, embedder: Embedder) -> None:
    """Make it an entry, unless it is one. Nobody knows when it was taken."""
    if not db.value("SELECT 1 FROM entries WHERE id = ?", query.id):
        place = {"path": PATH, "root": PATH, "camera": query.camera}
        source = db.insert("sources", is_video=False, **place)
        vector = embedder.embed_pooled(query.image, query.camera)
        cells = {"id": query.id, "source": source, "camera": query.camera}
        db.add_entries([NewEntry(cells, vector, [encode(query.image)])])


def cut_from(db: Session, videos: Iterable[int]) -> list[int]:
    wanted = {f"q{video}" for video in videos}
    return [number for number, id in _stored(db).items() if id.partition("-")[0] in wanted]


def drop_unjudged(db: Session) -> None:
    stored = _stored(db)
    if unjudged := sorted(stored.keys() - sources.with_knowledge(db, list(stored))):
        own = db.column(f"SELECT source FROM entries WHERE number IN {LISTED}", listed(unjudged))
        identity.remove_entries(db, unjudged)
        sources.drop_empty(db, own)


def _stored(db: Session) -> dict[int, str]:
    return dict(db.rows("SELECT number, id FROM entries WHERE id GLOB 'q*-*'"))
