"""Finding and decoding pictures."""

import os
import struct
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from resight.base.errors import ResightError, first_line, require
from resight.base.threads import thread_map
from resight.base.types import Array, StrPath

Picture = StrPath | bytes | Image.Image | Array
"""A file, a file's bytes, a PIL image, or a uint8 RGB array [height, width, 3]."""

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif",
    ".ppm", ".pgm", ".heic", ".avif",
})  # fmt: skip
MAX_PIXELS = 120_000_000

# Pillow warns below our own limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadablePicture(ResightError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"Cannot read {self.name}: {self.reason}."


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def find_files(
    folder: StrPath,
    suffixes: Collection[str] | None = SUFFIXES,
    skipped: dict[str, str] | None = None,
) -> Iterator[str]:
    """The pictures under a folder, or with None all its files, in a fixed order.

    Links are followed, but not in circles. With `skipped`, an unreadable subfolder goes there.
    """

    def walk(path: str, above: frozenset[str]) -> Iterator[str]:
        if (real := os.path.realpath(path)) in above:
            return
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError as error:
            if skipped is None or not above:
                raise
            skipped[path], entries = error.strerror or "it cannot be read", []
        for entry in entries:
            if is_litter(entry.name):
                continue
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                if not os.path.isfile(os.path.join(entry, "gallery.json")):
                    yield from walk(entry.path, above | {real})
            elif suffixes is None or suffix(entry.name) in suffixes:
                yield entry.path

    return walk(os.fspath(folder), frozenset())


def subfolders(folder: Path) -> dict[str, Path]:
    """A folder's subfolders by lower-case name."""
    found = (entry for entry in os.scandir(folder) if entry.is_dir())
    return {entry.name.lower(): Path(entry.path) for entry in found if not is_litter(entry.name)}


def pictures_in(folder: Path) -> list[str]:
    """The pictures in a folder itself, without its subfolders'."""
    found = (entry for entry in os.scandir(folder) if suffix(entry.name) in SUFFIXES)
    return sorted(entry.path for entry in found if not is_litter(entry.name))


def file_named(folder: Path, name: str) -> Path | None:
    """A folder's file of this name, in any letter case."""
    found = (entry for entry in os.scandir(folder) if entry.name.lower() == name.lower())
    return next((Path(entry.path) for entry in found if entry.is_file()), None)


def unwrapped(folder: Path) -> list[Path]:
    """A folder, and each below it that is all there is, as unpacking an archive leaves them."""
    levels = [folder]
    while len(inside := subfolders(levels[-1])) == 1 and not pictures_in(levels[-1]):
        (only,) = inside.values()
        if any(only.samefile(level) for level in levels):
            break
        levels.append(only)
    return levels


def open_picture(picture: Picture) -> Image.Image:
    """The picture, upright and in RGB."""
    if isinstance(picture, np.ndarray):
        return _from_array(picture)
    name = os.fspath(picture) if isinstance(picture, str | os.PathLike) else "the picture"
    try:
        if isinstance(picture, Image.Image):
            return _upright_rgb(picture)
        source = BytesIO(picture) if isinstance(picture, bytes) else picture
        with Image.open(source, formats=FORMATS) as image:
            return _upright_rgb(image)
    except UnidentifiedImageError:
        raise UnreadablePicture(name, f"it is empty or not one of {', '.join(FORMATS)}") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise UnreadablePicture(name, reason.rstrip(".")) from None


def _upright_rgb(image: Image.Image) -> Image.Image:
    pixels = image.width * image.height
    require(0 < pixels <= MAX_PIXELS, f"it has {pixels:,} pixels; the limit is {MAX_PIXELS:,}")
    image = image.copy()
    # Pillow turns the picture and then writes its tags anew, which fails on a camera's odd ones.
    with suppress(TypeError, AttributeError, struct.error):
        ImageOps.exif_transpose(image, in_place=True)
    image.info = {key: value for key, value in image.info.items() if key == "transparency"}
    if image.mode.startswith(("I", "F")):  # deep grey, which convert() would clip to white
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    if image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bits(values: Array) -> Array:
    """A file does not say how many of its bits the camera used, so the brightest value does."""
    top = float(values.max())
    require(np.isfinite(top) and values.min() >= 0, "its values are negative or not numbers")
    full = next((2**bits - 1 for bits in (8, 10, 12, 14, 16, 24, 31) if top < 2**bits), top)
    full = 1 if values.dtype.kind == "f" and top <= 1.001 else full
    scaled: Array = np.rint(values.clip(0, full) * (255 / full)).astype(np.uint8)
    return scaled


def _from_array(array: Array) -> Image.Image:
    require(
        array.dtype == np.uint8
        and array.size
        and (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))),
        f"A picture as an array must be uint8 [height, width, 3], not {array.dtype} {array.shape}.",
    )
    return _upright_rgb(Image.fromarray(array))


def resized(picture: Picture, size: tuple[int, int], method: str = "bilinear") -> Array:
    """The picture's bytes at a network's input size, as [height, width, 3]."""
    height, width = size
    return np.asarray(
        open_picture(picture).resize((width, height), Image.Resampling[method.upper()])
    )


def decode_files(
    paths: Iterable[str | bytes], size: tuple[int, int] | None, skipped: dict[str, str]
) -> Iterator[Array]:
    """Each readable file at `size` (None only checks it). The others go into `skipped`."""

    def decode(path: str | bytes) -> Array | UnreadablePicture:
        try:
            return resized(path, size) if size else np.array(open_picture(path).size)
        except UnreadablePicture as error:
            return error

    for chunk in thread_map(lambda chunk: [decode(path) for path in chunk], batched(paths, 64)):
        for result in chunk:
            if isinstance(result, UnreadablePicture):
                skipped[result.name] = result.reason
            else:
                yield result


def clip_box(box: Iterable[float], width: int, height: int) -> tuple[int, int, int, int] | None:
    """The whole pixels of (left, top, right, bottom) inside a frame, or None if there are none."""
    edges = np.asarray(list(box), float)
    require(
        edges.shape == (4,) and np.isfinite(edges).all(),
        f"A box is four numbers (left, top, right, bottom), not {edges.tolist()}.",
    )
    left, top, right, bottom = np.clip(edges.round(), 0, (width, height) * 2).astype(int).tolist()
    return (left, top, right, bottom) if right > left and bottom > top else None


def crop(picture: Picture, box: Iterable[float] | None) -> Image.Image:
    image = open_picture(picture)
    if box is None:
        return image
    if (inside := clip_box(box, *image.size)) is None:
        raise ResightError(
            f"The box {box} covers nothing of the {image.width}×{image.height} picture. "
            "Give it as left, top, right, bottom in pixels."
        )
    return image.crop(inside)


def encode(image: Image.Image, most: tuple[int, int] = (512, 256)) -> bytes:
    """A JPEG good enough to embed again, no larger than `most` and with no metadata."""
    small = image.copy()
    small.info.clear()
    small.thumbnail(most[::-1], Image.Resampling.BILINEAR)
    stream = BytesIO()
    small.save(stream, "JPEG", quality=95, subsampling=0)
    return stream.getvalue()


def normalised(
    pixels: Array, mean: Sequence[float], std: Sequence[float], white: float = 1
) -> Array:
    """Bytes [N, H, W, 3] as float32 planes [N, 3, H, W]: from 0 to `white`, less mean, over std."""
    planes = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), "f4") * np.float32(white / 255)
    less, over = (np.array(each, "f4")[:, None, None] for each in (mean, std))
    result: Array = (planes - less) / over
    return result
