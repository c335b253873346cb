"""The jobs on a site's own pictures and videos."""

import numpy as np
from PIL import Image

import resight
from benchmarks.embedding import pictures
from benchmarks.harness import apart, call, command, people_vectors, report, seconds
from resight.data.generated import draw_person, make_person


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


def add_video(site, video, tracks):
    gallery, settings = resight.Gallery(site), resight.VideoSettings(tracks=tracks)
    return seconds(lambda: gallery.add(video, video=settings))


def video(folder, large):
    """Six people in view at a time, each for 200 frames."""
    import av

    frames, rows = 8000 if large else 800, []
    with av.open(str(folder / "v.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast"})
        stream.width, stream.height = 768, 576
        for frame in range(frames):
            image = Image.new("RGB", (768, 576), "grey")
            for lane in range(6):
                person, x, y = frame // 200 * 6 + lane, 30 + 3 * (frame % 200), 5 + 95 * lane
                draw_person(image, make_person(0, person), x, y, 0.36, np.sin(frame / 3))
                rows.append(f"{frame + 1},{person},{x - 20},{y},40,88\n")
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    (folder / "t.txt").write_text("".join(rows))
    took, memory = apart(add_video, folder / "api", folder / "v.mp4", folder / "t.txt")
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


def fill_with_tracks(site, count):
    gallery = resight.Gallery(site)
    gallery.store.create(gallery.embedder.portable_model(), 512)
    rows = [
        {"id": str(n), "path": f"{n // 1000}.mp4", "track": n, "vector": vector}
        | {"start": n / 2, "end": n / 2 + 1, "seconds": [n / 2, n / 2 + 0.5, n / 2 + 1]}
        for n, vector in enumerate(people_vectors(np.arange(count) % (count // 4)))
    ]
    with gallery.store.writing():
        gallery.store.put(rows)
        gallery.store.maintain()


def link_tracks(site):
    gallery, link = resight.Gallery(site), resight.link
    return seconds(lambda: link(gallery))


def link(folder, large):
    count = 100_000 if large else 2000
    apart(fill_with_tracks, folder / "site", count)
    took, memory = apart(link_tracks, folder / "site")
    report(f"`link()`, {count:,} tracks", f"{took:.2f} s", memory)
    command(f"{count:,} tracks", "link", "--gallery", folder / "site")
