"""Adding the tracks of a video to a gallery."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
from PIL.Image import Image

from resight.base.errors import ResightError
from resight.base.progress import note
from resight.base.types import Array
from resight.data.pictures import encode
from resight.data.samples import Sample, digest
from resight.gallery.entries import Row, entry_id, moment, quoted, stamp_of
from resight.gallery.pictures import Added, file_digest
from resight.gallery.store import Store
from resight.inference.embedder import Embedder
from resight.video.decode import UnreadableVideo, Video
from resight.video.settings import VideoSettings
from resight.video.sources import tracks_of
from resight.video.tracks import Track

COMMIT_SECONDS, COMMIT_TRACKS = 20, 256


def add_video(
    store: Store,
    embedder: Embedder,
    source: str,
    sample: Sample,
    settings: VideoSettings,
    added: Added,
) -> None:
    path, key = sample.path, entry_id(sample.path)
    here = f"path = {quoted(path)}"
    choices = asdict(replace(settings, start=None, tracks=None))
    stamp = digest([stamp_of(path), settings.tracks and file_digest(str(settings.tracks)), choices])
    start = moment(settings.start) if settings.start else None
    stored = store.select(["id", "track", "stamp", "camera", "start"], here).to_pylist()
    camera = sample.camera or next((row["camera"] for row in stored), None)
    stored = [row for row in stored if row["stamp"] == stamp]

    def labels(seconds: float) -> Row:
        found: Row = {"camera": camera}
        found |= {"time": start + timedelta(seconds=seconds)} if start else {}
        return found | ({"person": sample.person} if sample.person else {})

    if stored and (sample.camera or sample.person or start):
        amended = [{"id": row["id"], **labels(row["start"])} for row in stored]
        if embedder.model.cameras and stored[0]["camera"] != camera:
            crops = dict(zip(*store.select(["id", "crops"], here).to_pydict().values()))
            groups = [crops[row["id"]] for row in amended]
            for row, vector in zip(amended, embedder.embed_groups(groups, [camera] * len(groups))):
                row["vector"] = vector
        with store.writing(embedder.model.fingerprint):
            store.amend(amended)
    if store.manifest.videos.get(key) == stamp:
        added.unchanged += 1
        return
    content = file_digest(path)
    if content in store.manifest.forgotten:
        note(f"{path} shows someone who was forgotten, so it is not indexed again.")
        added.forgotten += 1
        return

    def commit(tracks: Sequence[Track], finished: bool = False) -> None:
        shared = {"path": path, "source": source, "digest": content, "stamp": stamp}
        crops = [track.best_crops() for track in tracks]
        vectors = embedder.embed_groups(crops, [camera] * len(crops))
        rows = [
            shared | labels(track.seconds[0]) | _row(path, track, own, vector)
            for track, own, vector in zip(tracks, crops, vectors)
        ]
        with store.writing(embedder.model.fingerprint) as manifest:
            if content in manifest.forgotten:
                raise ResightError(f"Someone in {path} was forgotten meanwhile, so indexing stops.")
            store.put(rows)
            if finished:
                store.table.delete(f"{here} AND stamp != {quoted(stamp)}")
                store.save(replace(store.manifest, videos=manifest.videos | {key: stamp}))
        added.tracks += len(rows)

    done = {row["track"] for row in stored}
    journal: Path = store.folder / f".detections-{content}-{stamp}"
    waiting, due = [], time.monotonic() + COMMIT_SECONDS
    try:
        video = Video(path)
    except UnreadableVideo as error:
        added.skipped[path] = error.reason
        return
    with video:
        for track in tracks_of(video, settings, journal, embedder.device):
            waiting += [track] if track.id not in done else []
            if len(waiting) >= COMMIT_TRACKS or (waiting and time.monotonic() > due):
                commit(waiting)
                waiting, due = [], time.monotonic() + COMMIT_SECONDS
    commit(waiting, finished=True)
    journal.unlink(missing_ok=True)
    added.embedded += 1
    if video.damage:
        added.skipped[path] = f"{video.damage}; what came before is indexed"


def _row(path: str, track: Track, crops: Sequence[Image], vector: Array) -> Row:
    return {
        "id": entry_id(path, track.id),
        "track": track.id,
        "start": track.seconds[0],
        "end": track.seconds[-1],
        "frames": list(track.frames),
        "seconds": list(track.seconds),
        "boxes": np.array(track.boxes, np.float32),
        "crops": [encode(crop) for crop in crops],
        "vector": vector,
    }
