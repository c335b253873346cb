"""Searching: by person for the page, and as plain lists of matches."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from resight.base import files
from resight.base.errors import ResightError
from resight.data.pictures import Picture, crop
from resight.gallery.inquiry import Inquiry
from resight.gallery.queries import Query
from resight.gallery.searching import Match, Matches, overall_verdict
from resight.metrics.thresholds import Verdict
from resight.web.files import Form, download
from resight.web.routes.entries import existing
from resight.web.routes.pictures import box_of, query_in
from resight.web.served import Site, Where
from resight.workflows.search import Result, results_csv, write_contact_sheet

routes = APIRouter()

Top = Annotated[int, fastapi.Query(ge=1, le=200)]
Many = Annotated[int, fastapi.Query(ge=1, le=10_000)]


@dataclass(frozen=True)
class Found:
    verdict: Verdict | None
    matches: list[Match]
    threshold: float | None
    searched: int
    untimed: int
    site_wide: bool
    judged: dict[str, bool]

    @classmethod
    def of(cls, found: Matches, matches: list[Match], **more: Any) -> "Found":
        return cls(overall_verdict(matches), matches, **vars(found), **more)


def _subject(
    site: Site,
    entry: str | None = None,
    picture: str | None = None,
    box: str | None = None,
    camera: str | None = None,
) -> str | Query:
    if entry:
        return entry
    if picture:
        return query_in(site, picture, box, camera)
    raise ResightError("Give the entry or the picture to search for.")


Subject = Annotated[str | Query, Depends(_subject)]


@routes.get("/find")
def find(site: Site, subject: Subject, where: Where, top: Many = 12, each: Many = 6) -> Inquiry:
    """The `top` closest people, with `each` one's best matches. Confirmed matches sharpen it."""
    return site.gallery.inquire(subject, top, each, where)


@routes.get("/find/report", response_class=Response)
def report(
    site: Site, subject: Subject, where: Where, top: Many = 12, each: Many = 6, form: Form = "html"
) -> Response:
    """The same as a file: a page with the pictures, or a table."""
    found = site.gallery.inquire(subject, top, each, where)
    shown = (match for group in found.groups for match in group.matches)
    matches = Matches(shown, found.searched, found.untimed, found.threshold)
    pictures: list[Picture]
    if isinstance(subject, Query):
        title, pictures = "The searched picture", [subject.image]
    else:
        title, pictures = f"Entry {subject}", list(site.gallery.crops([subject])[subject][:1])
    results = [Result(title, pictures, None, matches, site_wide=False, judged=found.judged)]

    def write(path: Path) -> None:
        if form == "csv":
            files.write(path, results_csv(results))
        else:
            write_contact_sheet(site.gallery, results, path)

    return download("matches", form, write)


@routes.post("/search")
async def search(
    site: Site,
    request: Request,
    where: Where,
    top: Top = 24,
    camera: str | None = None,
    box: str | None = None,
) -> Found:
    """The body is the picture's file. `box` is left,top,right,bottom in pixels."""
    picture, gallery = await request.body(), site.gallery

    def work() -> Found:
        matches = gallery.search(crop(picture, box_of(box)), top, camera=camera, where=where)
        site_wide = gallery.embedder.is_site_wide(camera)
        return Found.of(matches, list(matches), site_wide=site_wide, judged={})

    return await run_in_threadpool(work)


@routes.get("/entries/{id}/similar")
def similar(site: Site, id: str, where: Where, top: Top = 24) -> Found:
    """Search from an entry. `judged` holds the judgements made against it."""
    gallery = site.gallery
    found = gallery.search_vector(gallery.vectors([existing(site, id).id])[0], top + 1, where)
    matches = [match for match in found if match.id != id][:top]
    return Found.of(found, matches, site_wide=False, judged=gallery.judged(id))
