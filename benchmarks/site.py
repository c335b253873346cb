"""The jobs on a site's own pictures and videos."""

import shutil

import numpy as np
from PIL import Image

import resight
from benchmarks.embedding import pictures
from benchmarks.galleries import add
from benchmarks.harness import apart, call, command, people_vectors, report, seconds
from resight.data.generated import draw_person, make_person
from resight.gallery.store import NewEntry
from resight.video.tracks import Trail


def evaluate(folder, large):
    people = 450 if large else 60
    data, what = resight.generate(folder / "set", people), f"{4 * people:,} pictures"
    call(what, "evaluate", None, data)
    command(f"{what}, with a report", "evaluate", "--data", data, "--report", folder / "r.html")
    call(what, "calibrate", data, out=folder / "api")
    command(what, "calibrate", "--data", data, "--out", folder / "model")
    call(f"{12 * people:,} pictures", "inspect_data", data)
    command(f"{12 * people:,} pictures", "data", data)


def explain(folder, large):
    paths = pictures(folder, 100 if large else 1)
    call(f"{len(paths)} picture(s)", "explain", paths, out=folder)
    command(f"{len(paths)} picture(s)", "explain", *paths, "--out", folder)


def adapt(folder, large):
    people = 120 if large else 30
    data = resight.generate(folder / "set", people, cameras=2, shots=6)
    what = f"{8 * people:,} pictures from two cameras"
    call(f"quick, {what}", "adapt", data, folder / "api", quick=True)
    command(f"quick, {what}", "adapt", data, "--quick", "--out", folder / "quick")
    command(f"one round, {what}", "adapt", data, "--rounds", 1, "--out", folder / "full")


def video(folder, large):
    """Six people in view at a time, each for 200 frames."""
    import av

    frames, rows = 8000 if large else 800, []
    with av.open(str(folder / "v.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast"})
        stream.cctx.width, stream.cctx.height = 768, 576
        for frame in range(frames):
            image = Image.new("RGB", (768, 576), "grey")
            for lane in range(6):
                person, x, y = frame // 200 * 6 + lane, 30 + 3 * (frame % 200), 5 + 95 * lane
                draw_person(image, make_person(0, person), x, y, 0.36, np.sin(frame / 3))
                rows.append(f"{frame + 1},{person},{x - 20},{y},40,88\n")
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    (folder / "t.txt").write_text("".join(rows))
    took, memory = apart(add, folder / "api", folder / "v.mp4", folder / "t.txt")
    report(f"`Gallery.add`, a video of {frames:,} frames", f"{frames / took:.0f} frames/s", memory)
    options = "--tracks", folder / "t.txt", "--gallery", folder / "site"
    command(
        f"a video of {frames:,} frames",
        "index",
        folder / "v.mp4",
        *options,
        count=frames,
        unit="frames",
    )


def add_tracks(site, count, day=None):
    """Four tracks a person, in clips of a thousand. Each is in view with four others."""
    gallery, numbers = resight.Gallery(site), np.arange(count)
    gallery.create()
    vectors = people_vectors(numbers % (count // 4) + count * (day or 0))
    trail = Trail(np.array([1, 2]), np.array([0.0, 1.0]), np.array([[0, 0, 9, 20]] * 2))
    with gallery.store.writing() as db:
        clips = [
            db.insert("sources", is_video=True, path=f"{day}-{n}.mp4") for n in numbers[::1000]
        ]
        cells = [
            {
                "id": f"{day}-{n}",
                "source": clips[n // 1000],
                "track": n,
                "start": n / 2,
                "end": n / 2 + 1,
            }
            | dict.fromkeys(("time", "until"), None if day is None else 86_400 * day + n / 2)
            for n in numbers.tolist()
        ]
        db.add_entries([NewEntry(own, vector, (), trail) for own, vector in zip(cells, vectors)])


def link_tracks(site):
    gallery = resight.Gallery(site)
    return seconds(gallery.link)


def link(folder, large):
    for count in (100_000, 1_000_000) if large else (2000,):
        site = folder / str(count)
        apart(add_tracks, site, count)
        if count < 1_000_000:
            command(
                f"{count:,} tracks", "link", "--gallery", shutil.copytree(site, folder / "copy")
            )
        took, memory = apart(link_tracks, site)
        report(f"`Gallery.link`, {count:,} tracks", f"{took:.2f} s", memory)
    count = 10_000 if large else 200
    for days, what in ((range(30), "thirty days"), ([30], "one more day")):
        for day in days:
            add_tracks(folder / "month", count, day)
        took, memory = apart(link_tracks, folder / "month")
        report(f"`Gallery.link`, {what} of {count:,} tracks", f"{took:.2f} s", memory)
    command(
        "the first day of them",
        "forget",
        "--before",
        "1970-01-02T00:00Z",
        "--gallery",
        folder / "month",
    )
