"""Drawn people, for the demo and the tests. The same seed gives the same pictures."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from resight.base.types import Array, StrPath
from resight.data.public import FOLDERS

Colour = tuple[int, ...]

# Few colours, so that many people share each garment and only the whole tells them apart.
CLOTHES = (
    (200, 45, 45), (40, 80, 180), (45, 140, 70), (225, 200, 60), (230, 230, 225),
    (35, 35, 40), (130, 130, 135), (140, 70, 160), (225, 130, 45), (110, 75, 45),
)  # fmt: skip
SKINS = ((240, 205, 175), (205, 155, 115), (150, 100, 70), (95, 62, 45))
HAIRS = ((25, 20, 20), (95, 60, 30), (205, 175, 105), (170, 170, 170))
WIDTH, HEIGHT = 128, 256


@dataclass(frozen=True)
class Person:
    top: Colour
    trim: Colour
    bottom: Colour
    shoes: Colour
    skin: Colour
    hair: Colour
    pattern: int
    shorts: bool
    sleeves: bool
    bag: bool
    build: float


@dataclass(frozen=True)
class Camera:
    gain: Array
    gamma: float
    ground: Array
    blur: float


def make_person(seed: int, number: int) -> Person:
    rng = np.random.default_rng([seed, 0, number])
    top, trim, bottom, shoes = (CLOTHES[i] for i in rng.integers(len(CLOTHES), size=4))
    skin, hair = SKINS[rng.integers(4)], HAIRS[rng.integers(4)]
    shorts, sleeves, bag = (rng.random(3) < (0.3, 0.5, 0.35)).tolist()
    pattern, build = int(rng.integers(4)), rng.uniform(19, 27)
    return Person(top, trim, bottom, shoes, skin, hair, pattern, shorts, sleeves, bag, build)


def make_camera(seed: int, number: int) -> Camera:
    rng = np.random.default_rng([seed, 1, number])
    gain = rng.uniform(0.75, 1.15, 3) * rng.uniform(0.8, 1.1)
    ground = rng.uniform(80, 170) + rng.uniform(-25, 25, 3)
    return Camera(gain, rng.uniform(0.8, 1.25), ground, rng.uniform(0.3, 1.4))


def draw_person(
    image: Image.Image, who: Person, x: float, y: float, scale: float, step: float
) -> None:
    """Draw a figure 240 × `scale` tall whose head is at (x, y). `step` is the stride, -1 to 1."""
    draw, half = ImageDraw.Draw(image), who.build

    def at(*points: float) -> list[float]:
        return [(y if i % 2 else x) + point * scale for i, point in enumerate(points)]

    def limb(colour: Colour, width: float, *points: float) -> None:
        draw.line(at(*points), colour, max(1, round(width * scale)))

    for side in (-1, 1):
        hip, foot = side * half / 2, side * (half / 2 + 20 * step)
        knee, hand = (hip + foot) / 2, side * (half + 9 + 7 * abs(step))
        limb(who.skin if who.shorts else who.bottom, half * 0.7, knee, 174, foot, 228)
        limb(who.bottom, half * 0.9, hip, 120, knee, 178)
        draw.ellipse(at(foot - 11, 224, foot + 11, 240), who.shoes)
        limb(who.top if who.sleeves else who.skin, 11, side * half, 46, hand, 122)
        limb(who.top, 13, side * half, 42, side * (half + 4), 72)
    draw.rectangle(at(-half, 40, half, 126), who.top)
    if who.pattern == 1:
        for row in range(52, 120, 20):
            draw.rectangle(at(-half, row, half, row + 8), who.trim)
    elif who.pattern == 2:
        draw.rectangle(at(-6, 40, 6, 126), who.trim)
    elif who.pattern == 3:
        draw.ellipse(at(-12, 60, 12, 88), who.trim)
    if who.bag:
        middle = (half + 6) * (1 if step > 0 else -1)
        draw.rectangle(at(middle - 12, 98, middle + 12, 136), who.trim)
    draw.ellipse(at(-15, 0, 15, 32), who.hair)
    draw.ellipse(at(-12 + 3 * step, 11, 12 + 3 * step, 41), who.skin)


def photograph(who: Person, camera: Camera, rng: np.random.Generator) -> Image.Image:
    """A 64×128 crop with clutter, a pose, a loose box, sometimes an obstacle, and a colour cast."""

    def colour(values: Array) -> Colour:
        return tuple(np.clip(values, 0, 255).astype(int).tolist())

    image = Image.new(
        "RGB", (WIDTH, HEIGHT), colour(camera.ground + rng.normal(0, 20) + rng.normal(0, 10, 3))
    )
    draw = ImageDraw.Draw(image)
    for left, top, wide, tall in rng.uniform((-30, -30, 15, 15), (120, 240, 70, 110), (6, 4)):
        shade = colour(camera.ground + rng.normal(0, 35) + rng.normal(0, 25, 3))
        draw.rectangle((left, top, left + wide, top + tall), shade)
    x, y = rng.normal((WIDTH / 2, 10), (7, 9))
    draw_person(image, who, x, y, rng.uniform(0.85, 1.05), rng.uniform(-1, 1))
    if rng.random() < 0.2:
        left, top = rng.uniform((-40, 130), (90, 220))
        draw.rectangle((left, top, left + 80, HEIGHT), colour(rng.uniform(30, 220, 3)))
    small = np.asarray(image.filter(ImageFilter.GaussianBlur(camera.blur)).reduce(2)) / 255
    lit = small**camera.gamma * camera.gain * rng.uniform(0.85, 1.15)
    return Image.fromarray(np.clip(255 * lit + rng.normal(0, 4, lit.shape), 0, 255).astype("u1"))


def generate(
    folder: StrPath, people: int = 120, cameras: int = 3, shots: int = 4, seed: int = 0
) -> Path:
    """Write a set in Market-1501's three folders: two thirds of the people train, the rest test.

    A test person's first picture from each camera is a query. One more of each query goes into
    gt_bbox, for multi-query scoring.

    Args:
        folder: Where to write it.
        people: How many to draw.
        cameras: How many see each of them.
        shots: Pictures of each person from each camera.
        seed: The same seed gives the same pictures.

    Example:
        >>> len(read_dataset(generate("drawn", people=3)).train)
        24
    """
    train, query, gallery, extra = (Path(folder, name) for name in (*FOLDERS, "gt_bbox"))
    for split in (train, query, gallery, extra):
        split.mkdir(parents=True, exist_ok=True)
    views = [make_camera(seed, number) for number in range(cameras)]
    for number in range(people):
        who, rng = make_person(seed, number), np.random.default_rng([seed, 2, number])
        for view, camera in enumerate(views, 1):
            for shot in range(shots):
                split = train if number < people * 2 // 3 else gallery if shot else query
                name = f"{number + 1:04d}_c{view}_{shot}.jpg"
                photograph(who, camera, rng).save(split / name, quality=90)
                if split == query:
                    photograph(who, camera, rng).save(extra / name, quality=90)
    return Path(folder)
