"""Adding recordings to a gallery, several at a time."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import batched

import av
from filelock import FileLock

from resight.base import processes
from resight.base.errors import first_line
from resight.base.progress import note, progress
from resight.base.threads import cores, thread_map
from resight.data.samples import digest
from resight.gallery import clips, planning, sources
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.clips import Clip
from resight.gallery.cluster import Cluster
from resight.gallery.entries import moment
from resight.gallery.planning import Job
from resight.gallery.reading import read_tracks
from resight.gallery.recipes import Recipe
from resight.gallery.run import Run, Withdrawn
from resight.gallery.sources import Added, Found
from resight.gallery.store import DATA, Store, StoreError
from resight.inference.embedder import Embedder
from resight.video.detect import NoDetector, load_detector
from resight.video.naming import time_zone
from resight.video.recording import UnreadableVideo
from resight.video.settings import CameraSettings, VideoSettings
from resight.video.site import Site


class VideoIndexer:
    def __init__(
        self,
        store: Store,
        embedder: Embedder,
        settings: VideoSettings,
        site: Site,
        cluster: Cluster | None,
    ) -> None:
        self.store, self.embedder, self.settings = store, embedder, CameraSettings(**vars(settings))
        self.site, self.cluster = site, cluster
        self._stop, self._alone = threading.Event(), False
        time_zone(settings.zone)  # mistakes that would fail every clip are refused at once
        if settings.start:
            moment(settings.start)

    def add(self, found: Sequence[Found]) -> Added:
        """Under torchrun, each process takes a share of the recordings, and counts those."""
        added, self._alone = Added(), len(found) == 1
        if self.settings.detector and not (self.settings.tracks or self.settings.detections):
            load_detector(self.settings.detector, self.embedder.wanted_device)
        own = processes.share(processes.on_lead(lambda: self._recognise(found, added)))
        # A cluster's cores get their next recordings while the last ones are stored.
        at_a_time = 2 * self.cluster.cores if self.cluster else max(2, cores() // 2)
        with (
            ThreadPoolExecutor(cores()) as self._embedding,
            progress("Videos", sum(clip.size // 1000 for clip in own), "kB") as advance,
            ThreadPoolExecutor(at_a_time) as readers,
        ):
            try:
                return sum(readers.map(partial(self._add_one, advance), own), added)
            finally:
                self._stop.set()
                readers.shutdown(cancel_futures=True)

    @contextmanager
    def _skipping(self, path: str, added: Added) -> Iterator[None]:
        """One bad clip is named, and stops no other."""
        try:
            yield
        except UnreadableVideo as error:
            added.skipped[path] = error.reason
        except Exception as error:  # recorders' files break libraries in every way
            stops_all = isinstance(error, StoreError | NoDetector)
            if stops_all or (self._alone and not isinstance(error, OSError | av.FFmpegError)):
                raise
            added.skipped[path] = getattr(error, "strerror", None) or first_line(error)

    def _recognise(self, found: Sequence[Found], added: Added) -> list[Clip]:
        """Every known file is placed first, since what left one path may now be at another."""
        query = f"""SELECT f.path, stamp, head FROM files f JOIN sources ON number = source
                    WHERE f.path IN {LISTED}"""
        with self.store.reading() as db:
            known = {path: rest for path, *rest in db.rows(query, listed(f.path for f in found))}
            sources.require_no_ids(db, {each.person for each in found if each.person})

        def read(each: Found) -> Clip | None:
            with self._skipping(each.path, added):
                clip, (stamp, head) = (
                    clips.describe(each, self.settings),
                    known.get(each.path, (None, None)),
                )
                return replace(clip, head=head) if stamp == clip.stamp else clip.with_content()
            return None

        readable = list(filter(None, thread_map(read, found)))
        for some in batched((clip for clip in readable if clip.content), 256):
            with self.store.writing() as db:
                for clip in some:
                    planning.place_if_known(db, clip)
        return readable

    def _add_one(self, advance: Callable[[int], None], clip: Clip) -> Added:
        added, shown = Added(), 0

        def reached(share: float) -> None:
            nonlocal shown
            if self._stop.is_set():
                raise KeyboardInterrupt
            advance((step := int(min(share, 1) * (clip.size // 1000))) - shown)
            shown = step

        # Two processes, or two copies in one run, must not index the same footage at once.
        key = clip.head or digest([clip.found.path])
        lock = FileLock(self.store.folder / DATA / "locks" / key[:3])
        with self._skipping(clip.found.path, added), lock:
            job = planning.plan(self.store, self.embedder, clip, self._settings_for(clip))
            try:
                if isinstance(job, Job):
                    self._run(job, reached, added)
                else:
                    setattr(added, job, 1)
            except Withdrawn:
                added.forgotten = 1
        reached(1)
        return added

    def _settings_for(self, clip: Clip) -> CameraSettings:
        own = self.site.cameras.get(clip.found.camera or clip.named_camera or "")
        return replace(self.settings, ignore=own.ignore) if own else self.settings

    def _run(self, job: Job, reached: Callable[[float], None], added: Added) -> None:
        if job.recipe.way is None:
            name = load_detector(None, self.embedder.wanted_device).name
            job.recipe = Recipe.using("detector", name, job.recipe.details)
        run = Run(self.store, self.embedder, job, added)
        if self.cluster:
            steps = self.cluster.read_tracks(run.task(), reached)
        else:
            steps = read_tracks(run.task(), self.embedder, self._embedding, reached)
        with closing(steps):
            for step in steps:
                run.take(step)
        note(run.summary())
        added.embedded += 1
        if step.damage:
            added.skipped[job.clip.found.path] = f"{step.damage}; the rest is indexed"
