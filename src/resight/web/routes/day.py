"""The cameras now, and the figures of a stretch of time."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends
from fastapi.responses import Response

from resight.gallery.browsing import Card
from resight.live.board import Status, read_board
from resight.reports.day import Report
from resight.web.files import Form, download
from resight.web.served import Site, Where
from resight.workflows.report import report

routes = APIRouter()


@dataclass(frozen=True)
class Watched:
    status: Status
    people: list[Card]
    """Those whom it saw last."""


@dataclass(frozen=True)
class Figures:
    report: Report
    as_of: datetime | None
    """When it was worked out, if a later or a fuller one is on its way."""


async def _reporting(site: Site, where: Where, without_named: bool = False) -> partial[Report]:
    return partial(
        report,
        site.gallery,
        since=where.since,
        until=where.until,
        cameras=where.cameras,
        without_named=without_named,
    )


Reporting = Annotated[partial[Report], Depends(_reporting)]


@routes.get("/live")
def live(site: Site) -> list[Watched]:
    """Every camera that `watch` follows, or has followed."""
    statuses = read_board(site.gallery.folder)
    latest = site.gallery.latest([status.camera for status in statuses])
    return [Watched(status, latest[status.camera]) for status in statuses]


@routes.get("/report")
def figures(site: Site, work: Reporting) -> Figures:
    """What `resight report` finds. Like it, this first links the tracks that are waiting.

    Where the counts at other thresholds take long, they are null until a later request.
    """
    state, reports = site.gallery.state(), site.reports
    # After a name or an erasure, figures from before it must not be shown.
    key = state.revision, *work.keywords.values()
    if not reports.has(key):
        is_first = not reports.has((*key, "quick"))
        found = reports.get((*key, "quick"), state.generation, partial(work, quick=True))
        # Someone who leafs through long days would leave a heap of work behind.
        can_wait = is_first and found.is_slow
        if can_wait or not reports.prepare(key, state.generation, work):
            return Figures(found.value, datetime.fromtimestamp(found.began, UTC))
    found = reports.get(key, state.generation, work)
    is_old = found.generation != state.generation
    return Figures(found.value, datetime.fromtimestamp(found.began, UTC) if is_old else None)


@routes.get("/report/file", response_class=Response)
def report_file(work: Reporting, form: Form = "html") -> Response:
    return download("report", form, work)
