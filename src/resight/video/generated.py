"""Drawn footage of a small site, for the demo. The same seed gives the same files."""

from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

from resight.base import files
from resight.base.progress import progress
from resight.base.types import Array, StrPath
from resight.data.generated import draw_person, make_person
from resight.video.coding import Coder
from resight.video.mot import format_mot

CAMERAS = {"entrance": (196, 186, 170), "hall": (172, 184, 192), "yard": (160, 178, 150)}
"""With the colour of each one's ground."""
CLIP = "2027-01-04_09-00-00"
WIDTH, HEIGHT, HORIZON = 640, 360, 130
RATE, SECONDS = 10, 60


@dataclass(frozen=True)
class Crossing:
    """One person's way through a camera's view."""

    person: int
    start: float
    seconds: float
    leftwards: bool
    feet: float
    """How far down the picture they are. Those who are nearer are larger."""

    def box(self, now: float) -> Array | None:
        if not 0 <= (share := (now - self.start) / self.seconds) < 1:
            return None
        height = 0.5 * self.feet
        middle = 50 + (WIDTH - 100) * (1 - share if self.leftwards else share)
        return np.array([middle - height / 5, self.feet - height, middle + height / 5, self.feet])


def film_site(folder: StrPath, people: int = 12, seed: int = 0) -> Path:
    """Write a minute from each of three cameras, and return the folder of the recordings.

    Everyone comes by the entrance, and goes on to one or both of the others. Some come back.
    Beside each clip lie its boxes, as a detector would give them. `tracks` has them with ids, as
    a tracker would give them, and `person.jpg` shows one of the people.
    """
    rng, crossings = np.random.default_rng(seed), {name: list[Crossing]() for name in CAMERAS}
    for person in range(people):
        now = 0.5 + 24 * person / people
        route = ["entrance", *rng.permutation(["hall", "yard"])[: rng.integers(1, 3)]]
        for step, camera in enumerate([*route, "entrance"] if person % 3 == 0 else route):
            seconds, feet = rng.uniform(5, 7), HORIZON + 70 + 50 * ((person + step) % 4)
            crossings[camera].append(Crossing(person, now, seconds, step == len(route), feet))
            now += seconds + rng.uniform(1.5, 3)
    with progress("Filming", len(CAMERAS) * RATE * SECONDS, "frames") as advance:
        for camera, own in crossings.items():
            _film(Path(folder), camera, sorted(own, key=lambda each: each.start), seed)
            advance(RATE * SECONDS)
    portrait = Image.new("RGB", (80, 200), CAMERAS["hall"])
    draw_person(portrait, make_person(seed, 0), 40, 4, 0.8, 0.3)
    portrait.save(Path(folder, "person.jpg"), quality=95)
    return Path(folder, "recordings")


def _film(folder: Path, camera: str, crossings: list[Crossing], seed: int) -> None:
    clip, scene = folder / "recordings" / camera / f"{CLIP}.mp4", _scene(CAMERAS[camera])
    tracks: list[tuple[int, int, list[float]]] = []
    farthest_first = sorted(enumerate(crossings, 1), key=lambda each: each[1].feet)
    with files.replacing(clip) as stream, av.open(stream, "w", "mp4") as container:
        coder = Coder(container, RATE, {"preset": "ultrafast", "g": "20", "threads": "1"})
        for number in range(RATE * SECONDS):
            image, now = scene.copy(), number / RATE
            for id, crossing in farthest_first:
                if (box := crossing.box(now)) is not None:
                    who, stride = make_person(seed, crossing.person), np.sin(7 * now + id)
                    draw_person(
                        image, who, box[::2].mean(), box[1], np.ptp(box[1::2]) / 240, stride
                    )
                    tracks.append((number + 1, id, box.tolist()))
            coder.add(image, now)
        coder.finish()
    files.write(folder / "tracks" / f"{camera}.txt", format_mot(tracks))
    files.write(clip.with_suffix(".txt"), format_mot([(n, -1, box) for n, _, box in tracks]))


def _scene(ground: tuple[int, int, int]) -> Image.Image:
    """A wall with windows, and a paved ground."""
    image = Image.new("RGB", (WIDTH, HEIGHT), ground)
    draw, seam = ImageDraw.Draw(image), tuple(value - 14 for value in ground)
    for x in range(-WIDTH, 2 * WIDTH, 80):
        draw.line((WIDTH / 4 + x / 2, HORIZON, x, HEIGHT), seam)
    draw.rectangle((0, 0, WIDTH, HORIZON), tuple(value + 30 for value in ground))
    for x in range(30, WIDTH, 125):
        draw.rectangle((x, 25, x + 80, 95), (170, 195, 215), seam, 4)
    return image
