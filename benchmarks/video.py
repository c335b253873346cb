"""From files to people, beside the pipeline that a user would write with the same detector.

python -m benchmarks.video --sequences FOLDER --detector yolox_nano.onnx --work FOLDER
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

import resight
from benchmarks import footage
from benchmarks.harness import apart, report, seconds, start
from benchmarks.idf1 import idf1
from resight.reports.people import write_mot

Part = Literal["sequences", "empty", "hour"]


def plain_call(video, detector, out):
    from benchmarks.plain_tracking import track

    return seconds(lambda: track(video, detector, out))


def our_call(video, detector, site):
    import resight.gallery.videos

    settings = resight.VideoSettings(detector=detector)
    return seconds(lambda: resight.Gallery(site).add(video, video=settings))


def whole_process(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def race(what, video, detector, work):
    """Returns our gallery. The plain pipeline's tracks are in plain.txt."""
    site, out = work / "site", work / "plain.txt"
    shutil.rmtree(site, ignore_errors=True)
    plain = whole_process("benchmarks.plain_tracking", video, detector, out)
    ours = whole_process("resight", "index", video, "--gallery", site, "--detector", detector)
    report(f"{what}, whole processes", f"{ours:.2f} s against {plain:.2f} s, {plain / ours:.1f} ×")
    shutil.rmtree(site)
    (plain, _), (ours, memory) = (
        apart(plain_call, video, detector, out),
        apart(our_call, video, detector, site),
    )
    report(f"{what}, calls", f"{ours:.2f} s against {plain:.2f} s, {plain / ours:.1f} ×", memory)
    return resight.Gallery(site)


def made(path, make):
    if not path.exists():
        make(partial := path.with_stem("partial"))
        partial.rename(path)
    return path


def encoded(sequence, work):
    return made(work / f"{sequence.name}.mp4", lambda path: footage.encode(sequence, path))


def track(sequence, detector, work):
    gallery = race(sequence.name, encoded(sequence, work), detector, work)
    write_mot(gallery, resight.link(gallery), work)
    ours, plain = (
        idf1(footage.truth_of(sequence), np.loadtxt(work / name, delimiter=","))
        for name in (f"{sequence.name}.linked.txt", "plain.txt")
    )
    report(f"{sequence.name}, IDF1", f"{ours:.1f} against {plain:.1f}")


def empty(sequence, detector, work):
    for number, (what, coding) in enumerate(footage.CODINGS.items()):
        video = made(
            work / f"empty-{number}.mp4", lambda p, c=coding: footage.mostly_empty(sequence, p, *c)
        )
        tracks = race(f"Nine tenths empty, {what}", video, detector, work).entries()
        found = sum(any(abs(t.start - when) < 1.5 for t in tracks) for when, _ in footage.VISITS)
        report("Visits found", f"{found} of {len(footage.VISITS)}, in {len(tracks)} tracks")


def hour(sequence, detector, work):
    video = made(
        work / "hour.mp4", lambda path: footage.repeated(encoded(sequence, work), path, 3600)
    )
    shutil.rmtree(work / "site", ignore_errors=True)
    options, sizes = ("--gallery", work / "site", "--detector", detector), []
    with start("index", video, *options, stdout=subprocess.DEVNULL) as process:
        while found := re.search(
            r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
        ):
            sizes.append(int(found[1]) / 1e6)
            time.sleep(0.25)
    peaks = ", ".join(f"{quarter.max():.2f}" for quarter in np.array_split(sizes, 4))
    report(f"An hour of {sequence.name}", f"{len(sizes) / 4:.0f} s; GB in each quarter: {peaks}")


def main(
    sequences: Path,
    detector: Path,
    work: Path,
    parts: tuple[Part, ...] = ("sequences", "empty", "hour"),
) -> None:
    """`sequences` holds MOT16-09, PETS09-S2L1 and any others. `work` keeps the made files."""
    work.mkdir(parents=True, exist_ok=True)
    print("| What | Result | Peak memory |\n| --- | --- | --- |")
    if "sequences" in parts:
        for sequence in sorted(sequences.iterdir()):
            track(sequence, detector, work)
    if "empty" in parts:
        empty(sequences / "MOT16-09", detector, work)
    if "hour" in parts:
        hour(sequences / "PETS09-S2L1", detector, work)


if __name__ == "__main__":
    tyro.cli(main)
