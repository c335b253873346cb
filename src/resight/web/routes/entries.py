"""The gallery as a whole, and single entries: their crops and their video."""

from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import Response, StreamingResponse

from resight.base.errors import Missing, ResightError
from resight.gallery.browsing import State
from resight.gallery.entries import Entry, Filter
from resight.web.guard import MAX_UPLOAD, MAX_VIDEO
from resight.web.served import Site

routes = APIRouter()

GONE = "There is no such entry. It may have been forgotten."
Seconds = Annotated[float, Query(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Summary(State):
    entries: int
    cameras: list[str]
    model_cameras: list[str]
    false_match_rate: float | None
    max_upload: int
    max_video: int
    folder: str
    writable: bool
    takes_video: bool
    """Whether the video extra is installed."""


@dataclass(frozen=True)
class Playback:
    entry: Entry
    crops: int
    spans: list[list[float]]
    """The first and last second of each stretch that can be played."""
    covered: int
    """The forgotten tracks that are covered in it."""
    problem: str | None
    """Why there is nothing to play."""


def existing(site: Site, id: str) -> Entry:
    if not (found := site.gallery.entries(Filter(ids=[id]))):
        raise Missing(GONE)
    return found[0]


@routes.get("/gallery")
def summary(site: Site) -> Summary:
    gallery, calibration = site.gallery, site.gallery.calibration
    return Summary(
        **vars(gallery.state()),
        entries=len(gallery),
        cameras=gallery.cameras(),
        model_cameras=list(gallery.embedder.model.cameras),
        false_match_rate=calibration.rate if calibration else None,
        max_upload=MAX_UPLOAD,
        max_video=MAX_VIDEO,
        folder=str(gallery.folder),
        writable=gallery.store.is_writable,
        takes_video=bool(find_spec("av")),
    )


@routes.get("/entries/{id}")
def playback(site: Site, id: str) -> Playback:
    entry = existing(site, id)
    crops = len(site.gallery.crops([id]).get(id, ()))
    try:
        reel = site.gallery.reel(id)
    except ResightError as error:
        return Playback(entry, crops, [], 0, str(error))
    return Playback(entry, crops, reel.spans.tolist(), len(reel.footage.forgotten), None)


@routes.get("/entries/{id}/crop", response_class=Response)
def crop(site: Site, id: str, number: Annotated[int, Query(ge=0)] = 0) -> Response:
    """A track has several. The first is the best."""
    crops = site.gallery.crops([id]).get(id, [])
    if number >= len(crops):
        raise Missing(f"The entry has {len(crops)} crop(s)." if crops else GONE)
    kind = "png" if crops[number].startswith(b"\x89PNG") else "jpeg"
    return Response(crops[number], media_type=f"image/{kind}")


@routes.get("/entries/{id}/timeline")
def timeline(site: Site, id: str) -> list[Entry]:
    """The entries of the same person, by name, link or confirmation, in time order."""
    return site.gallery.timeline(existing(site, id).id)


@routes.get("/entries/{id}/video", response_class=StreamingResponse)
def video(site: Site, id: str, start: Seconds = 0, end: Seconds = 1e9) -> StreamingResponse:
    """The track as H.264 in MP4, with its box drawn. `start` and `end` are seconds of its video."""
    reel = site.gallery.reel(id)
    pieces = reel.footage.film(reel.trail, reel.between(start, end))
    first = next(pieces)  # so that a video that cannot be read gets a message
    return StreamingResponse(chain([first], pieces), media_type="video/mp4")
