"""How many cameras `watch` keeps up with: python -m benchmarks.watching --help

MediaMTX serves them over RTSP on loopback, and FFmpeg feeds it. Both share the cores.
"""

import json
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import tyro

from benchmarks.harness import report, start

SERVER = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
paths: {{all_others: }}
"""


def as_a_camera_codes(video, work):
    """720p at 25 frames a second and 2 Mbit/s, with a key frame every two seconds."""
    if not (path := work / f"{video.stem}-720p.mp4").exists():
        coding = "-vf scale=1280:720,fps=25 -c:v libx264 -preset veryfast -bf 0 -g 50 -b:v 2M"
        subprocess.run(["ffmpeg", "-v", "error", "-i", video, *coding.split(), path], check=True)
    return path


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def served(mediamtx, videos, work, port):
    """An address for each video, played in a loop. Each starts at another place."""
    (settings := work / f"mediamtx-{port}.yml").write_text(SERVER.format(port=port))
    addresses = [f"rtsp://127.0.0.1:{port}/{number}" for number in range(len(videos))]
    with ExitStack() as stack:
        stack.enter_context(running(mediamtx, settings, cwd=work))
        time.sleep(1)
        for number, (video, address) in enumerate(zip(videos, addresses)):
            source = "-re", "-stream_loop", -1, "-ss", 4 * number % 56, "-i", video
            sink = "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", address
            stack.enter_context(running("ffmpeg", "-v", "fatal", *source, *sink))
        time.sleep(2)
        yield addresses


def watch(what, addresses, detector, seconds):
    cameras = [f"{number}={address}" for number, address in enumerate(addresses)]
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "events"), "w+") as lines:
        options = "--gallery", Path(folder, "site"), "--detector", detector
        with start("watch", *cameras, *options, stdout=lines) as process:
            sizes, status = [], Path(f"/proc/{process.pid}/status")
            for _ in range(seconds):
                time.sleep(1)
                sizes.append(int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) / 1e6)
            ticks = status.with_name("stat").read_text().split()[13:15]
            process.terminate()
        lines.seek(0)
        events = list(map(json.loads, lines))
    waits = [e["seconds"] for e in events if e["event"] in ("arrived", "recognised")]
    skipped = sum(event.get("frames", 0) for event in events) / (6 * seconds * len(addresses))
    lost = sum(event["event"] == "lost" for event in events)
    delay = "{:.1f} s, nine in ten within {:.1f} s".format(*np.quantile(waits or [0], [0.5, 0.9]))
    peaks = ", ".join(f"{quarter.max():.2f}" for quarter in np.array_split(sizes, 4))
    report(
        what,
        f"{sum(map(int, ticks)) / 100 / seconds:.2f} cores; {100 * skipped:.0f}% of the frames "
        f"skipped; {lost} losses; {len(waits)} ids after {delay}; GB in each quarter: {peaks}",
    )


def main(
    mediamtx: Path,
    busy: Path,
    empty: Path,
    detector: Path,
    work: Path,
    loads: tuple[str, ...] = ("4+0", "8+0", "0+16", "0+32"),
    seconds: int = 60,
    port: int = 18554,
) -> None:
    """Watch each load, which is a number of busy cameras plus a number of mostly empty ones.

    Args:
        busy: A video with people in view throughout.
        empty: One that is mostly empty.
        work: Keeps the made files.
    """
    busy, empty = (as_a_camera_codes(video, work) for video in (busy, empty))
    for load in loads:
        many, few = map(int, load.split("+"))
        with served(mediamtx, [busy] * many + [empty] * few, work, port) as addresses:
            watch(f"{many} busy and {few} mostly empty cameras", addresses, detector, seconds)


if __name__ == "__main__":
    tyro.cli(main)
