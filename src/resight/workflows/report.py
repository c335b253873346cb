"""The report of a stretch of time."""

import math
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from resight.base import files
from resight.base.errors import ResightError, option, require
from resight.base.progress import note
from resight.base.types import StrPath
from resight.data.samples import camera_name
from resight.gallery.entries import Filter, Moment, end_of, moment
from resight.gallery.gallery import Gallery
from resight.gallery.other_thresholds import Grouping, other_groupings
from resight.gallery.people import Person, find_person, read_people
from resight.gallery.zones import zone_spans
from resight.reports import attendance, day
from resight.reports.attendance import Stop
from resight.reports.day import Report
from resight.video.site import read_site


def report(
    gallery: Gallery | StrPath | None = None,
    out: StrPath | None = None,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    cameras: Sequence[str] = (),
    without: Sequence[str] = (),
    without_named: bool = False,
    site: StrPath | None = None,
    quick: bool = False,
) -> Report:
    """How many people came and when, how long they stayed, who came back, and their routes.

    Tracks that are not linked yet are linked first.

    Args:
        gallery: A gallery or its folder.
        out: An .html or .csv file to write.
        since: From this time on.
        until: Up to this time. A day or a minute given as text is included whole.
        cameras: Only these.
        without: Names or ids of people to leave out.
        without_named: Leave out everyone who has a name, such as staff.
        site: A site file with zones. By default, those that `watch` or `index` was last given.
        quick: Leave out the counts at other thresholds, which take most of the time.

    Example:
        >>> report("site", "day.html", since="2027-01-04", until="2027-01-04").people
        12
    """
    own, kind = read_site(site), _kind(out)
    require(not (quick and out), "A file has the counts at other thresholds, so leave out quick.")
    if (gallery := own.gallery if gallery is None else gallery) is None:
        raise ResightError(f"Give the {option('gallery')} to report on.")
    gallery = gallery if isinstance(gallery, Gallery) else Gallery(gallery)
    stretch = (
        moment(since).timestamp() if since else -math.inf,
        end_of(until).timestamp() if until else math.inf,
    )
    require(stretch[0] < stretch[1], f"{option('since')} must come before {option('until')}.")
    chosen = Filter(
        cameras=[cameras] if isinstance(cameras, str) else cameras, since=since, until=until
    )
    sql, values = chosen.condition()
    # The plus signs keep SQLite to the index of times.
    where = f"+e.track NOT NULL AND +e.person NOT NULL AND {sql}", values
    _link(gallery, chosen)
    calibration = gallery.calibration

    with gallery.store.reading() as db:
        if untimed := chosen.untimed(db):
            note(f"{untimed:,} tracks have no known time, and were left out.")
        unwanted = {
            find_person(db, key) for key in ([without] if isinstance(without, str) else without)
        }
        everyone = read_people(db, where)
        wanted = set(db.column(f"SELECT id FROM entries e WHERE {where[0]}", *values))
        zones = zone_spans(db, where, own.zones() if site else db.setting("zones") or {})
        stricter, looser = ({}, {}) if quick else other_groupings(db, where, calibration)
    left_out = [p for p in everyone if p.number in unwanted or (without_named and p.name)]
    stops_by_id = {p.id: attendance.stops_of(p, wanted, zones, stretch) for p in everyone}
    glimpsed = attendance.glimpses(list(stops_by_id.values()), gallery.trails) - {
        p.id for p in left_out
    }
    hidden = glimpsed | {person.id for person in left_out}
    people = [own for id, own in stops_by_id.items() if id not in hidden]
    stops = sorted(chain(*people), key=lambda stop: (stop.start is None, stop.start or 0))

    glimpse_stops = chain(*(stops_by_id[id] for id in glimpsed))
    step, periods = day.periods(stops)
    done = Report(
        people=len(people),
        stricter=None if quick else _count(stricter, [*stops, *glimpse_stops], []),
        looser=None if quick else _count(looser, stops, left_out),
        visits=len(stops),
        glimpses=len(glimpsed),
        left_out=len(left_out),
        untimed_visits=sum(stop.start is None for stop in stops),
        first=day.local(stops[0].start if stops else None),
        last=day.local(max((stop.end for stop in stops if stop.end is not None), default=None)),
        period_seconds=step,
        periods=periods,
        dwell=attendance.dwell_times(stops),
        came_back=attendance.returns(people),
        routes=attendance.routes(people),
    )
    if out and kind == ".csv":
        day.write_visits(out, stops, stricter, looser)
    elif out:
        day.write_html(out, done, stops, _pictures(gallery, people))
    return done


def _kind(out: StrPath | None) -> str | None:
    if out is None:
        return None
    kind = Path(out).suffix.lower()
    require(kind in (".html", ".htm", ".csv"), f"The file's name must end in .html or .csv: {out}.")
    files.check_output(out, "CSV" if kind == ".csv" else "HTML")
    return kind


def _link(gallery: Gallery, chosen: Filter) -> None:
    gallery.store.require()
    known = gallery.cameras()
    for camera in chosen.cameras:
        require(
            camera_name(camera) in known,
            f"The gallery has nothing from camera {camera}. It has {', '.join(known) or 'none'}.",
        )
    if gallery.store.is_writable:
        gallery.link_pending(everything=True)
    elif waiting := gallery.state().unlinked:
        note(f"{waiting:,} tracks are left out, since a read-only gallery cannot link them.")


def _count(groups: Grouping, stops: Sequence[Stop], left_out: Sequence[Person]) -> int:
    """Whoever a looser threshold takes for someone who is left out, is left out with them."""
    hidden = {groups.get(entry.id) for person in left_out for entry in person.entries}
    return len({groups[entry] for stop in stops for entry in stop.entries} - hidden)


def _pictures(gallery: Gallery, people: Sequence[Sequence[Stop]]) -> dict[str, bytes]:
    """A crop from the longest visit of each of those who stayed longest."""
    longest = sorted(people, key=lambda own: -sum(stop.seconds for stop in own))[: day.SHOWN]
    entries = {max(own, key=lambda stop: stop.seconds).entries[0]: own[0].person for own in longest}
    crops = gallery.crops(entries)
    return {person: crops[entry][0] for entry, person in entries.items() if crops.get(entry)}
