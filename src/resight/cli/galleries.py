"""Commands that work on a gallery."""

import os
from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import arg

import resight
from resight.base import files
from resight.base.errors import ResightError, require, require_extra
from resight.cli.options import Camera, Device, GalleryPath, Json, MaybeFolders, ModelPath
from resight.cli.printing import show, table, who
from resight.video.settings import VideoSettings


def index(
    paths: tuple[Path, ...] = (),
    /,
    *,
    gallery: Path | None = None,
    camera: Camera = None,
    person: str | None = None,
    folders: MaybeFolders = None,
    model: ModelPath = None,
    site: Path | None = None,
    video: Annotated[VideoSettings, arg(name="")] = VideoSettings(),
    prune: bool = False,
    move: bool = False,
    ray: str | None = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Add new and changed pictures and videos to a gallery. The same command again resumes.

    Args:
        paths: Pictures, videos or folders.
        gallery: The gallery's folder.
        site: A site file, with each camera's recordings, zones and areas to ignore.
        person: Who is in all of them.
        prune: Also remove the entries whose files are gone, under the paths if any are given.
        move: First embed the whole gallery again with --model.
        ray: Read the videos on the Ray cluster at this address, such as auto.
    """
    from resight.video.site import is_site_file, read_site

    if len(paths) == 1 and is_site_file(paths[0]) and not site:
        site, paths = paths[0], ()
    place = read_site(site)
    if (gallery := gallery or place.gallery) is None:
        raise ResightError("Give the gallery's folder: --gallery DIR.")
    model = model or place.model
    require(paths or site or prune or move, "Give pictures, videos or folders to index.")
    require(model or not move, "--move needs the --model to move to.")
    own = resight.Gallery(gallery, None if move else model, device)
    counts: dict[str, Any] = {"moved": own.move(model)} if move else {}
    if paths or site:
        from resight.gallery.input_files import NothingFound

        with suppress(NothingFound) if prune else nullcontext():  # the last file may be gone
            added = own.add(
                paths,
                folders=folders,
                camera=camera,
                person=person,
                video=video,
                site=site,
                ray=ray,
            )
            counts |= asdict(added)
    if prune:
        counts["pruned"] = own.prune(paths or [path for path, _ in place.recordings()] or None)
    sizes = {name: n if isinstance(n, int) else len(n) for name, n in counts.items()}
    sizes["passed over"] = sum(counts["passed_over"].values()) if sizes.pop("passed_over", 0) else 0
    done = ", ".join(f"{n} {name}" for name, n in sizes.items() if n) or "Nothing to do"
    show(counts | {"entries": len(own)}, f"{done}. {gallery} has {len(own)} entries.", json)
    any_read = len(own) or sizes.get("embedded") or sizes.get("unchanged")
    require(any_read or not sizes.get("skipped"), "None of the files could be read.")


def search(
    images: list[Path],
    /,
    gallery: GalleryPath,
    top: int = 10,
    detect: bool = False,
    html: Path | None = None,
    in_camera: tuple[str, ...] = (),
    since: str | None = None,
    until: str | None = None,
    csv: Path | None = None,
    box: tuple[float, float, float, float] | None = None,
    together: bool = False,
    person: str | None = None,
    source: Path | None = None,
    camera: Camera = None,
    detector: str | None = None,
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
        detector: The detector for --detect, if not that of the gallery's latest video.
        in_camera: Only entries from these cameras.
        person: Only entries of this person.
        source: Only entries from this file or folder.
        since: Only entries from this time on, such as 2027-01-31T14:30.
        until: Only entries up to this time. A day or a minute is included whole.
        csv: Also write the matches to this CSV file.
        html: Also write a contact sheet to this file.
    """
    from resight.workflows import search as searching

    files.check_output(csv, "CSV")
    files.check_output(html, "HTML")
    site = resight.Gallery(gallery, model, device)
    results = searching.search_files(
        site,
        images,
        top,
        camera=camera,
        where=resight.Filter(person, in_camera, source, since, until),
        together=together,
        box=box,
        detector=detect and (detector or True),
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
                who(m),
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
        lines = ": ".join(filter(None, title)), table(header, rows) or "No entry matches."
        blocks.append("\n".join(filter(None, (*lines, result.basis))))
    show([result.as_dict() for result in results], "\n\n".join(blocks), json)


def serve(
    gallery: GalleryPath,
    host: str = "127.0.0.1",
    port: int = 8765,
    token: str | None = None,
    detector: str | None = None,
    model: ModelPath = None,
    device: Device = None,
) -> None:
    """Open a gallery as a web page and an HTTP API. It is made if need be.

    Args:
        host: The address to listen on. Any but loopback needs a token.
        port: The port to listen on.
        token: A secret that every request must carry. RESIGHT_TOKEN sets it too.
        detector: Finds the people in uploads. The default is that of the gallery's latest video.
    """
    require_extra("web", "fastapi", "uvicorn")
    token = os.environ.get("RESIGHT_TOKEN") if token is None else token
    resight.serve(resight.Gallery(gallery, model, device), host, port, token, detector)
