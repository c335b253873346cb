"""How well ids outlast a tracker's gaps: python -m benchmarks.identifier --help"""

import configparser
import tempfile
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import tyro
from PIL import Image

import resight
from benchmarks.harness import report

START = 1.8e9


def broken_tracks(folder, gaps, offset):
    """A MOT sequence's true boxes, with none for a second at a time, and new ids after each."""
    info = configparser.ConfigParser()
    info.read(folder / "seqinfo.ini")
    rate, files = float(info["Sequence"]["frameRate"]), sorted(folder.glob("img1/*"))
    truth = np.loadtxt(folder / "gt/gt.txt", delimiter=",")
    truth = truth[truth[:, 6] > 0]
    starts = (np.arange(gaps) + offset) * len(files) / (gaps + 1) + len(files) / (gaps + 1) / 2
    for number, file in enumerate(files, 1):
        rows = truth[truth[:, 0] == number]
        if ((starts <= number) & (number < starts + rate)).any():
            rows = rows[:0]
        boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
        part = int((starts <= number).sum())
        yield "a", number / rate, np.asarray(Image.open(file)), boxes, rows[:, 1].astype(int), part


def two_cameras(folder, people):
    """CUHK01's test people cross camera A in threes, and later camera B in another order.

    Each walk lasts three seconds, and shows that camera's two pictures of the person in turn.
    """
    rng, seconds = np.random.default_rng(0), 0.0
    for crowd in np.arange(486, 486 + people).reshape(-1, 30):
        for part, camera in enumerate("ab"):
            for group in rng.permutation(crowd).reshape(-1, 3):
                for step in range(15):
                    frame, boxes = Image.new("RGB", (640, 520), "grey"), []
                    for lane, person in enumerate(group):
                        left, top = 20 + 30 * step, 5 + 170 * lane
                        shot = 1 + 2 * part + step // 4 % 2
                        frame.paste(Image.open(folder / f"{person:04}{shot:03}.png"), (left, top))
                        boxes.append((left, top, left + 60, top + 160))
                    yield camera, seconds, np.asarray(frame), np.array(boxes), group, part
                    seconds += 0.2
                seconds += 1


def follow(frames, model):
    """A track's id is its person's and its part's. Returns what is reported of the run."""
    before, latest, parts = {}, {}, {}
    right, wrong, counted, took = 0, 0, 0, []
    ids, together = defaultdict(set), set()
    with tempfile.TemporaryDirectory() as folder, resight.Identifier(folder, model) as identifier:
        for camera, seconds, frame, boxes, people, part in frames:
            began = time.perf_counter()
            found = identifier.update(frame, boxes, people * 100 + part, camera, START + seconds)
            took.append(time.perf_counter() - began)
            together |= set(combinations(sorted(people), 2))
            for person, id in zip(people, found):
                if parts.setdefault(person, part) != part:
                    parts[person], before[person] = part, latest.pop(person, None)
                if id:
                    latest[person] = id
                    ids[person].add(id)
                if person in before:
                    counted += 1
                    right += bool(id) and id == before[person]
                    wrong += (
                        bool(id)
                        and id != before[person]
                        and sum(id in own for own in ids.values()) > 1
                    )
    shared = sum(bool(ids[a] & ids[b]) for a, b in together)
    return (
        f"{100 * right / counted:.1f}% kept their id, {100 * wrong / counted:.1f}% got another's; "
        f"{shared} pairs seen together share one; {len(set().union(*ids.values()))} ids for "
        f"{len(ids)} tracks; {1000 * np.mean(took):.1f} ms a frame"
    )


def main(sequences: list[Path], cuhk01: Path | None = None, model: str | None = None) -> None:
    """Give true boxes to an Identifier. None counts as wrong, also before the gap.

    Args:
        sequences: MOT sequence folders.
        cuhk01: The folder of CUHK01's pictures.
    """
    model = resight.load(model)
    for folder in sequences:
        for gaps, offset in ((3, 0.5), (5, 0.2), (7, 0.8)):
            result = follow(broken_tracks(folder, gaps, offset), model)
            report(f"{folder.name}, {gaps} gaps", result)
    for people in (30, 240) if cuhk01 else ():
        report(f"CUHK01, {people} people", follow(two_cameras(cuhk01, people), model))


if __name__ == "__main__":
    tyro.cli(main)
