"""Commands that work on a gallery."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

import resight
from resight.base import files
from resight.base.errors import require, require_extra
from resight.cli.options import Camera, Device, Json, MaybeFolders, ModelPath, show, table
from resight.video.settings import DETECTOR, VideoSettings

Folder = Annotated[Path, arg(help="The gallery's folder.")]


def index(
    paths: tuple[Path, ...] = (),
    /,
    *,
    gallery: Folder,
    model: ModelPath = None,
    camera: Camera = None,
    person: str | None = None,
    folders: MaybeFolders = None,
    video: Annotated[VideoSettings, arg(name="")] = VideoSettings(),
    prune: bool = False,
    move: bool = False,
    device: Device = None,
    json: Json = False,
) -> None:
    """Add new and changed pictures and videos to a gallery. The same command again resumes.

    Args:
        paths: Pictures, videos or folders.
        person: Who is in all of them.
        prune: Also remove the entries whose files are gone.
        move: First embed the whole gallery again with --model.
    """
    require(paths or prune or move, "Give pictures, videos or folders to index.")
    require(model or not move, "--move needs the --model to move to.")
    site = resight.Gallery(gallery, None if move else model, device)
    counts = {"moved": site.move(model)} if move else {}
    if paths:
        counts |= asdict(
            site.add(paths, folders=folders, camera=camera, person=person, video=video)
        )
    counts |= {"pruned": site.prune()} if prune else {}
    sizes = {name: len(n) if isinstance(n, dict) else n for name, n in counts.items()}
    done = ", ".join(f"{n} {name}" for name, n in sizes.items() if n) or "Nothing to do"
    show(counts | {"entries": len(site)}, f"{done}. {gallery} has {len(site)} entries.", json)
    require(len(site) or not sizes.get("skipped"), "None of the files could be read.")


def search(
    images: list[Path],
    /,
    gallery: Folder,
    top: int = 10,
    together: bool = False,
    box: tuple[float, float, float, float] | None = None,
    detect: bool = False,
    detector: str = DETECTOR,
    camera: Camera = None,
    in_camera: tuple[str, ...] = (),
    person: str | None = None,
    source: Path | None = None,
    since: str | None = None,
    until: str | None = None,
    csv: Path | None = None,
    html: Path | None = None,
    model: ModelPath = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Find the best matches for each picture.

    Args:
        images: Crops of people, or photographs with --box or --detect.
        top: Matches for each query.
        together: The pictures show one person, and make one query.
        box: The person in the picture: left, top, right, bottom, in pixels.
        detect: Search for each person that the detector finds.
        detector: A transformers object detector: a hub name or a folder.
        in_camera: Only entries from these cameras.
        person: Only entries of this person.
        source: Only entries from this file or folder.
        since: Only entries from this time on, such as 2027-01-31T14:30.
        until: Only entries up to this time.
        csv: Also write the matches to this CSV file.
        html: Also write a contact sheet to this file.
    """
    from resight.workflows import search as searching

    site = resight.Gallery(gallery, model, device)
    results = searching.search_files(
        site,
        images,
        top,
        camera=camera,
        where=resight.Filter(person, in_camera, source, since, until),
        together=together,
        box=box,
        detector=detector if detect else None,
    )
    if csv:
        files.write(csv, searching.results_csv(results))
    if html:
        searching.write_contact_sheet(site, results, html)
    blocks = []
    for result in results:
        rows = [
            (
                rank,
                f"{m.score:.3f}",
                m.verdict,
                m.person or m.linked,
                m.camera,
                m.time and f"{m.time.astimezone():%Y-%m-%d %H:%M:%S}",
                None if m.track is None else f"{m.track} at {m.start:.1f} s",
                m.path,
            )
            for rank, m in enumerate(result.matches, 1)
        ]
        header = ("#", "score", "verdict", "person", "camera", "time", "track", "path")
        title = [
            result.query,
            f"box {[round(n) for n in result.box]}" if result.box else None,
            result.verdict,
        ]
        blocks.append(
            ": ".join(filter(None, title)) + "\n" + (table(header, rows) or "No entry matches.")
        )
    show([result.as_dict() for result in results], "\n\n".join(blocks), json)


def forget(
    gallery: Folder,
    person: str | None = None,
    source: str | None = None,
    id: list[str] | None = None,
    json: Json = False,
) -> None:
    """Erase entries from the disk, and keep their files from being indexed again.

    Args:
        person: A name, or a label from resight link.
        source: A file or a folder.
        id: Entry ids, as search --json gives them.
    """
    count = resight.Gallery(gallery).forget(person, source=source, ids=id)
    show({"forgotten": count}, f"Forgot {count} entries. The original files are untouched.", json)


def link(
    gallery: Folder,
    threshold: float | None = None,
    exclusive: bool = False,
    csv: Path | None = None,
    mot: Path | None = None,
    annotate: Path | None = None,
    json: Json = False,
) -> None:
    """Join tracks across videos into people.

    Args:
        threshold: The least score that joins tracks. By default, tracks seen together set it.
        exclusive: The cameras' views do not overlap, so nobody is in two at the same time.
        csv: Write a timeline to this file.
        mot: Write MOT files with the joined ids into this folder.
        annotate: Write annotated videos into this folder.
    """
    from resight.reports import people as reports
    from resight.workflows.search import as_dict

    site = resight.Gallery(gallery)
    people = resight.link(site, threshold, exclusive)
    if csv:
        reports.write_timeline(people, csv)
    if mot:
        reports.write_mot(site, people, mot)
    if annotate:
        reports.write_videos(site, people, annotate)
    value = [
        {
            "person": p.label,
            "name": p.name,
            "tracks": [as_dict(t) | {"source": t.path} for t in p.tracks],
        }
        for p in people
    ]
    rows = [
        (p.label, p.name, ", ".join(f"{Path(t.path).name}#{t.track}" for t in p.tracks))
        for p in people
    ]
    show(value, table(("person", "name", "tracks"), rows), json)


def serve(
    gallery: Folder,
    host: str = "127.0.0.1",
    port: int = 8765,
    token: str | None = None,
    device: Device = None,
) -> None:
    """Open a gallery as a web page and an HTTP API.

    Args:
        host: The address to listen on. Any but loopback needs a token.
        port: The port to listen on.
        token: A secret that every request must carry. RESIGHT_TOKEN sets it too.
    """
    require_extra("web", "fastapi", "uvicorn")
    token = token or os.environ.get("RESIGHT_TOKEN")
    resight.serve(resight.Gallery(gallery, device=device), host, port, token)
