"""Indexing, searching, forgetting and serving."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import resight
from benchmarks.embedding import pictures
from benchmarks.harness import apart, command, people_vectors, report, seconds, start
from resight.gallery.store import NewEntry

SHOTS, QUERIES = 20, 100


def add(site, paths, tracks=None):
    gallery, settings = resight.Gallery(site), resight.VideoSettings(tracks=tracks)
    return seconds(lambda: gallery.add(paths, video=settings))


def index(folder, large):
    paths = pictures(folder, 4800 if large else 480)
    took, memory = apart(add, folder / "api", paths)
    report(f"`Gallery.add`, {len(paths):,} files", f"{len(paths) / took:.0f} pictures/s", memory)
    for what in (f"{len(paths):,} new files", "the same again"):
        command(what, "index", *paths, "--gallery", folder / "site", count=len(paths))


def fill(site, picture, count):
    """A gallery of generated vectors. Returns queries, their true top tens and the time."""
    gallery = resight.Gallery(site)
    gallery.add(picture)
    queries = people_vectors(np.arange(QUERIES) * (count // SHOTS // QUERIES), seed=count)
    scores = []
    started = time.perf_counter()
    for first in range(0, count, 50_000):
        numbers = np.arange(first, min(first + 50_000, count))
        vectors = people_vectors(numbers // SHOTS, first)
        scores.append(queries @ vectors.T)
        with gallery.store.writing() as db:
            source = db.insert("sources", is_video=False, path="generated")
            cells = [{"id": str(n), "source": source, "camera": str(n % 8)} for n in numbers]
            db.add_entries(list(map(NewEntry, cells, vectors)))
    took = time.perf_counter() - started
    return queries, np.argpartition(np.hstack(scores), -10)[:, -10:], took


def searches(site, queries, truth):
    gallery = resight.Gallery(site)
    found = [{match.id for match in gallery.search_vector(query)} for query in queries]
    recall = np.mean([len(ids & set(map(str, true))) / 10 for ids, true in zip(found, truth)])
    return np.median([seconds(lambda q=q: gallery.search_vector(q)) for q in queries]), recall


def filtered(site, queries):
    """Each search has another filter than the one before."""
    gallery = resight.Gallery(site)
    filters = [resight.Filter(cameras=[str(n % 8)]) for n in range(len(queries))]
    return np.median(
        [seconds(partial(gallery.search_vector, q, 10, f)) for q, f in zip(queries, filters)]
    )


def search(folder, large):
    count, site, (picture,) = 1_000_000 if large else 20_000, folder / "site", pictures(folder, 1)
    (queries, truth, took), memory = apart(fill, site, picture, count)
    if large:
        report(f"Making and storing {count:,} vectors", f"{took:.0f} s", memory)
    (took, recall), memory = apart(searches, site, queries, truth)
    report(
        f"`search_vector`, warm, {count:,} entries",
        f"{1000 * took:.1f} ms, recall@10 {recall:.3f}",
        memory,
    )
    report("The same in one camera of eight", f"{1000 * apart(filtered, site, queries)[0]:.1f} ms")
    command(f"{count:,} entries", "search", picture, "--gallery", site)
    command("alone", "--help")
    command(f"one of {count:,} entries", "forget", "--id", "7", "--gallery", site)


def serve(folder, large):
    import httpx

    count, duration = (100_000, 60) if large else (2000, 5)
    site, paths = folder / "site", pictures(folder, 1500 if large else 100)
    apart(fill, site, paths[0], count)
    body = Path(paths[0]).read_bytes()

    def client(duration):
        times, errors, stop = [], 0, time.monotonic() + duration
        with httpx.Client(base_url=address, timeout=30, trust_env=False) as http:
            while (started := time.monotonic()) < stop:
                errors += http.post("api/search?top=10", content=body).status_code != 200
                times.append(time.monotonic() - started)
        return times, errors

    def keep_indexing(stop):
        for first in range(1, len(paths), 50):
            if time.monotonic() < stop:
                added = start(
                    "index",
                    *paths[first : first + 50],
                    "--gallery",
                    site,
                    stdout=subprocess.DEVNULL,
                )
                assert added.wait() == 0

    with start(
        "serve", "--gallery", site, "--port", 0, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stderr.readline().split()[1]
            times, _ = client(5)
            report(f"HTTP search, {count:,} entries", f"median {1000 * np.median(times):.0f} ms")
            with ThreadPoolExecutor(9) as pool:
                indexing = pool.submit(keep_indexing, time.monotonic() + duration)
                times, errors = zip(*pool.map(client, [duration] * 8))
                indexing.result()
            added = len(resight.Gallery(site)) - count - 1
            what = f"Eight clients for {duration} s, while {added} pictures were indexed"
            report(what, f"{sum(map(len, times))} searches, {sum(errors)} errors")
        finally:
            server.terminate()
