"""A site file: the cameras, with their zones and the areas to ignore."""

import os
import re
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from resight.base.errors import ResightError, require
from resight.base.types import Array, StrPath
from resight.data.samples import camera_name

Area = tuple[tuple[float, float], ...]
"""A polygon, in shares of the frame's width and height or in pixels."""

SITE_KEYS = ("gallery", "model", "detector", "webhook", "exclusive", "cameras")
CAMERA_KEYS = ("url", "recordings", "ignore", "zones")


@dataclass(frozen=True)
class SiteCamera:
    url: str | None = field(default=None, repr=False)
    recordings: Path | None = None
    ignore: tuple[Area, ...] = ()
    zones: dict[str, Area] = field(default_factory=dict)


@dataclass(frozen=True)
class Site:
    cameras: dict[str, SiteCamera] = field(default_factory=dict)
    gallery: Path | None = None
    model: str | None = None
    detector: str | None = None
    webhook: str | None = field(default=None, repr=False)
    exclusive: bool = False

    def recordings(self) -> list[tuple[StrPath, str | None]]:
        return [(own.recordings, name) for name, own in self.cameras.items() if own.recordings]

    def zones(self) -> dict[str, dict[str, Area]]:
        return {name: camera.zones for name, camera in self.cameras.items()}


def is_site_file(path: StrPath) -> bool:
    return os.fspath(path).lower().endswith(".toml") and "://" not in os.fspath(path)


def read_site(path: StrPath | None) -> Site:
    """Paths are relative to the file. No message repeats an address, which may hold a password."""
    if path is None:
        return Site()
    folder = Path(path).absolute().parent

    def beside(name: str | None) -> str | None:
        is_file = name and "://" not in name and (folder / name).exists()
        return str(folder / name) if name and is_file else name

    try:
        values = _table(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")), SITE_KEYS)
        cameras = {}
        for name, own in _table(values.get("cameras", {}), None).items():
            key = camera_name(name)
            require(key and key not in cameras, f"two cameras are both {key!r}")
            cameras[key or ""] = _camera(name, _table(own, CAMERA_KEYS), folder)
        require(cameras, "it has no camera. Begin each with a line like [cameras.door]")
        texts = {key: _text(values, key) for key in ("gallery", "model", "detector", "webhook")}
        require(isinstance(values.get("exclusive", False), bool), "exclusive is true or false")
    except ValueError as error:
        raise ResightError(f"{path} is not a site file: {error}.") from None
    return Site(
        {name: replace(own, url=beside(own.url)) for name, own in cameras.items()},
        folder / os.path.expanduser(texts["gallery"]) if texts["gallery"] else None,
        beside(texts["model"]),
        beside(texts["detector"]),
        texts["webhook"],
        values.get("exclusive", False),
    )


def with_variables(address: str) -> str:
    """${NAME} stands for an environment variable, so that a password need be in no file."""

    def value(found: re.Match[str]) -> str:
        require(found[1] in os.environ, f"The environment variable {found[1]} is not set.")
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, address)


def feet_inside(rows: Array, area: Area, size: tuple[int, int]) -> Array:
    """Whether each box stands in the area, by the middle of its lower edge."""
    corners = np.array(area, float) * (size if np.max(area) <= 1 else 1)
    x = ((rows[:, 0] + rows[:, 2]) / 2).clip(0.5, size[0] - 0.5)
    y = rows[:, 3].clip(0.5, size[1] - 0.5)
    inside = np.zeros(len(rows), bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0)):
        if y0 != y1:  # a ray to the right crosses an odd number of sides
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside


def outside(rows: Array, areas: tuple[Area, ...] | None, size: tuple[int, int]) -> Array:
    """The rows that stand in none of the areas."""
    for area in areas or ():
        rows = rows[~feet_inside(rows, area, size)]
    return rows


def _table(values: Any, keys: tuple[str, ...] | None) -> dict[str, Any]:
    """With `keys`, in lower case and with no other."""
    require(isinstance(values, dict), "cameras and zones are tables, as in [cameras.door]")
    if keys is None:
        return dict(values)
    for key in values:
        shown = key if re.fullmatch(r"[\w -]+", key) else "…"
        require(key.lower() in keys, f"{shown!r} is not one of {', '.join(keys)}")
    return {key.lower(): value for key, value in values.items()}


def _text(values: dict[str, Any], key: str) -> str | None:
    require(isinstance(values.get(key, ""), str), f"{key} is text, in quotes")
    return values.get(key)


def _camera(name: str, values: dict[str, Any], folder: Path) -> SiteCamera:
    if type(values.get("url")) is int:  # a webcam's number
        values["url"] = str(values["url"])
    recordings, ignore = _text(values, "recordings"), values.get("ignore", [])
    require(isinstance(ignore, list), f"{name}'s ignore is a list of areas")
    is_one = ignore and not (isinstance(ignore[0], list) and ignore[0] and _is_area(ignore[0]))
    zones = _table(values.get("zones", {}), None)
    return SiteCamera(
        _text(values, "url"),
        folder / os.path.expanduser(recordings) if recordings else None,
        tuple(_area(f"{name}'s ignore", each) for each in ([ignore] if is_one else ignore)),
        {zone: _area(f"{name}'s zone {zone}", each) for zone, each in zones.items()},
    )


def _is_area(values: list[Any]) -> bool:
    """As against one corner."""
    return isinstance(values[0], list) or len(values) == 4


def _area(what: str, values: Any) -> Area:
    form = f"{what} is [left, top, right, bottom], or three or more [x, y] corners"
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        raise ResightError(form) from None
    if numbers.shape == (4,):
        require((numbers[2:] > numbers[:2]).all(), form)
        numbers = numbers[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    require(numbers.ndim == 2 and numbers.shape[1] == 2 and len(numbers) >= 3, form)
    require(np.isfinite(numbers).all() and numbers.min() >= 0, form)
    return tuple(map(tuple, numbers.tolist()))
