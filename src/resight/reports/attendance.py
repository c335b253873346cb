"""From people's visits to the figures of a stretch of time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from resight.data.samples import in_natural_order
from resight.gallery.people import Person
from resight.gallery.zones import Span
from resight.video import boxes
from resight.video.tracks import Trail

LONGEST_WALK = 900.0
"""Seconds. After longer, the next camera to see someone is no step of a route."""
GLIMPSE = 2.5

Trails = Callable[[list[str]], dict[str, Trail]]


class Whole(NamedTuple):
    """A visit before it is cut."""

    clock: str | None
    """Its camera, or its video if that has no time."""
    first: float
    seconds: float


@dataclass(frozen=True)
class Stop:
    """A visit, cut to the stretch of time."""

    person: str
    name: str | None
    camera: str | None
    start: float | None
    """Seconds since 1970, if its video's start is known."""
    seconds: float
    entries: list[str]
    whole: Whole
    zones: dict[str, float] = field(default_factory=dict)
    """Seconds in each."""

    @property
    def end(self) -> float | None:
        return None if self.start is None else self.start + self.seconds


@dataclass(frozen=True)
class Dwell:
    camera: str | None
    zone: str | None
    people: int
    visits: int
    median: float
    """Seconds a visit, as are the next two."""
    p90: float
    longest: float


@dataclass(frozen=True)
class Route:
    origin: str | None
    destination: str | None
    walks: int
    people: int
    median: float
    """Seconds from leaving one view to entering the next. It is 0 where they overlap."""
    p10: float
    p90: float


@dataclass(frozen=True)
class Return:
    person: str
    name: str | None
    times: int
    longest_away: float | None
    """Seconds."""


def stops_of(
    person: Person, wanted: set[str], zones: dict[str, dict[str, list[Span]]], stretch: Span
) -> list[Stop]:
    """The visits that have any of the `wanted` entries."""
    stops = []
    for visit in person.visits:
        if not (tracks := [track for track in visit.tracks if track.id in wanted]):
            continue
        first, last = stretch if visit.time else (-np.inf, np.inf)
        in_zone: dict[str, float] = defaultdict(float)
        for track in tracks:
            began = track.time.timestamp() if track.time else 0
            for zone, spans in zones.get(track.id, {}).items():
                in_zone[zone] += float(np.diff(np.clip(np.add(spans, began), first, last)).sum())
        began = visit.time.timestamp() if visit.time else 0
        start, end = max(began, first), min(began + visit.seconds, last)
        stops.append(
            Stop(
                *(person.id, person.name, visit.camera),
                start if visit.time else None,
                max(end - start, 0),
                [track.id for track in tracks],
                Whole(visit.camera, began, visit.seconds)
                if visit.time
                else Whole(tracks[0].path, tracks[0].start or 0, visit.seconds),
                {zone: seconds for zone, seconds in in_zone.items() if seconds},
            )
        )
    return stops


def glimpses(people: Sequence[Sequence[Stop]], trails: Trails) -> set[str]:
    """Those without a name who were only glimpsed on one spot, while someone else stayed on.

    They are mostly a piece of that someone: half of them behind a post, or a box around two.
    """
    longer = defaultdict(list)
    for stop in (stop for stops in people for stop in stops):
        if stop.whole.seconds >= 4 * GLIMPSE:
            longer[stop.whole.clock].append(
                (stop.whole.first, stop.whole.first + stop.whole.seconds)
            )
    spans = {clock: np.array(own) for clock, own in longer.items()}

    def is_glimpse(stop: Stop) -> bool:
        clock, first, seconds = stop.whole
        if stop.name or seconds >= GLIMPSE or clock not in spans:
            return False
        return bool(((spans[clock][:, 0] <= first) & (first + seconds <= spans[clock][:, 1])).any())

    brief = [stops for stops in people if all(map(is_glimpse, stops))]
    own = trails([entry for stops in brief for stop in stops for entry in stop.entries])
    walked = {entry for entry, trail in own.items() if _walks(trail)}
    return {stops[0].person for stops in brief if all(walked.isdisjoint(s.entries) for s in stops)}


def _walks(trail: Trail) -> bool:
    distance = np.linalg.norm(np.ptp(boxes.centres(trail.boxes), axis=0))
    return bool(distance > boxes.heights(trail.boxes).min())


def dwell_times(stops: Iterable[Stop]) -> list[Dwell]:
    places: dict[tuple[str | None, str | None], list[tuple[str, float]]] = defaultdict(list)
    for stop in stops:
        for zone, seconds in ((None, stop.seconds), *stop.zones.items()):
            places[stop.camera, zone].append((stop.person, seconds))
    found = []
    for place in sorted(places, key=lambda place: list(map(in_natural_order, place))):
        people, lengths = zip(*places[place])
        found.append(
            Dwell(*place, len(set(people)), len(people), *_quantiles(lengths, 0.5, 0.9, 1))
        )
    return found


def routes(people: Iterable[Sequence[Stop]]) -> list[Route]:
    """Each person's stops are in time order. The busiest route comes first."""
    walks: dict[tuple[str | None, str | None], list[tuple[str, float]]] = defaultdict(list)
    for stops in people:
        timed = [stop for stop in stops if stop.start is not None]
        for a, b in zip(accumulate(timed, _later), timed[1:]):
            assert a.end is not None and b.start is not None
            if a.camera != b.camera and b.start - a.end <= LONGEST_WALK:
                walks[a.camera, b.camera].append((a.person, max(b.start - a.end, 0)))
    found = []
    for ends, own in walks.items():
        walkers, times = zip(*own)
        found.append(Route(*ends, len(own), len(set(walkers)), *_quantiles(times, 0.5, 0.1, 0.9)))
    return sorted(found, key=lambda route: -route.walks)


def returns(people: Iterable[Sequence[Stop]]) -> list[Return]:
    """Those whom the last camera to see them saw again, or any camera much later."""
    found = []
    for stops in people:
        absences: list[float | None] = []
        latest = stops[0]
        for stop in stops[1:]:
            away = None if stop.start is None or latest.end is None else stop.start - latest.end
            if stop.camera == latest.camera or (away or 0) > LONGEST_WALK:
                absences.append(away)
            latest = _later(latest, stop)
        if absences:
            longest = max((round(away, 1) for away in absences if away is not None), default=None)
            found.append(Return(latest.person, latest.name, len(absences), longest))
    return sorted(found, key=lambda each: (-each.times, -(each.longest_away or 0)))


def _later(a: Stop, b: Stop) -> Stop:
    """The one that ends last. Where views overlap, that need not be the one that began last."""
    return a if a.end is not None and b.end is not None and a.end > b.end else b


def _quantiles(values: Sequence[float], *shares: float) -> list[float]:
    found: list[float] = np.quantile(values, shares).round(1).tolist()
    return found
