"""What the one writer of `index --ray` can take: python -m benchmarks.writer --help"""

import os
import tempfile
from pathlib import Path

import numpy as np
import tyro

import resight
from benchmarks.harness import people_vectors, report, seconds
from benchmarks.site import add_tracks
from resight.gallery import clips, sources, track_storage
from resight.gallery.track_storage import Made


def main(video: Path, detector: Path, sizes: tuple[int, ...] = (1000, 300_000)) -> None:
    """Time the writer's two jobs for a recording: knowing it by content, and storing its tracks.

    Args:
        video: A recording with people in it, whose tracks stand for every clip's.
        sizes: How many tracks the gallery has already.
    """
    found = sources.Found(str(video), str(video), None, None)
    clip = clips.Clip(found, "", 0, 0, None, None, None, None)
    took = seconds(lambda: (clip.with_content(), clips.footage_digests(str(video), ())), 3)
    report("Knowing a recording by content", f"{os.path.getsize(video) / 1e6 / took:.0f} MB/s")
    with tempfile.TemporaryDirectory() as folder:
        own = resight.Gallery(Path(folder, "own"))
        own.add(video, video=resight.VideoSettings(detector=detector))
        ids = [entry.id for entry in own.entries()]
        crops, trails, vectors = (
            own.crops(ids),
            own.trails(ids),
            people_vectors(np.arange(len(ids))),
        )
        tracks = [
            Made(None, trails[id], crops[id], vector[None], np.zeros(1))
            for id, vector in zip(ids, vectors)
        ]
        stored = sum(path.stat().st_size for path in own.folder.glob("store/*/*.pack"))
        report("Crops", f"{stored / len(ids) / 1e3:.0f} kB a track")
        for size in sizes:
            add_tracks(Path(folder, str(size)), size)
            took = seconds(lambda size=size: store(Path(folder, str(size)), tracks, 50))
            rates = f"{50 / took:.0f} recordings and {50 * len(tracks) / took:.0f} tracks a second"
            report(f"Storing, beside {size:,} tracks", rates)


def store(site, tracks, recordings):
    gallery = resight.Gallery(site)
    for number in range(recordings):
        with gallery.store.writing() as db:
            own = db.insert("sources", is_video=True, path=f"{number}.mp4")
            db.insert("contents", content=f"clip {number}", source=own)
            track_storage.add_tracks(
                db, sources.read_sources(db, "number = ?", own)[0], tracks, True
            )


if __name__ == "__main__":
    tyro.cli(main)
