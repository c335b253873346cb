"""The HTTP API, and the server that runs it."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from resight import __version__
from resight.base.errors import ResightError, require
from resight.base.progress import note
from resight.data.pictures import crop
from resight.gallery.entries import Entry, Filter
from resight.gallery.gallery import Gallery
from resight.gallery.searching import Match, Matches, overall_verdict
from resight.metrics.thresholds import Verdict
from resight.web.guard import MAX_UPLOAD, Guard, is_loopback

Top = Annotated[int, Query(ge=1, le=200)]


class Summary(BaseModel):
    entries: int
    cameras: list[str]
    model_cameras: list[str]
    false_match_rate: float | None
    max_upload: int


class Found(BaseModel):
    verdict: Verdict | None
    site_wide: bool = False
    matches: list[Match]
    judged: dict[str, bool] = {}
    threshold: float | None
    searched: int
    untimed: int

    @classmethod
    def of(cls, found: Matches, matches: list[Match], **more: Any) -> "Found":
        return cls(verdict=overall_verdict(matches), matches=matches, **vars(found), **more)


class Selection(BaseModel):
    ids: list[str] = Field(min_length=1, max_length=10_000)


class Naming(Selection):
    person: str | None = Field(max_length=200)


class Judgement(BaseModel):
    a: str
    b: str
    same: bool | None


def _filter(
    in_camera: Annotated[list[str] | None, Query()] = None,
    person: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Filter:
    return Filter(person, in_camera or (), None, since, until)


Where = Annotated[Filter, Depends(_filter)]


def create_app(gallery: Gallery, token: str | None = None) -> FastAPI:
    gallery.store.require()
    # FastAPI's documentation pages load scripts from other hosts.
    app = FastAPI(
        title="resight",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.add_middleware(Guard, token=token)

    @app.exception_handler(ResightError)
    def refuse(_: Request, error: ResightError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 400)

    def existing(id: str) -> str:
        if not gallery.entries(Filter(ids=[id])):
            raise HTTPException(404, "There is no such entry. It may have been forgotten.")
        return id

    @app.get("/api/gallery")
    def summary() -> Summary:
        calibration = gallery.calibration
        return Summary(
            entries=len(gallery),
            cameras=gallery.cameras(),
            model_cameras=list(gallery.embedder.model.cameras),
            false_match_rate=calibration.rate if calibration else None,
            max_upload=MAX_UPLOAD,
        )

    @app.post("/api/search")
    async def search(
        request: Request,
        where: Where,
        top: Top = 24,
        camera: str | None = None,
        box: str | None = None,
    ) -> Found:
        """The body is the picture's file. `box` is left,top,right,bottom in pixels."""
        picture = await request.body()

        def work() -> Found:
            matches = gallery.search(crop(picture, _numbers(box)), top, camera=camera, where=where)
            site_wide = gallery.embedder.is_site_wide(camera)
            return Found.of(matches, list(matches), site_wide=site_wide)

        return await run_in_threadpool(work)

    @app.get("/api/entries/{id}/similar")
    def similar(id: Annotated[str, Depends(existing)], where: Where, top: Top = 24) -> Found:
        """Search from an entry. `judged` holds the judgements made against it."""
        found = gallery.search_vector(gallery.vectors([id])[0], top + 1, where)
        matches = [match for match in found if match.id != id][:top]
        return Found.of(found, matches, judged=gallery.judged(id))

    @app.get("/api/entries/{id}/crop")
    def picture(id: Annotated[str, Depends(existing)]) -> Response:
        content = gallery.crops([id])[id][0]
        return Response(content, media_type="image/png" if content[0] == 0x89 else "image/jpeg")

    @app.get("/api/entries/{id}/timeline")
    def timeline(id: Annotated[str, Depends(existing)]) -> list[Entry]:
        """The entries of the same person, by name, link or confirmation, in time order."""
        return gallery.timeline(id)

    @app.post("/api/judgements", status_code=204)
    def judge(judgement: Judgement) -> None:
        """Confirm or reject a match. A null `same` withdraws the judgement."""
        gallery.judge(judgement.a, judgement.b, judgement.same)

    @app.post("/api/names", status_code=204)
    def name(naming: Naming) -> None:
        gallery.name(naming.ids, (naming.person or "").strip() or None)

    @app.post("/api/forget")
    def forget(selection: Selection) -> dict[str, int]:
        """Erase the entries for good."""
        return {"forgotten": gallery.forget(ids=selection.ids)}

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _numbers(box: str | None) -> list[float] | None:
    with suppress(ValueError):
        return None if box is None else [float(number) for number in box.split(",")]
    raise ResightError("A box is four numbers: left,top,right,bottom.")


def serve(
    gallery: Gallery, host: str = "127.0.0.1", port: int = 8765, token: str | None = None
) -> None:
    """Serve the page and the API until interrupted."""
    require(
        token or is_loopback(host),
        f"Others could reach {host}, so it needs a token: set RESIGHT_TOKEN, or give --token.",
    )
    require(0 <= port <= 65535, f"{port} is not a port.")
    app = create_app(gallery, token)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"[{host}]" if ":" in host else host
        note(
            f"Open http://{address}:{listener.getsockname()[1]}/"
            + "?token=YOUR_TOKEN" * bool(token)
        )
        # The access log would record the token and people's names.
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
