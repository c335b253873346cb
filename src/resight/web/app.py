"""The page and the HTTP API as one application, and the server that runs it."""

import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from resight import __version__
from resight.base.errors import Missing, Outdated, ResightError, require
from resight.base.progress import note
from resight.base.types import StrPath
from resight.gallery.gallery import Gallery
from resight.web.guard import Guard, is_loopback
from resight.web.routes import adding, day, entries, people, pictures, review, search
from resight.web.served import Served

STATUSES: dict[type[ResightError], int] = {Missing: 404, Outdated: 409}


def create_app(
    gallery: Gallery, token: str | None = None, detector: StrPath | None = None
) -> FastAPI:
    require(
        token is None or token.strip(),
        "The token is empty. Give a secret, or leave out both the token and RESIGHT_TOKEN.",
    )
    if not gallery.store.exists:
        gallery.create()
        note(f"There was no gallery at {gallery.folder}, so an empty one is made.")
    served = Served(gallery, detector)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        served.jobs.close()

    # FastAPI's documentation pages load scripts from other hosts.
    app = FastAPI(
        title="resight",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs=None,
        lifespan=lifespan,
    )
    app.state.served = served
    app.add_middleware(Guard, token=token)

    @app.exception_handler(ResightError)
    def refuse(_: Request, error: ResightError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, STATUSES.get(type(error), 400))

    @app.exception_handler(RequestValidationError)
    def refuse_arguments(_: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        return JSONResponse({"detail": " ".join(faults)}, 422)

    for module in (entries, people, search, pictures, review, day, adding):
        app.include_router(module.routes, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def serve(
    gallery: Gallery,
    host: str = "127.0.0.1",
    port: int = 8765,
    token: str | None = None,
    detector: StrPath | None = None,
) -> None:
    """Serve the page and the API until interrupted.

    Args:
        gallery: It is made if need be.
        host: The address to listen on. Any but loopback needs a token.
        port: The port to listen on. 0 takes a free one.
        token: A secret that every request must carry.
        detector: Finds the people in uploads. The default is that of the gallery's latest video.

    Example:
        >>> serve(site)  # doctest: +SKIP
    """
    require(
        token or is_loopback(host),
        f"Others could reach {host}, so it needs a token: set RESIGHT_TOKEN, or give --token.",
    )
    require(0 <= port <= 65535, f"{port} is not a port.")
    app = create_app(gallery, token, detector)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"[{host}]" if ":" in host else host
        note(f"Open http://{address}:{listener.getsockname()[1]}/")
        threading.Thread(target=app.state.served.warm_up, daemon=True).start()
        # The access log would record the token and people's names. A paused video never ends.
        settings = uvicorn.Config(
            app, log_level="warning", access_log=False, timeout_graceful_shutdown=2
        )
        uvicorn.Server(settings).run([listener])
