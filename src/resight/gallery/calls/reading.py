"""Searching a gallery, and reading its entries."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from resight.base.errors import require_extra
from resight.base.types import Array
from resight.data.pictures import Picture
from resight.data.samples import in_natural_order
from resight.gallery.calls.opening import Opened
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.entries import (
    Entry,
    Filter,
    numbers_of,
    read_entries,
)
from resight.gallery.inquiry import Inquiry, as_groups, closest_people, sharpened
from resight.gallery.knowledge import Knowledge, gather_knowledge
from resight.gallery.queries import Query
from resight.gallery.searching import Matches, overall_verdict
from resight.inference.embedder import Camera
from resight.video.tracks import Trail

if TYPE_CHECKING:
    from resight.gallery.playback import Reel


class Reading(Opened):
    def search(
        self,
        query: Picture | Iterable[Picture],
        top: int = 10,
        *,
        camera: Camera | Sequence[Camera] = None,
        where: Filter = Filter(),
    ) -> Matches:
        """The best matches for a picture, or for several pictures of one person.

        Args:
            query: A path, a file's bytes, a PIL image or a uint8 RGB array, or several of those.
            top: The number of matches.
            camera: The query's own camera.
            where: Only the entries that pass this filter.

        Example:
            >>> site.search("person.jpg")[0].linked
            'p1-6b8'
        """
        self.store.require()
        return self.search_vector(self.embedder.embed_pooled(query, camera), top, where)

    def search_vector(self, vector: Array, top: int = 10, where: Filter = Filter()) -> Matches:
        """`search` for a unit vector from this gallery's embedder.

        Args:
            vector: float32 [D].
            top: The number of matches.
            where: Only the entries that pass this filter.

        Example:
            >>> vector = site.embedder.embed("person.jpg")[0]
            >>> len(site.search_vector(vector, top=3))
            3
        """
        with self.store.reading() as db:
            return self._searcher.search(db, vector, top, where, self._calibration(db))

    def inquire(
        self, query: str | Query, top: int = 12, each: int = 8, where: Filter = Filter()
    ) -> Inquiry:
        """Search by person. Matches that were confirmed against the query sharpen it.

        Args:
            query: An entry's id, or a crop.
            top: The number of people.
            each: The most matches of each.
            where: The entries to search.

        Example:
            >>> entry = site.person("p1-6b8").entries[0]
            >>> len(site.inquire(entry.id).groups[0].matches)
            3
        """
        id = query if isinstance(query, str) else query.id
        if isinstance(query, Query) and not self.entries(Filter(ids=[id])):
            entry, judged = None, {}
            vector = self.embedder.embed_pooled(query.image, query.camera)
        else:
            entry, judged = id, self.judged(id)
            vector = sharpened(self.vectors([id, *(other for other in judged if judged[other])]))
        search = partial(self.search_vector, vector, where=where)
        people, found = closest_people(search, entry, top, each)
        with self.store.reading() as db:
            groups = as_groups(db, people[:top], entry, where.condition())
        verdict = overall_verdict(people[0] if people else [])
        return Inquiry(groups, len(people) > top, entry, judged, verdict, **vars(found))

    def judged(self, entry: str) -> dict[str, bool]:
        """The entries that a user found to be, or not to be, the same person as this one."""
        query = """SELECT other.id, same FROM entries own
                   JOIN judgements ON a = own.number OR b = own.number
                   JOIN entries other ON other.number = a + b - own.number WHERE own.id = ?"""
        with self.store.reading() as db:
            return {other: bool(same) for other, same in db.rows(query, entry)}

    def reel(self, entry: str) -> "Reel":
        """A track in its video, to play. If that is missing or has changed, the error says so."""
        require_extra("video", "av")
        from resight.gallery.playback import reel_of

        with self.store.reading() as db:
            return reel_of(db, self.folder, entry)

    def entries(self, where: Filter = Filter(), limit: int | None = None) -> list[Entry]:
        """The pictures and tracks.

        Args:
            where: Only the entries that pass this filter.
            limit: The most to return.

        Example:
            >>> site.entries(Filter(person="p1-6b8", cameras=["yard"]))[0].track
            1
        """
        with self.store.reading() as db:
            return list(read_entries(db, where.condition(), limit).values())

    def cameras(self) -> list[str]:
        with self.store.reading() as db:
            names = db.column("SELECT DISTINCT camera FROM entries WHERE camera NOT NULL")
        return sorted(names, key=in_natural_order)

    def crops(self, ids: Iterable[str]) -> dict[str, list[bytes]]:
        """The stored JPEG or PNG files of each entry, best first.

        Args:
            ids: Entries' ids.

        Example:
            >>> entry = site.entries()[0]
            >>> Path("crop.jpg").write_bytes(site.crops([entry.id])[entry.id][0]) > 0
            True
        """
        with self.store.reading() as db:
            names = dict(
                db.rows(f"SELECT number, id FROM entries WHERE id IN {LISTED}", listed(ids))
            )
            return {names[number]: crops for number, crops in db.crops(list(names)).items()}

    def vectors(self, ids: Sequence[str]) -> Array:
        with self.store.reading() as db:
            return db.vectors.table[numbers_of(db, ids)]

    def trails(self, ids: Sequence[str]) -> dict[str, Trail]:
        """A box in every frame of each track. One that its video no longer shows has none."""
        with self.store.reading() as db:
            return db.filled_trails(numbers_of(db, ids))

    def knowledge(self, where: Filter = Filter()) -> Knowledge:
        with self.store.reading() as db:
            return gather_knowledge(db, where.condition())
