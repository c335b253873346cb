"""The camera and the start that a recorder wrote into a clip's path."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from resight.base.errors import ResightError, option
from resight.data.samples import camera_name
from resight.video.settings import DateOrder

CLOCK = re.compile(
    r"""(?P<hour>[01]\d|2[0-3]|\d(?=[.:]\d\d[.:]))(?P<mark>[-_.:h]?)(?P<minute>[0-5]\d)
    (?:(?:(?P=mark)|m)(?P<second>[0-5]\d)(?:(?:\.(?P<part>\d{1,9})|(?P<milli>\d{3}))(?!\d))?)?
    (?:s?(?!\d)|(?=20\d{12}))
    (?:[ _]?(?P<half>[ap]m)(?![a-z]))?
    (?P<zone>[ _]?(?:Z|UTC)(?![a-z])
        |(?:\+|(?<=:\d\d)-|(?<=\.\d{3})-)(?:0\d|1[0-4]):?[034][05](?![\d:]))?""",
    re.IGNORECASE | re.VERBOSE,
)
DATES = (
    re.compile(r"(?<!\d)(20\d\d)([-_.]?)(\d\d)\2(\d\d)(?=\D|$|\d\d$|\d{4})"),
    re.compile(r"(?<!\d)(20\d\d)(-)(\d\d?)-(\d\d?)(?!\d)"),
    re.compile(r"(?<!\d)(\d\d?)([-_.])(\d\d?)\2(20\d\d)(?!\d)"),
    re.compile(r"(?<!\d)(\d\d)()(\d\d)(20\d\d)(?=[-_ T]?\d{6}(?!\d)|$)"),
    re.compile(r"(?<![\d.-])(\d\d)(-)(\d\d)-(\d\d)(?=[_ T]\d\d[-_.:]?\d\d)"),
)
SHORT_DATE = re.compile(r"^(\d\d)(-)(\d\d)-(\d\d)$")
"""As a folder's name it is a date, and as a file's a time."""
EPOCH = re.compile(r"(?<!\d)(1[5-9]\d{8})(\d{3})?(?!\d)")
CHANNEL = re.compile(r"(?<![a-z])(ch|channel|cam|camera)[-_ ]?\d+(?!\d)", re.IGNORECASE)
NO_CAMERA = re.compile(
    r"dav|mp4|img1|frames?|images?|vid|videos?|img|mov|pxl|rec|record(ing)?s?|clips?|main|sub|dcim"
    r"|segment|export|nvr|dvr|output|motion|events?|continuous|[0-9]+m[0-9]+s",
    re.IGNORECASE,
)


class Named(NamedTuple):
    camera: str | None
    start: datetime | None


def time_zone(name: str | None) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError):
        raise ResightError(f"{name!r} is not a time zone like UTC or Europe/Oslo.") from None


def read_path(path: Path, root: Path, order: DateOrder | None, zone: tzinfo | None) -> Named:
    """`root` is the folder that was given, whose own name is no camera unless dates follow it."""
    *folders, name = path.parts[1:]
    name = name if path.is_dir() else path.stem
    start, label = None, ""
    if found := _date_in(name, order):
        day, match = found
        clock = _clock_after(name, match)
        start = _at(day, clock, zone)
        label = name[: match.start()] or (clock.string[clock.end() :] if clock else "")
    if start is None and (epoch := EPOCH.search(name)):
        start = datetime.fromtimestamp(int(epoch[1]) + int(epoch[2] or 0) / 1000).astimezone()
        label = name[: epoch.start()]
    given = len(root.parts) - 1
    below, above = folders[given:], []
    # Once the name has given the time, it does not matter which day a folder means.
    if dated := _date_in_folders(folders, order or ("dmy" if start else None)):
        day, first, last, rest = dated
        inner = [rest, *folders[last + 1 :]]
        start = (
            start or _at(day, CLOCK.fullmatch(rest), zone) or _time_under(day, inner, name, zone)
        )
        label = label or (
            re.split(r"\d", name)[0] if start and re.search(r"\d{6}|\d\d\D\d\d", name) else ""
        )
        below, above = folders[last + 1 :], folders[:first][-1:]
        # A folder of two digits there is an hour or a minute.
        below = [*folders[given:first], *(f for f in below if not re.fullmatch(r"\d\d", f))]
    return Named(_camera(name, label, below, above), start)


def _clock_after(name: str, day: re.Match[str]) -> re.Match[str] | None:
    clock = CLOCK.match(name[day.end() :].lstrip("-_ .,Tt").removeprefix("at "))
    is_counter = clock and not clock["mark"] and not clock["second"] and clock["hour"] == "00"
    return None if is_counter else clock


def _date_in(
    text: str, order: DateOrder | None, patterns: Sequence[re.Pattern[str]] = DATES
) -> tuple[date, re.Match[str]] | None:
    for match in (match for pattern in patterns for match in pattern.finditer(text)):
        a, b, c = map(int, match.group(1, 3, 4))
        readings = {"ymd": (a, b, c), "dmy": (c, b, a), "mdy": (c, a, b)}
        days: dict[str, date] = {}
        for reading, (year, month, day) in readings.items():
            with suppress(ValueError):
                days[reading] = date(year + 2000 * (year < 100), month, day)
        if len(set(days.values())) == 1:
            return next(iter(days.values())), match
        if order in days:
            return days[order], match
        if days:
            choices = " or ".join(f"{option('date_order', o)} ({d})" for o, d in days.items())
            raise ResightError(
                f"{match[0]} in the path could be more than one date. Give {choices}."
            )
    return None


def _date_in_folders(
    folders: list[str], order: DateOrder | None
) -> tuple[date, int, int, str] | None:
    """A day among the nearest folders, the first and last that spell it, and any text after it."""
    for last in reversed(range(max(len(folders) - 4, 0), len(folders))):
        if found := _date_in(folders[last], order, (*DATES, SHORT_DATE)):
            return found[0], last, last, folders[last][found[1].end() :].lstrip("-_ .T")
        for first in (last - 1, last - 2):  # 2027-01/31 and 2027/01/31
            parts = [
                part.zfill(2) for f in folders[first : last + 1] for part in re.split("[-_.]", f)
            ]
            if re.fullmatch(r"20\d{6}", text := "".join(parts)) and (
                found := _date_in(text, "ymd")
            ):
                return found[0], first, last, ""
    return None


def _time_under(day: date, folders: list[str], name: str, zone: tzinfo | None) -> datetime | None:
    """`09.30.00` in the name, or `30.00` in a folder `09`, or `00` in `09/30`."""
    name = CHANNEL.sub("", name).lstrip("-_ ")
    for clock in (match for n in range(len(name)) if (match := CLOCK.match(name, n))):
        is_counter = clock.start() and clock[0].startswith("000")
        if clock["second"] and not is_counter and not name[: clock.start()][-1:].isdigit():
            return _at(day, clock, zone)
    digits = "".join(folder for folder in folders if re.fullmatch(r"\d\d", folder))
    if digits and (short := re.match(r"([0-5]\d)(?:[-_.m]?([0-5]\d))?(?!\d)", name, re.IGNORECASE)):
        return _at(day, CLOCK.match(f"{digits}{short[1]}{short[2] or '00'}"[:6]), zone)
    whole = CLOCK.fullmatch(name)
    return _at(day, whole, zone) if whole and (whole["mark"] or whole["hour"] != "00") else None


def _at(day: date, clock: re.Match[str] | None, zone: tzinfo | None) -> datetime | None:
    if clock is None:
        return None
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].lower() == "pm")
    if clock["zone"]:
        zone = datetime.strptime(clock["zone"].strip(" _").upper().replace("UTC", "Z"), "%z").tzinfo
    moment = datetime.combine(
        day, time(hour, int(clock["minute"]), int(clock["second"] or 0)), zone
    )
    return (
        moment + timedelta(seconds=float(f"0.{clock['part'] or clock['milli'] or 0}"))
    ).astimezone()


def _camera(name: str, label: str, below: list[str], above: list[str]) -> str | None:
    """A channel in the name, the words beside the time in the name, or a folder."""

    def is_name(text: str) -> bool:
        if NO_CAMERA.fullmatch(text) or any(pattern.search(text) for pattern in DATES):
            return False
        return bool(re.search(r"[^\W\d_]", text))

    if channel := CHANNEL.search(name):
        return camera_name(channel[0])
    label = label.strip("-_ .")
    if is_name(label) and not re.search(r"\d{4}", label):
        return camera_name(label)
    for text in (*reversed(below), label, *above):
        if is_name(text) or re.fullmatch(r"\d{1,3}(\.\d{1,3}){3}|\d{1,3}", text):
            return camera_name(text)
    return None
