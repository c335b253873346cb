"""Uploading videos, and linking."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import fastapi
from fastapi import APIRouter, Body, Depends, Request
from fastapi.concurrency import run_in_threadpool

from resight.base.errors import Missing, require, require_extra
from resight.gallery import uploads
from resight.gallery.entries import Entry, Filter
from resight.gallery.gallery import Gallery
from resight.video.settings import VideoSettings
from resight.web.jobs import Job
from resight.web.served import Site
from resight.workflows.upload import Arriving, index_upload

routes = APIRouter()


@dataclass(frozen=True)
class Uploaded:
    id: str
    name: str
    bytes: int
    tracks: int


@routes.post("/videos", status_code=202)
async def upload(
    site: Site, request: Request, name: str, camera: str | None = None, start: str | None = None
) -> Job:
    """The body is the video's file, which is kept in the gallery's folder, indexed and linked."""
    require_extra("video", "av")
    settings = VideoSettings(start=start, detector=site.detector)
    size = int(request.headers.get("content-length", 0))
    with Arriving(site.gallery, name, size, settings) as arriving:
        async for piece in request.stream():
            await run_in_threadpool(arriving.write, piece)
        path = await run_in_threadpool(arriving.finish)
    return site.jobs.start(path.name, partial(_index, site.gallery, path, camera, settings))


def _index(
    gallery: Gallery, path: Path, camera: str | None, settings: VideoSettings, job: Job
) -> str:
    job.stage = "indexing"
    remark = index_upload(gallery, path, camera, settings)
    _link(gallery, job)
    tracks = gallery.entries(Filter(source=path))
    people = len({track.linked for track in tracks})
    return f"It has {len(tracks):,} track(s) of {people:,} people. {remark}".strip()


def _link(gallery: Gallery, job: Job) -> str:
    job.stage = "linking"
    gallery.link_pending()
    return "Every track has a person."


@routes.get("/videos")
def videos(site: Site) -> list[Uploaded]:
    """Those that were uploaded."""
    return [
        Uploaded(
            *(path.parent.name, path.name, path.stat().st_size),
            tracks=len(site.gallery.entries(Filter(source=path))),
        )
        for path in uploads.uploaded(site.gallery.folder)
    ]


def _uploaded(site: Site, id: Annotated[str, fastapi.Path(pattern="^[0-9a-f]{32}$")]) -> Path:
    if not (found := uploads.uploaded(site.gallery.folder, id)):
        raise Missing("There is no such uploaded video.")
    return found[0]


Upload = Annotated[Path, Depends(_uploaded)]


@routes.post("/videos/{id}/forget/preview")
def would_forget(site: Site, path: Upload) -> list[Entry]:
    """Exactly the entries that would go with the video. Nothing changes."""
    with suppress(Missing):
        return site.gallery.would_forget(source=path)
    return []


@routes.post("/videos/{id}/forget")
def forget(
    site: Site, path: Upload, expected: Annotated[list[str] | None, Body(embed=True)] = None
) -> dict[str, int]:
    """Erase the video and its tracks for good. `expected` is as in /api/forget."""
    require(not site.jobs.are_running, "Wait until the videos are indexed.")
    try:
        return {"forgotten": site.gallery.forget(source=path, expected=expected)}
    except Missing:  # the server stopped before any of it was indexed
        shutil.rmtree(path.parent)
        return {"forgotten": 0}


@routes.post("/link", status_code=202)
def link(site: Site) -> Job:
    """Link the tracks that have no person yet, under the rules of the last `link`."""
    require(site.gallery.store.is_writable, "The gallery is read-only, so it cannot be linked.")
    return site.jobs.start("Linking", partial(_link, site.gallery))


@routes.get("/jobs")
def jobs(site: Site) -> list[Job]:
    """The latest uploads and links since the server started, newest first."""
    return site.jobs.latest
