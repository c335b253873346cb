"""The report of a stretch of time, as a page with plots or as a table of visits."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from resight.base import files
from resight.base.types import StrPath
from resight.data.tables import to_csv
from resight.gallery.other_thresholds import Grouping
from resight.reports.attendance import Dwell, Return, Route, Stop
from resight.reports.pages import png_of, write_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN = 60
"""The most people whose pictures the page shows."""
STEPS = (5, 10, 30, 60, 300, 900, 1800, 3600, 86_400, 7 * 86_400, 28 * 86_400)
"""The lengths of a bar in the plot over time, in seconds."""
BLUE, GREY = "#2f6fb3", "#c5ccd8"


@dataclass(frozen=True)
class Period:
    start: str
    """In local time."""
    seen: int
    """Different people in view during it."""
    new: int
    """Those of them who were not seen earlier in the report's stretch."""


@dataclass(frozen=True)
class Report:
    people: int
    stricter: int | None
    """The count if fewer tracks were joined. A quick report has none."""
    looser: int | None
    visits: int
    glimpses: int
    """People who are only in the stricter count, as they are likelier a piece of someone else."""
    left_out: int
    """People."""
    untimed_visits: int
    first: str | None
    last: str | None
    period_seconds: int
    periods: list[Period]
    dwell: list[Dwell]
    came_back: list[Return]
    routes: list[Route]


def local(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def periods(stops: Sequence[Stop]) -> tuple[int, list[Period]]:
    """Up to about fifty, which begin on round local times."""
    spans = [(s.start, s.start + s.seconds, s.person) for s in stops if s.start is not None]
    if not spans:
        return STEPS[0], []
    first, last = min(span[0] for span in spans), max(span[1] for span in spans)
    step = next((step for step in STEPS if last - first <= 48 * step), STEPS[-1])
    midnight = datetime.fromtimestamp(first).replace(hour=0, minute=0, second=0, microsecond=0)
    skipped = int((first - midnight.timestamp()) // step)
    count = int((last - first) // step) + 3
    if step >= 86_400:  # days follow the calendar, and hours the clock's own pace
        edges = [(midnight + timedelta(seconds=n * step)).timestamp() for n in range(count)]
    else:
        edges = [midnight.timestamp() + (skipped + n) * step for n in range(count)]
    seen: dict[int, set[str]] = defaultdict(set)
    for start, end, person in spans:
        low, high = bisect_right(edges, start) - 1, bisect_left(edges, end) - 1
        for number in range(low, max(low, high) + 1):
            seen[number].add(person)
    found, earlier = [], set[str]()
    for number in range(min(seen), max(seen) + 1):
        own = seen[number]
        found.append(Period(local(edges[number]) or "", len(own), len(own - earlier)))
        earlier |= own
    return step, found


def write_visits(out: StrPath, stops: Sequence[Stop], stricter: Grouping, looser: Grouping) -> None:
    """A row for each visit, and under it one for each zone that it entered."""
    header = ("person", "name", "camera", "zone", "start", "end", "seconds", "stricter", "looser")
    rows = (
        (
            *(stop.person, stop.name, stop.camera, zone, local(stop.start), local(stop.end)),
            *(round(seconds, 1), stricter[stop.entries[0]] + 1, looser[stop.entries[0]] + 1),
        )
        for stop in stops
        for zone, seconds in ((None, stop.seconds), *stop.zones.items())
    )
    files.write(out, to_csv(header, rows))


def write_html(
    out: StrPath, report: Report, stops: Sequence[Stop], pictures: dict[str, bytes]
) -> None:
    """`pictures` has a crop of each person to show."""
    by_person = defaultdict(list)
    for stop in stops:
        by_person[stop.person].append(stop)
    write_page(
        out,
        "report.html",
        report=report,
        over_time=_over_time(report) if report.periods else None,
        dwell=_dwell(report.dwell) if report.dwell else None,
        pictures=pictures,
        stops=by_person,
        length=length,
        shown=SHOWN,
    )


def length(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    for least, unit, name in ((172_800, 86_400, "days"), (5400, 3600, "h"), (100, 60, "min")):
        if seconds >= least:
            return f"{round(seconds / unit, 1):g} {name}"
    return f"{seconds:.0f} s"


def _plot(height: float) -> tuple["Figure", Any]:
    from matplotlib.figure import Figure

    figure = Figure((9, height), layout="constrained")
    axis = figure.subplots()
    axis.spines[["top", "right"]].set_visible(False)
    return figure, axis


def _over_time(report: Report) -> bytes:
    figure, axis = _plot(2.8)
    own, places = report.periods, range(len(report.periods))
    axis.bar(places, [each.seen for each in own], 0.9, align="edge", color=GREY, label="in view")
    axis.bar(
        places, [p.new for p in own], 0.9, align="edge", color=BLUE, label="for the first time"
    )
    form = "%H:%M:%S" if report.period_seconds < 60 else "%H:%M"
    if own[0].start[:10] != own[-1].start[:10]:
        form = "%b %d" if report.period_seconds >= 86_400 else "%b %d\n%H:%M"
    ticks = places[:: -(-len(own) // 10)]
    axis.set_xticks(ticks, [datetime.fromisoformat(own[n].start).strftime(form) for n in ticks])
    axis.set_ylabel(f"people in each {length(report.period_seconds)}")
    axis.yaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return png_of(figure)


def _dwell(places: Sequence[Dwell]) -> bytes:
    places = places[:40]
    figure, axis = _plot(1.1 + 0.3 * len(places))
    rows = range(len(places))
    axis.barh(rows, [each.p90 for each in places], color=GREY, label="nine in ten stay less")
    axis.barh(rows, [each.median for each in places], color=BLUE, label="half stay less")
    names = (f"{p.camera or 'no camera'}{f': {p.zone}' if p.zone else ''}"[:40] for p in places)
    axis.set_yticks(rows, list(names), parse_math=False)
    axis.set(xlabel="seconds a visit", ylim=(len(places) - 0.5, -0.5))
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return png_of(figure)
