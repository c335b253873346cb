"""Commands that work on a gallery's people."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import resight
from resight.base import files
from resight.base.errors import require
from resight.base.progress import note
from resight.cli.options import GalleryPath, Json
from resight.cli.printing import printable, show, table, who
from resight.gallery.entries import Entry
from resight.gallery.people import Person
from resight.workflows.search import as_dict

LISTED = 100
"""The most people that `link` prints."""
USAGE = "Give a person, or: name ID NAME, unname ID, merge ID ID..., split ENTRY..., undo."


def link(
    gallery: GalleryPath,
    threshold: float | None = None,
    exclusive: bool = False,
    within: str = "1d",
    again: bool = False,
    csv: Path | None = None,
    mot: Path | None = None,
    annotate: Path | None = None,
    json: Json = False,
) -> None:
    """Join new tracks to people, or make people of them. Nobody's id changes.

    Args:
        threshold: The least score that joins tracks. By default, the gallery's tracks set it.
        exclusive: The cameras' views do not overlap, so nobody is in two at the same time.
        within: How long someone without a name is followed, such as 90min, 12h or 7d.
        again: Make every guess again, as happens when the options above change.
        csv: Write a timeline to this file.
        mot: Write MOT files with the people's ids into this folder.
        annotate: Write annotated videos into this folder.
    """
    from resight.reports import people as reports

    files.check_output(csv, "CSV")
    site = resight.Gallery(gallery)
    done = site.link(threshold, exclusive, within, again)
    everyone = site.people(limit=None if csv or mot or annotate or json else LISTED)
    seen = [person for person in everyone if person.tracks]
    if csv:
        reports.write_timeline(seen, csv)
    if mot:
        reports.write_mot(site, seen, mot)
    if annotate:
        reports.write_videos(site, seen, annotate)
    value = [
        {"person": p.id, **_facts(p), "tracks": [as_dict(t) | {"source": t.path} for t in p.tracks]}
        for p in (seen if json else ())
    ]
    lines = [_people_table(everyone[:LISTED])]
    lines += ["and more: resight people lists them all."] if done.people > LISTED else []
    lines += [f"Linked {done.tracks:,} tracks. {gallery} has {done.people:,} people."]
    show(value, "\n".join(filter(None, lines)), json)


def people(
    words: tuple[str, ...] = (),
    /,
    *,
    gallery: GalleryPath,
    in_camera: tuple[str, ...] = (),
    since: str | None = None,
    until: str | None = None,
    json: Json = False,
) -> None:
    """List the people in a gallery, show one person's sightings, or change who is who.

    Args:
        words: Nothing, to list everyone. A name or an id, to see their sightings. Or one of:
            name ID NAME, unname ID, merge ID ID..., split ENTRY..., undo.
        in_camera: Only people whom these cameras saw.
        since: Only people seen from this time on, such as 2027-01-31T14:30.
        until: Only people seen up to this time.
    """
    site = resight.Gallery(gallery)
    match words:
        case ():
            found = site.people(resight.Filter(None, in_camera, None, since, until))
            if waiting := site.state().unlinked:
                note(f"{waiting:,} tracks are not linked yet. Run resight link.")
        case ("undo",):
            kind = site.undo()
            show({"undone": kind}, f"Undid the latest {kind}.", json)
            return
        case ("name", person, *name) if name:
            found = [site.name_person(person, " ".join(name))]
        case ("unname", person):
            found = [site.name_person(person, None)]
        case ("merge", *keys) if keys:
            found = [site.merge(*keys)]
        case ("split", *ids) if ids:
            found = site.split(ids)
        case _:
            require(len(words) == 1, USAGE)
            found = [site.person(words[0])]
    text = _people_table(found) or "There is nobody."
    if words:
        text += "\n\n" + _entries_table([entry for person in found for entry in person.entries])
    value = [
        _facts(p) | {"entries": list(map(as_dict, p.entries))} for p in (found if json else ())
    ]
    show(value, text, json)


def forget(
    gallery: GalleryPath,
    person: tuple[str, ...] = (),
    source: tuple[str, ...] = (),
    before: str | None = None,
    id: tuple[str, ...] = (),
    keep: str | None = None,
    dry_run: bool = False,
    yes: bool = False,
    json: Json = False,
) -> None:
    """Erase entries from the disk, and keep them from being indexed again.

    With options of several kinds, it takes the entries that meet them all.

    Args:
        person: Names or ids. Each stands for the whole person.
        source: Files or folders.
        before: Entries that ended before this time, such as 2027-01-31.
        id: Entries, by the ids that resight people shows.
        keep: From now on keep entries only so long, such as 30d. "forever" ends that.
        dry_run: List what would go, and change nothing.
        yes: Do not ask first. It asks only at a terminal.
    """
    require(not keep or not (person or source or before or id), "Give --keep alone.")
    site, period = resight.Gallery(gallery), None if keep == "forever" else keep
    site.store.require()
    choice: dict[str, Any] = {"source": source, "ids": id or None, "before": before}
    if keep:
        going = site.would_expire(period) if period else []
    else:
        going = site.would_forget(person, **choice)
    owners = sorted({entry.person or entry.linked for entry in going if entry.linked}, key=str)
    named = f" ({', '.join(map(str, owners))})" if 0 < len(owners) <= 5 else ""
    what = f"{len(going):,} entries" + (f" of {len(owners):,} people{named}" if owners else "")
    if dry_run:
        value = {"forgotten": 0, "would_forget": len(going), "entries": list(map(as_dict, going))}
        show(value, f"{_entries_table(going)}\nWould forget {what}.".lstrip(), json)
        return
    if going and not yes and sys.stdin.isatty() and sys.stderr.isatty():
        print(printable(f"Forget {what}? This cannot be undone. [y/N] "), end="", file=sys.stderr)
        require(sys.stdin.readline().strip().lower() in ("y", "yes"), "Nothing was forgotten.")
    count = site.retain(period) if keep else site.forget(person, **choice)
    what = what if count == len(going) else f"{count:,} entries"
    after = f"Entries are now kept for {period or 'ever'}. " if keep else ""
    show({"forgotten": count}, f"Forgot {what}. {after}The original files are untouched.", json)


def _facts(person: Person) -> dict[str, Any]:
    return {"id": person.id, "name": person.name, "visits": len(person.visits)}


def _when(entry: Entry) -> str | None:
    return f"{entry.time.astimezone():%Y-%m-%d %H:%M:%S}" if entry.time else None


def _people_table(everyone: Sequence[Person]) -> str:
    def row(person: Person) -> tuple[object, ...]:
        tracks = len(person.tracks)
        cameras = sorted({entry.camera for entry in person.entries if entry.camera})
        counts = len(person.visits), tracks, len(person.entries) - tracks
        first = _when((person.tracks or person.entries)[0])
        return (
            person.id,
            person.name,
            *(n or None for n in counts),
            first,
            ", ".join(cameras) or None,
        )

    header = ("person", "name", "visits", "tracks", "pictures", "first seen", "cameras")
    return table(header, map(row, everyone))


def _entries_table(entries: Sequence[Entry]) -> str:
    rows = (
        (e.id, who(e), e.camera, _when(e), e.track, e.end and f"{e.start:.1f}-{e.end:.1f}", e.path)
        for e in entries
    )
    return table(("entry", "person", "camera", "time", "track", "seconds", "path"), rows)
