"""One recording's way into a gallery."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from resight.base.files import from_here
from resight.gallery import clips, sources, track_storage
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.planning import Job
from resight.gallery.reading import Step, Task, track_key
from resight.gallery.sources import Added, Source
from resight.gallery.store import Session, Store
from resight.gallery.track_storage import Earlier, Made
from resight.inference.embedder import Embedder

COMMIT_SECONDS, COMMIT_TRACKS = 20, 256


class Withdrawn(Exception):
    """The recording was forgotten or pruned while it was being read."""


class Run:
    """New tracks are stored as they come. Those that replace others are stored all at once."""

    def __init__(self, store: Store, embedder: Embedder, job: Job, added: Added) -> None:
        self.store, self.embedder, self.job, self.added = store, embedder, job, added
        self._waiting: list[Made] = []
        self._number, self._begun = job.source.number, False
        self._due = time.monotonic() + COMMIT_SECONDS
        with store.reading() as db:
            owners = [(job.predecessor or job.source).number]
            if not job.since:
                twins = listed(sources.twins(db, owners[0]))
                owners += db.column(
                    f"SELECT number FROM sources WHERE outdated AND number IN {LISTED}", twins
                )
            self._earlier = Earlier(db, sources.entries_of(db, owners), job.predecessor is None)
            query = """SELECT track, frames, boxes, number FROM entries
                       JOIN trails ON entry = number WHERE source = ? AND ?"""
            rows = db.rows(query, job.source.number, job.recipe.way == "tracks")
        self._stored = {track_key(int(id), frames, boxes): n for id, frames, boxes, n in rows}
        self._at_once = bool(self._earlier.ids) and not job.since

    def task(self) -> Task:
        job = self.job
        settings, stored = job.recipe.settings(), frozenset(self._stored)
        return Task(job.clip.found.path, settings, job.since, job.source.camera, stored)

    def take(self, step: Step) -> None:
        self._waiting += step.tracks
        for key in step.unchanged:
            self._earlier.leave(self._stored[key])
        due = len(self._waiting) >= COMMIT_TRACKS or time.monotonic() > self._due
        if step.is_last or (due and not self._at_once):
            self.job.recipe = replace(self.job.recipe, size=step.size and list(step.size))
            self._commit(step.seconds, step.settled, step.is_last)

    def _commit(self, seconds: float, settled: float, finished: bool) -> None:
        job, earlier = self.job, self._earlier
        with self.store.writing(self.embedder.model.fingerprint) as db:
            source = self._source(db)
            tracks = track_storage.without_forgotten(db, source.number, self._waiting, earlier)
            if job.since:
                tracks = [t for t in tracks if not track_storage.extend(db, source, t, earlier)]
                # What ended before that was weighed in the earlier run, with more to go by.
                tracks = [t for t in tracks if t.trail.seconds[-1] > job.source.settled]
            numbers = track_storage.add_tracks(db, source, tracks, renumber=self._at_once)
            if self._at_once:
                self._set_aside(db, source, track_storage.hand_over(db, earlier, tracks, numbers))
            settled = max(settled, job.source.settled if job.since else 0)
            db.update("sources", source.number, seconds=seconds, settled=settled, finished=finished)
        self._begun, self._number = True, source.number
        self.added.tracks += len(numbers)
        self._waiting, self._due = [], time.monotonic() + COMMIT_SECONDS

    def _source(self, db: Session) -> Source:
        """A recording is written down with its first tracks, so that a failure leaves no mark."""
        job, clip = self.job, self.job.clip
        number = self._number or db.insert("sources", is_video=True)
        stored = sources.read_sources(db, "number = ?", number)
        erased = "SELECT count(*) FROM erasures WHERE source = ? AND until NOT NULL"
        has_file = db.value("SELECT 1 FROM files WHERE source = ?", number)
        is_blocked = sources.is_blocked(db, clip.content or "")
        was_there = self._begun or not clip.content
        if not stored or is_blocked or (was_there and not has_file and db.value(erased, number)):
            raise Withdrawn
        if self._begun:
            return stored[0]
        if clip.content:
            db.run("INSERT OR IGNORE INTO contents VALUES (?, ?)", clip.content, number)
        sources.attach(db, number, clip.found, clip.stamp, clip.device)
        clips.relabel(db, self.embedder, stored[0], job.source, clip.found)
        footage = {name: getattr(job.source, name) for name in ("head", "footage", "pieces")}
        place = {"path": clip.found.path, "root": clip.found.root}
        db.update("sources", number, recipe=job.recipe.to_json(), **footage, **place)
        relatives = list(job.relatives)
        if job.predecessor and self._is_same_footage(db):
            relatives += sources.twins(db, job.predecessor.number)
        elif job.predecessor and job.source.time == job.predecessor.time:
            db.update(
                "sources", number, time=clip.start or clip.named_start, typed_time=bool(clip.start)
            )
        db.run(
            f"""INSERT INTO erasures SELECT ?, frames, seconds, boxes, until FROM erasures
                WHERE source IN {LISTED}""",
            *(number, listed(relatives)),
        )
        if job.predecessor:
            db.run("DELETE FROM files WHERE source = ?", job.predecessor.number)
            db.run(
                "INSERT OR IGNORE INTO replaced SELECT number FROM sources WHERE number = ?",
                job.predecessor.number,
            )
        return sources.read_sources(db, "number = ?", number)[0]

    def _is_same_footage(self, db: Session) -> bool:
        """Whether a file's new content shows what its old did. With nobody to go by, it may."""
        return not self._earlier.ids or any(self._earlier.fits(db, t) for t in self._waiting)

    def _set_aside(self, db: Session, source: Source, homeless: Sequence[int]) -> None:
        """Entries that stay only for what the user said of them get a source of their own."""
        query = f"SELECT number, id FROM entries WHERE source = ? AND number IN {LISTED}"
        if own := dict(db.rows(query, source.number, listed(homeless))):
            shared = {name: getattr(source, name) for name in ("path", "root", "camera", "time")}
            aside = db.insert("sources", is_video=True, outdated=True, **shared)
            db.run(
                "INSERT INTO contents SELECT content, ? FROM contents WHERE source = ?",
                aside,
                source.number,
            )
            db.run(f"UPDATE entries SET source = ? WHERE number IN {LISTED}", aside, listed(own))
            self.added.kept += own.values()
        twins = listed(sources.twins(db, source.number))
        sources.drop_empty(
            db,
            db.column(f"SELECT number FROM sources WHERE outdated AND number IN {LISTED}", twins),
        )

    def summary(self) -> str:
        source, recipe = self.job.source, self.job.recipe
        facts = [f"{self.added.tracks} track(s)", f"{recipe.way} {from_here(recipe.file or '')}"]
        if source.camera:
            from_path = (
                not self.job.clip.found.camera and source.camera == self.job.clip.named_camera
            )
            facts.append(f"camera {source.camera}" + (" from its path" if from_path else ""))
        if source.time is None:
            facts.append("start unknown")
        else:
            origin = f" from {self.job.time_from}" if self.job.time_from else ""
            facts.append(f"start {datetime.fromtimestamp(source.time):%Y-%m-%d %H:%M:%S}{origin}")
        return f"{from_here(self.job.clip.found.path)}: {', '.join(facts)}."
