"""The gallery as users call it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

from resight.base import processes
from resight.base.errors import require, require_extra
from resight.base.progress import note_skipped
from resight.base.types import Array, StrPath
from resight.data.own import Folders, list_files
from resight.data.pictures import SUFFIXES, Picture, suffix
from resight.data.samples import Sample
from resight.gallery import changes
from resight.gallery.entries import (
    SHOWN,
    Entry,
    Filter,
    among,
    in_time_order,
    stored_path,
    vectors_of,
)
from resight.gallery.pictures import Added, add_pictures
from resight.gallery.store import EXACT_UP_TO, Store
from resight.inference.embedder import Camera, Embedder, load
from resight.metrics.thresholds import Calibration, Verdict
from resight.spec.modelfile import ModelSource
from resight.video.settings import VIDEO_SUFFIXES, VideoSettings

MOST_MATCHES = 10_000


@dataclass(frozen=True)
class Match(Entry):
    score: float
    """Cosine similarity."""
    verdict: Verdict | None
    """None until the gallery or its model is calibrated."""


def overall_verdict(matches: Sequence[Match]) -> Verdict | None:
    """Whether a query's person is in the gallery: same, unknown, or None before calibration."""
    verdict = matches[0].verdict if matches else None
    return "unknown" if verdict == "different" else verdict


class Gallery:
    """Pictures and tracks that can be searched. The first `add` makes the folder.

    A gallery keeps its own copy of its model, and uses that unless the same one is given.
    """

    def __init__(
        self, folder: StrPath, model: ModelSource | Embedder = None, device: str | None = None
    ) -> None:
        self.store, self.device = Store(Path(folder)), device
        self._embedder = None if model is None else load(model, device)
        if self._embedder and self.store.exists:
            require(
                self._embedder.model.fingerprint == self.store.manifest.model,
                f"The gallery {folder} was made with another model, and their vectors cannot be "
                f"compared. Leave out --model, or move it: resight index --gallery {folder} "
                "--model MODEL --move",
            )

    def __len__(self) -> int:
        return self.store.count() if self.store.exists else 0

    @property
    def embedder(self) -> Embedder:
        own = self.store.manifest.model if self.store.exists else None
        if self._embedder is None or own not in (None, self._embedder.model.fingerprint):
            self._embedder = load(own and self.store.model_path(own), self.device)
        return self._embedder

    @property
    def calibration(self) -> Calibration | None:
        values = self.store.manifest.calibration or self.embedder.model.calibration
        return Calibration.from_json(values) if values else None

    def add(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        folders: Folders | None = None,
        camera: str | None = None,
        person: str | None = None,
        video: VideoSettings = VideoSettings(),
    ) -> Added:
        """Embed the new and changed pictures and videos among these files and folders."""
        found = self._find(paths, folders, camera, person)
        videos = [each for each in found if suffix(each[1].path) in VIDEO_SUFFIXES]
        pictures = [each for each in found if suffix(each[1].path) not in VIDEO_SUFFIXES]
        video.check(len(videos))
        if videos:
            require_extra("video", "av")
        embedder, added = self.embedder, Added()
        if not processes.on_lead(lambda: self.store.exists):
            processes.on_lead(
                lambda: self.store.create(embedder.portable_model(), embedder.dimensions)
            )
        if pictures:
            add_pictures(self.store, embedder, pictures, added)
        own = Added()
        for source, sample in processes.share(videos):
            from resight.gallery.videos import add_video

            add_video(self.store, embedder, source, sample, video, own)

        def finish(shares: list[Added]) -> Added:
            with self.store.writing():
                self.store.maintain()
            return sum(shares, added)

        shares = processes.gather(own)
        added = processes.on_lead(lambda: finish(shares))
        note_skipped(added.skipped)
        return added

    def _find(
        self,
        paths: StrPath | Iterable[StrPath],
        folders: Folders | None,
        camera: str | None,
        person: str | None,
    ) -> list[tuple[str, Sample]]:
        """Each file once, under the same name however it was reached, with its source."""
        found, real = {}, lru_cache(maxsize=1024)(os.path.realpath)
        for root in [paths] if isinstance(paths, str | os.PathLike) else paths:
            source = os.path.realpath(root)
            for sample in list_files(root, folders, camera, SUFFIXES | VIDEO_SUFFIXES):
                path = stored_path(sample.path, real)
                found[path] = source, Sample(path, person or sample.person, sample.camera)
        require(found, "There are no pictures or videos under those paths.")
        return list(found.values())

    def search(
        self,
        query: Picture | Iterable[Picture],
        top: int = 10,
        *,
        camera: Camera | Sequence[Camera] = None,
        where: Filter = Filter(),
    ) -> list[Match]:
        """The best matches for a picture, or for several pictures of one person.

        `camera` is the query's own. `where` limits the entries that are searched.
        """
        self.store.require()
        return self.search_vector(self.embedder.embed_pooled(query, camera), top, where)

    def search_vector(self, vector: Array, top: int = 10, where: Filter = Filter()) -> list[Match]:
        """`search` for a unit vector from this gallery's embedder."""
        require(1 <= top <= MOST_MATCHES, f"top must be from 1 to {MOST_MATCHES:,}, not {top}.")
        size = self.embedder.dimensions
        require(
            vector.shape == (size,), f"The gallery's vectors are ({size},), not {vector.shape}."
        )
        condition = where.sql()
        candidates = self.store.count(condition)
        rows = self.store.nearest(vector, top, SHOWN, condition, exact=candidates <= EXACT_UP_TO)
        calibration = self.calibration
        threshold = calibration.search_threshold(candidates) if calibration else None
        scores = [min(1.0, 1 - row.pop("_distance")) for row in rows]
        return [
            Match(
                **row,
                score=score,
                verdict=calibration.verdict(score, threshold) if calibration else None,
            )
            for row, score in zip(rows, scores)
        ]

    def entries(self, where: Filter = Filter(), limit: int | None = None) -> list[Entry]:
        return [Entry(**row) for row in self.store.select(SHOWN, where.sql(), limit).to_pylist()]

    def crops(self, ids: Iterable[str]) -> dict[str, list[bytes]]:
        """The stored JPEG or PNG files of each entry, best first."""
        return dict(zip(*self.store.select(["id", "crops"], among("id", ids)).to_pydict().values()))

    def vectors(self, ids: Sequence[str]) -> Array:
        table = self.store.select(["id", "vector"], among("id", set(ids)))
        row = {entry: number for number, entry in enumerate(table["id"].to_pylist())}
        for entry in ids:
            require(entry in row, f"The gallery has no entry {entry!r}.")
        return vectors_of(table)[[row[entry] for entry in ids]]

    def name(self, ids: Sequence[str], person: str | None) -> None:
        """Say who is in these entries. None takes the name away."""
        with self.store.writing():
            self.vectors(ids)
            self.store.amend([{"id": entry, "person": person} for entry in set(ids)])

    def judge(self, a: str, b: str, same: bool | None) -> None:
        """Record that two entries are one person, or two. None withdraws that."""
        require(a != b, "Judge two different entries.")
        with self.store.writing() as manifest:
            self.vectors([a, b])
            others = [each for each in manifest.judgements if set(each[:2]) != {a, b}]
            new = [] if same is None else [(a, b, same)]
            self.store.save(replace(manifest, judgements=others + new))

    def judged(self, entry: str) -> dict[str, bool]:
        """The entries that a user found to be, or not to be, the same person as this one."""
        judgements = self.store.manifest.judgements
        return {a if b == entry else b: same for a, b, same in judgements if entry in (a, b)}

    def timeline(self, entry: str) -> list[Entry]:
        """The entries of this one's person, by name, link or confirmation, in time order."""
        rejected = {other for other, same in self.judged(entry).items() if not same}
        found: dict[str, Entry] = {}
        where = among("id", [entry])
        while new := [
            Entry(**row)
            for row in self.store.select(SHOWN, where).to_pylist()
            if row["id"] not in found and row["id"] not in rejected
        ]:
            found |= {each.id: each for each in new}
            confirmed = {b for each in new for b, same in self.judged(each.id).items() if same}
            labels = {key: {getattr(e, key) for e in new} - {None} for key in ("person", "linked")}
            where = " OR ".join(among(*each) for each in (("id", confirmed), *labels.items()))
        return sorted(found.values(), key=in_time_order)

    def set_calibration(self, calibration: Calibration, fingerprint: str) -> None:
        with self.store.writing(fingerprint) as manifest:
            self.store.save(replace(manifest, calibration=asdict(calibration)))

    def forget(
        self,
        person: str | None = None,
        *,
        source: StrPath | None = None,
        ids: Sequence[str] | None = None,
    ) -> int:
        """Erase entries from the disk, and keep their files from being indexed again."""
        require(source != "", "The source is empty. Give a file or a folder.")
        return changes.forget(self.store, Filter(person, source=source, ids=ids))

    def prune(self) -> int:
        """Remove the entries whose files are gone."""
        return changes.prune(self.store)

    def move(self, model: ModelSource | Embedder) -> int:
        """Embed everything again with another model. If interrupted, nothing has changed."""
        return changes.move(self.store, load(model, self.device))
