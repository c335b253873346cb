"""The gallery as users call it."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from resight.base import processes
from resight.base.errors import option, require, require_extra
from resight.base.progress import note, note_skipped
from resight.base.types import Array, StrPath
from resight.data.own import Folders
from resight.data.pictures import Picture
from resight.gallery import edits, forgetting, migration, moving, pruning, sources
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.entries import (
    Entry,
    Filter,
    Moment,
    duration,
    in_time_order,
    numbered,
    numbers_of,
    read_entries,
)
from resight.gallery.finding import find
from resight.gallery.knowledge import Knowledge, gather_knowledge
from resight.gallery.linking import Linked, Rules, link_new
from resight.gallery.manifest import FORMAT
from resight.gallery.people import Person, find_person, name_behind, read_people
from resight.gallery.pictures import add_pictures
from resight.gallery.searching import Matches, Searcher
from resight.gallery.sources import Added
from resight.gallery.store import Session, Store
from resight.gallery.summary import summarise
from resight.inference.embedder import Camera, Embedder, agrees_with_copy, load
from resight.metrics.thresholds import Calibration
from resight.spec.finding import ModelSource
from resight.video.settings import VideoSettings
from resight.video.site import Area, read_site
from resight.video.tracks import Trail

Duration = timedelta | str | float
"""A timedelta, a number of days, or text such as 90min, 12h or 30d."""


class Gallery:
    """Pictures and tracks, and the people in them. The first `add` makes the folder.

    A gallery keeps its own copy of its model, and uses that unless the same one is given.
    It may be shared between threads, and other processes may use the folder meanwhile.
    """

    def __init__(
        self, folder: StrPath, model: ModelSource | Embedder = None, device: str | None = None
    ) -> None:
        self.folder, self.device = Path(folder), device
        place = migration.up_to_date(self.folder)
        self.store = Store(place, forgetting.expire, read_only=place != self.folder)
        self._embedder = None if model is None else load(model, device)
        self._searcher = Searcher()
        if self._embedder and self.store.exists:
            own = self.store.setting("model")
            require(
                self._embedder.model.fingerprint == own
                and agrees_with_copy(self._embedder.model, self.store.model_path(own)),
                f"The gallery {folder} was made with another model, and their vectors cannot be "
                f"compared. Leave out {option('model')}, or move it: resight index --gallery "
                f"{folder} --model MODEL --move",
            )

    def __len__(self) -> int:
        if not self.store.exists:
            return 0
        with self.store.reading() as db:
            return int(db.setting("rows") - db.value("SELECT count(*) FROM free_rows"))

    @property
    def embedder(self) -> Embedder:
        return self._embedder_for(self.store.setting("model") if self.store.exists else None)

    def _embedder_for(self, model: str | None) -> Embedder:
        if self._embedder is None or model not in (None, self._embedder.model.fingerprint):
            self._embedder = load(model and self.store.model_path(model), self.device)
        return self._embedder

    @property
    def calibration(self) -> Calibration | None:
        with self.store.reading() as db:
            return self._calibration(db)

    def _calibration(self, db: Session) -> Calibration | None:
        values = (
            db.setting("calibration") or self._embedder_for(db.setting("model")).model.calibration
        )
        return Calibration.from_json(values) if values else None

    def set_calibration(self, calibration: Calibration, fingerprint: str) -> None:
        with self.store.writing(fingerprint) as db:
            db.set(calibration=asdict(calibration))

    def set_zones(self, zones: dict[str, dict[str, Area]]) -> None:
        """Keep these cameras' zones, for reports."""
        with self.store.writing() as db:
            db.set(zones=(db.setting("zones") or {}) | zones)

    def info(self) -> dict[str, Any]:
        """What it holds: counts, cameras, time span, sources, model and calibration."""
        with self.store.reading() as db:
            found = summarise(db)
        size = sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())
        backbone = self.embedder.model.description
        return {"format": FORMAT, "bytes": size, **found, "backbone": backbone}

    # Adding and removing

    def add(
        self,
        paths: StrPath | Iterable[StrPath] = (),
        *,
        folders: Folders | None = None,
        camera: str | None = None,
        person: str | None = None,
        video: VideoSettings = VideoSettings(),
        site: StrPath | None = None,
        ray: str | None = None,
    ) -> Added:
        """Index what is new among these pictures, videos and folders.

        Args:
            paths: Files or folders. A file is known by its content, wherever it lies.
            folders: What the first level of subfolders stands for, "person" or "camera".
            camera: The camera of all of them.
            person: Who is in all of them.
            video: How videos are read.
            site: A site file. Without `paths`, its cameras' recordings are indexed.
            ray: The address of a Ray cluster to read the videos on.

        Example:
            >>> Gallery("site").add("recordings/").tracks
            212
        """
        if person and self.store.exists:
            with self.store.reading() as db:
                person = name_behind(db, person.strip())
        place, paths = read_site(site), _several(paths)
        given = [(path, camera) for path in paths] or place.recordings()
        require(
            given or not site, f"{site} names no recordings. Give a camera some, or give paths."
        )
        if place.detector and not (video.detector or video.tracks or video.detections):
            video = replace(video, detector=place.detector)
        found = find(given, folders, person and person.strip(), video.frames)
        video.check(len(found.videos))
        if found.videos:
            require_extra("video", "av")
        embedder, added = self.embedder, Added(skipped=found.skipped, passed_over=found.passed_over)
        processes.on_lead(self.create)
        if site:
            processes.on_lead(lambda: self.set_zones(place.zones()))
        if place.exclusive:
            processes.on_lead(lambda: self.set_link_rules(exclusive=True))
        if found.pictures:
            add_pictures(self.store, embedder, found.pictures, added)
        own = Added()
        if found.videos:
            from resight.gallery.cluster import Cluster
            from resight.gallery.videos import VideoIndexer

            with closing(Cluster(ray, embedder)) if ray else nullcontext() as cluster:
                own = VideoIndexer(self.store, embedder, video, place, cluster).add(found.videos)

        def finish(shares: list[Added]) -> Added:
            with self.store.writing() as db:
                return sum(shares, added) + Added(kept=sources.retire_replaced(db))

        shares = processes.gather(own)
        total = processes.on_lead(lambda: finish(shares))
        note_skipped(total.skipped)
        if total.kept:
            note(
                f"{len(total.kept)} entries with names or judgements match nothing in their files "
                f"any more, and are kept as they were: {', '.join(total.kept[:20])}."
            )
        return total

    def create(self) -> None:
        """Make the gallery's folder, unless there is one."""
        if not self.store.exists:
            self.store.create(self.embedder.portable_model(), self.embedder.dimensions)

    def prune(self, paths: StrPath | Iterable[StrPath] | None = None) -> int:
        """Remove the entries whose files are known to be gone, under these paths or anywhere."""
        with self.store.writing() as db:
            return pruning.prune(db, None if paths is None else _several(paths))

    def move(self, model: ModelSource | Embedder) -> int:
        """Give every entry another model's vector. If interrupted, nothing has changed.

        The stored crops are embedded again, unless the model is a quick adaptation of this one.
        """
        return moving.move(self.store, load(model, self.device))

    def forget(
        self,
        person: str | Iterable[str] | None = None,
        *,
        source: StrPath | Iterable[StrPath] | None = None,
        ids: Sequence[str] | None = None,
        before: Moment | None = None,
    ) -> int:
        """Erase entries from the disk, and keep them from being indexed again.

        It takes the entries that meet every argument given, and returns their number.

        Args:
            person: Names or ids. Each stands for the whole person, guessed entries too.
            source: Files or folders.
            ids: Entries.
            before: Entries that ended before this time.

        Example:
            >>> site.forget(["ada", "p7-3fa"])
            14
        """
        request = forgetting.Request(_several(person), _several(source), ids, before)
        with self.store.writing() as db:
            request.check(db)
            return forgetting.forget(db, request)

    def would_forget(
        self,
        person: str | Iterable[str] | None = None,
        *,
        source: StrPath | Iterable[StrPath] | None = None,
        ids: Sequence[str] | None = None,
        before: Moment | None = None,
    ) -> list[Entry]:
        """The entries that `forget` would erase."""
        request = forgetting.Request(_several(person), _several(source), ids, before)
        with self.store.reading() as db:
            request.check(db)
            return list(read_entries(db, numbered(request.entries(db))).values())

    def retain(self, period: Duration | None) -> int:
        """Keep entries only so long, or with None for ever. Every later change applies it.

        Returns the number of entries that were too old already.
        """
        self.create()
        with self.store.writing() as db:
            db.set(retention=None if period is None else duration(period))
            return forgetting.expire(db)

    def would_expire(self, period: Duration) -> list[Entry]:
        """The entries that `retain` would erase at once."""
        with self.store.reading() as db:
            return list(read_entries(db, forgetting.older_than(duration(period))).values())

    # Reading

    def search(
        self,
        query: Picture | Iterable[Picture],
        top: int = 10,
        *,
        camera: Camera | Sequence[Camera] = None,
        where: Filter = Filter(),
    ) -> Matches:
        """A list of the best matches for a picture, or for several pictures of one person.

        `camera` is the query's own. `where` limits the entries that are searched.
        """
        self.store.require()
        return self.search_vector(self.embedder.embed_pooled(query, camera), top, where)

    def search_vector(self, vector: Array, top: int = 10, where: Filter = Filter()) -> Matches:
        """`search` for a unit vector from this gallery's embedder."""
        with self.store.reading() as db:
            return self._searcher.search(db, vector, top, where, self._calibration(db))

    def entries(self, where: Filter = Filter(), limit: int | None = None) -> list[Entry]:
        with self.store.reading() as db:
            return list(read_entries(db, where.condition(), limit).values())

    def cameras(self) -> list[str]:
        with self.store.reading() as db:
            return db.column("SELECT DISTINCT camera FROM entries WHERE camera NOT NULL ORDER BY 1")

    def crops(self, ids: Iterable[str]) -> dict[str, list[bytes]]:
        """The stored JPEG or PNG files of each entry, best first."""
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

    # People

    def link(
        self,
        threshold: float | None = None,
        exclusive: bool = False,
        within: Duration = "1d",
        again: bool = False,
    ) -> Linked:
        """Join new tracks to people, or make people of them. Nobody's id changes.

        Args:
            threshold: The least score that joins tracks. By default the gallery's tracks set it.
            exclusive: The cameras' views do not overlap, so nobody is in two at once.
            within: The longest stretch of time that someone without a name is followed over.
            again: Make every guess again, as happens when the other arguments change.
        """
        require(threshold is None or -1 <= threshold <= 1, "The threshold is a score from -1 to 1.")
        rules = Rules(threshold, exclusive, duration(within))
        with self.store.writing() as db:
            done = link_new(db, rules, again, self._calibration(db))
        if done.threshold is None:
            note("The gallery has no tracks to link. Add videos with resight index.")
        else:
            note(f"The threshold is {done.threshold:.3f}. It rests on {done.basis}.")
        return done

    def set_link_rules(self, exclusive: bool, within: float | None = None) -> None:
        """Let `link_pending` keep to these from now on. The guesses so far stay."""
        rules = ({"exclusive": True} if exclusive else {}) | ({"within": within} if within else {})
        with self.store.writing() as db:
            db.set(linked=(db.setting("linked") or {}) | rules)

    def link_pending(self, everything: bool = False) -> None:
        """`link` under the rules of its last run, if any track has no person yet.

        With `everything`, also if a live camera's tracks have had only its first guesses.
        """
        waiting = "NOT linked" if everything else "NOT linked AND person IS NULL"
        with self.store.reading() as db:
            if not db.value(f"SELECT 1 FROM entries WHERE track NOT NULL AND {waiting}"):
                return
        with self.store.writing() as db:
            link_new(db, Rules.last(db), False, self._calibration(db))

    def people(self, where: Filter = Filter(), limit: int | None = None) -> list[Person]:
        """Everyone who has an entry that passes the filter, each with all their entries."""
        with self.store.reading() as db:
            if untimed := where.untimed(db):
                note(f"{untimed:,} entries have no known time, and were left out.")
            return read_people(db, where.condition(), limit)

    def person(self, key: str) -> Person:
        """The person with this name or id. An id from before a merge leads to the right one."""
        with self.store.reading() as db:
            return read_people(db, ("e.person = ?", [find_person(db, key)]))[0]

    def timeline(self, entry: str) -> list[Entry]:
        """The entries of this one's person, in time order."""
        condition = "e.id = ? OR e.person = (SELECT person FROM entries WHERE id = ?)"
        with self.store.reading() as db:
            return sorted(read_entries(db, (condition, [entry] * 2)).values(), key=in_time_order)

    def name(self, ids: Sequence[str], person: str | None) -> None:
        """Say who is in these entries. None takes the name away."""
        with self.store.writing() as db:
            edits.name_entries(db, _several(ids), person)

    def name_person(self, person: str, name: str | None) -> Person:
        """Name or rename a whole person. Given another's name, they become one with them."""
        with self.store.writing() as db:
            return read_people(db, numbered([edits.name_person(db, person, name)]))[0]

    def merge(self, *people: str) -> Person:
        """Say that these are one person. Each id goes on leading to them."""
        with self.store.writing() as db:
            return read_people(db, numbered([edits.merge(db, people)]))[0]

    def split(self, ids: Sequence[str]) -> list[Person]:
        """Say that these entries are someone other than the rest of their person."""
        with self.store.writing() as db:
            return read_people(db, numbered(edits.split(db, _several(ids))))

    def judge(self, a: str, b: str, same: bool | None) -> None:
        """Record that two entries are one person, or two. None withdraws that."""
        with self.store.writing() as db:
            edits.judge(db, a, b, same)

    def judged(self, entry: str) -> dict[str, bool]:
        """The entries that a user found to be, or not to be, the same person as this one."""
        query = """SELECT other.id, same FROM entries own
                   JOIN judgements ON a = own.number OR b = own.number
                   JOIN entries other ON other.number = a + b - own.number WHERE own.id = ?"""
        with self.store.reading() as db:
            return {other: bool(same) for other, same in db.rows(query, entry)}

    def undo(self) -> str:
        """Take back the latest name, judgement, merge or split, and return which it was."""
        with self.store.writing() as db:
            return edits.undo(db)


def link(
    gallery: Gallery,
    threshold: float | None = None,
    exclusive: bool = False,
    within: Duration = "1d",
    again: bool = False,
) -> list[Person]:
    """`Gallery.link`, and then everyone who has a track."""
    gallery.link(threshold, exclusive, within, again)
    with gallery.store.reading() as db:
        return read_people(db, ("e.track NOT NULL", []))


def _several(values: Any) -> list[Any]:
    """A list, from one name or path, from several, or from None."""
    if values is None:
        return []
    return [values] if isinstance(values, str | os.PathLike) else list(values)
