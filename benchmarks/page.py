"""How soon each view of the page shows, in Chromium: python -m benchmarks.page --help"""

import shutil
import subprocess
import time
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path

import av
import numpy as np
import tyro
from PIL import Image
from playwright.sync_api import sync_playwright

import resight
from benchmarks import footage
from benchmarks.harness import people_vectors, report, start
from resight.data.generated import draw_person, make_person
from resight.data.pictures import encode
from resight.gallery.store import NewEntry
from resight.metrics.neighbours import unit
from resight.video.tracks import Trail

CAMERAS, TRACKS_EACH = 8, 10
TIMED = """async ([address, awaited]) => {
  const began = address ? performance.now() : 0;
  if (address) await new Promise((done) => {
    addEventListener("hashchange", done, { once: true });
    location.hash = address;
  });
  const inSight = (image) => image.getBoundingClientRect().top < innerHeight;
  const isShown = () => document.querySelector("main")?.ariaBusy === "false"
    && document.querySelector(awaited)
    && [...document.images].filter(inSight).every((image) => image.naturalWidth)
    && [...document.querySelectorAll("video")].every((video) => video.currentTime > 0);
  while (!isShown()) {
    if (performance.now() - began > 120_000) throw new Error(document.body.innerText);
    await new Promise(requestAnimationFrame);
  }
  return performance.now() - began;
}"""
"""From a change of address, or from the start of loading, until all in sight has its picture."""


def crops_of(person):
    image = Image.new("RGB", (100, 250), "grey")
    draw_person(image, make_person(0, person), 50, 4, 0.95, 0.3)
    noise = np.random.default_rng(person).integers(12, size=(250, 100, 3), dtype=np.uint8)
    return [encode(Image.fromarray(np.asarray(image) // 8 * 7 + noise))]


def fill(site, people, days):
    """Each person passes ten cameras in an hour. The days end now."""
    gallery, rng = resight.Gallery(site), np.random.default_rng(0)
    gallery.create()
    crops = [crops_of(person) for person in range(100)]
    trail = Trail(np.array([1, 2]), np.array([0.0, 20.0]), np.array([[0, 0, 9, 20]] * 2))
    for day, own in enumerate(np.array_split(np.arange(people), days)):
        opens, owners = time.time() - 86_400 * (days - 1 - day) - 39_700, own.repeat(TRACKS_EACH)
        starts = rng.uniform(0, 36_000, len(own)).repeat(TRACKS_EACH)
        starts += np.tile(360 * np.arange(TRACKS_EACH), len(own))
        cameras, new = rng.integers(CAMERAS, size=len(owners)), []
        size = gallery.embedder.dimensions
        vectors = unit(sum(people_vectors(owners, 6 * day + look, size) for look in range(6)))
        with gallery.store.writing() as db:
            clips = [
                db.insert("sources", is_video=True, path=f"{day}-{n}.mp4", root="made", time=opens)
                for n in range(CAMERAS)
            ]
            for row in np.argsort(starts).tolist():
                first, camera = float(starts[row]), int(cameras[row])
                cells = {"id": f"{day}-{row}", "source": clips[camera], "camera": str(camera + 1)}
                cells |= {"track": row, "start": first, "end": first + 20}
                cells |= {"time": opens + first, "until": opens + first + 20}
                new.append(NewEntry(cells, vectors[row], crops[owners[row] % 100], trail))
            db.add_entries(new)


def add_hour(site, video, work):
    """An hour of the video over and over, with a track of 20 seconds in each minute."""
    hour, tracks = work / f"hour{video.suffix}", work / "tracks.txt"
    footage.repeated(video, hour, 3600)
    with av.open(str(hour)) as container:
        rate = round(float(container.streams.video[0].average_rate))
    frames = [
        (minute, (60 * minute + 7) * rate + n) for minute in range(60) for n in range(20 * rate)
    ]
    tracks.write_text("".join(f"{frame},{id},200,100,90,240\n" for id, frame in frames))
    resight.Gallery(site).add(hour, video=resight.VideoSettings(tracks=tracks))


def views(gallery, pictures, rounds, days):
    """For each view, what shows that it is there, and a different address for each round."""
    rng, today = np.random.default_rng(1), date.today()
    people = rng.choice(gallery.cards(count=500).people, rounds)
    tracks = rng.choice([e for e in gallery.entries() if "hour" in e.path], rounds)
    count = range(rounds)
    return {
        "People": (".card", [f"#/people?page={1 + 7 * n}" for n in count]),
        "People, a day and a camera": (
            ".card",
            [f"#/people?day={today}&in_camera={1 + n % CAMERAS}" for n in count],
        ),
        "A person": (".card", [f"#/person/{person.id}" for person in people]),
        "Search from a track": (".group", [f"#/search?entry={each.entry}" for each in people]),
        "Search from a frame": (
            ".group",
            [f"#/search?picture={pictures}&frame=1&box={200 + n},100,290,340" for n in count],
        ),
        "Review": (".pair", [f"#/review?skip={n}" for n in count]),
        "Live": (".camera .card", ["#/live"] * rounds),
        "Day": (".figures", ["#/day"] * rounds),
        "Day, each asked for the first time": (
            ".figures",
            [f"#/day?day={date.today() - timedelta(n)}" for n in range(1, min(days, rounds))],
        ),
        "Add": ("form", ["#/add"] * rounds),
        "Playback starts": ("video", [f"#/entry/{track.id}" for track in tracks]),
        "A paused frame with outlines": (
            ".outline",
            [f"#/entry/{track.id}?at={track.start + 9:.3f}" for track in tracks],
        ),
    }


def measure(address, gallery, frame, rounds, days):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        key = page.request.post(f"{address}api/pictures", data=encode(frame, frame.size[::-1]))
        for what, (awaited, addresses) in views(gallery, key.json()["key"], rounds, days).items():
            if not addresses:
                continue
            clicked, loaded = [], []
            for own in addresses:
                page.goto(f"{address}#/search")
                page.evaluate(TIMED, [None, ".drop"])
                clicked.append(page.evaluate(TIMED, [own, awaited]))
            for own in addresses[:5]:
                page.goto("about:blank")
                page.goto(address + own, wait_until="commit")
                loaded.append(page.evaluate(TIMED, [None, awaited]))
            report(
                what,
                f"median {np.median(clicked):.0f} ms, first {clicked[0]:.0f}, slowest "
                f"{max(clicked):.0f}; with loading the page {np.median(loaded):.0f}",
            )


def main(
    video: Path,
    camera: Path,
    detector: Path,
    work: Path,
    people: int = 10_000,
    days: int = 10,
    rounds: int = 15,
) -> None:
    """Time each view while `watch` writes to the gallery.

    Args:
        video: It is repeated into an hour's recording, whose tracks are played.
        camera: A busy video, which `watch` follows meanwhile.
        work: Keeps the made gallery.
    """
    if not (site := work / f"site-{people}-{days}").exists():
        fill(site, people, days)
        add_hour(site, video, work)
        footage.repeated(camera, work / f"camera{camera.suffix}", 1800)
        resight.Gallery(site).link()
    gallery, options = resight.Gallery(site), ("--gallery", site, "--detector", detector)
    with av.open(str(video)) as container:
        frame = next(container.decode(video=0)).to_image()
    with ExitStack() as stack:
        server = start("serve", *options, "--port", 0, stderr=subprocess.PIPE, text=True)
        stack.callback(server.terminate)
        watch = start(
            "watch", f"door={work}/camera{camera.suffix}", *options, stdout=subprocess.PIPE
        )
        stack.callback(watch.terminate)
        next(line for line in watch.stdout if b"person" in line)
        before = gallery.state().generation
        report("The gallery", f"{len(gallery):,} tracks of {gallery.cards().total:,} people")
        measure(server.stderr.readline().split()[1], gallery, frame, rounds, days)
        report("Writes meanwhile", gallery.state().generation - before)


if __name__ == "__main__":
    tyro.cli(main)
