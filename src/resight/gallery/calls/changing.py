"""Adding entries, and removing them."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace

from resight.base import processes
from resight.base.errors import require, require_extra
from resight.base.progress import note, note_skipped
from resight.base.types import StrPath
from resight.data.own import Folders
from resight.gallery import forgetting, model_change, pruning, sources
from resight.gallery.calls.opening import Duration, Opened, several
from resight.gallery.entries import (
    Entry,
    Moment,
    duration,
    numbered,
    read_entries,
)
from resight.gallery.input_files import find
from resight.gallery.people import name_behind
from resight.gallery.pictures import add_pictures
from resight.gallery.sources import Added
from resight.inference.embedder import Embedder, load
from resight.spec.finding import ModelSource
from resight.video.settings import VideoSettings
from resight.video.site import read_site


class Changing(Opened):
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
            >>> site.add("person.jpg", person="Ada").embedded
            1
        """
        if person and self.store.exists:
            with self.store.reading() as db:
                person = name_behind(db, person.strip())
        place, paths = read_site(site), several(paths)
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

    def prune(self, paths: StrPath | Iterable[StrPath] | None = None) -> int:
        """Remove the entries whose files are known to be gone, and return their number.

        Args:
            paths: Files or folders. The default is anywhere.

        Example:
            >>> site.prune("recordings")
            0
        """
        with self.store.writing() as db:
            return pruning.prune(db, None if paths is None else several(paths))

    def move(self, model: ModelSource | Embedder) -> int:
        """Give every entry another model's vector. If interrupted, nothing has changed.

        The stored crops are embedded again, unless the model is a quick adaptation of this one.

        Args:
            model: The new model.

        Example:
            >>> site.move("compact")
            35
        """
        return model_change.move(self.store, load(model, self.device))

    def forget(
        self,
        person: str | Iterable[str] | None = None,
        *,
        source: StrPath | Iterable[StrPath] | None = None,
        ids: Sequence[str] | None = None,
        before: Moment | None = None,
        expected: Collection[str] | None = None,
    ) -> int:
        """Erase entries from the disk, and keep them from being indexed again.

        It takes the entries that meet every argument given, and returns their number.

        Args:
            person: Names or ids. Each stands for the whole person, guessed entries too.
            source: Files or folders.
            ids: Entries.
            before: Entries that ended before this time.
            expected: The ids that `would_forget` gave. If any others would go, none does.

        Example:
            >>> site.forget("p1-6b8")
            4
        """
        request = forgetting.Request(several(person), several(source), ids, before)
        with self.store.writing() as db:
            request.check(db)
            return forgetting.forget(db, request, expected)

    def would_forget(
        self,
        person: str | Iterable[str] | None = None,
        *,
        source: StrPath | Iterable[StrPath] | None = None,
        ids: Sequence[str] | None = None,
        before: Moment | None = None,
    ) -> list[Entry]:
        """The entries that `forget` would erase.

        Args:
            person: Names or ids.
            source: Files or folders.
            ids: Entries' ids.
            before: Entries that ended before this time.

        Example:
            >>> len(site.would_forget(source="recordings/hall"))
            10
        """
        request = forgetting.Request(several(person), several(source), ids, before)
        with self.store.reading() as db:
            request.check(db)
            return list(read_entries(db, numbered(request.entries(db))).values())

    def retain(self, period: Duration | None) -> int:
        """Keep entries only so long, or with None for ever. Every later change applies it.

        Returns the number of entries that were too old already.

        Args:
            period: A timedelta, a number of days, or text such as "12h" or "30d".

        Example:
            >>> site.retain("90000d")
            0
        """
        self.create()
        with self.store.writing() as db:
            db.set(retention=None if period is None else duration(period))
            return forgetting.expire(db)

    def would_expire(self, period: Duration) -> list[Entry]:
        """The entries that `retain` would erase at once.

        Args:
            period: A timedelta, a number of days, or text such as "12h" or "30d".

        Example:
            >>> site.would_expire("90000d")
            []
        """
        with self.store.reading() as db:
            return list(read_entries(db, forgetting.older_than(duration(period))).values())
