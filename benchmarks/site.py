"""The jobs on a site's own pictures and videos."""

import numpy as np
from PIL import Image

import resight
from benchmarks.harness import apart, command, people_vectors, report, seconds
from resight.data.generated import draw_person, make_person


def call(name, *arguments, **options):
    return seconds(lambda: getattr(resight, name)(*arguments, **options))


def quick_adaptation(data, out):
    return call("adapt", data, out, quick=True)


def evaluate(folder, large):
    data = resight.generate(folder / "set", 1200 if large else 60)
    count = 4800 if large else 240
    took, memory = apart(call, "evaluate", None, data)
    report(f"`evaluate`, {count:,} pictures", f"{took:.1f} s", memory)
    command(
        f"{count:,} pictures, with a report",
        "evaluate",
        "--data",
        data,
        "--report",
        folder / "r.html",
    )
    command(f"{count:,} pictures", "calibrate", "--data", data, "--out", folder / "m")
    command(f"{3 * count:,} pictures", "data", data)
    command("one picture", "explain", next(data.glob("query/*")), "--out", folder)


def adapt(folder, large):
    data = resight.generate(folder / "set", 240 if large else 30, cameras=2, shots=6)
    what = f"{1920 if large else 240:,} pictures from two cameras"
    took, memory = apart(quick_adaptation, data, folder / "quick")
    report(f"`adapt(quick=True)`, {what}", f"{took:.0f} s", memory)
    command(what, "adapt", data, "--out", folder / "full")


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


def link(folder, large):
    count = 100_000 if large else 2000
    apart(fill_with_tracks, folder / "site", count)
    command(f"{count:,} tracks", "link", "--gallery", folder / "site")
