"""Pictures to pick a person from: uploads, and stills of a track's video.

An upload's key is given when it is posted. A still's key is ENTRY@SECONDS.
"""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

import numpy as np
from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response
from PIL import Image
from pydantic import BaseModel

from resight.base.errors import Missing, ResightError
from resight.data.pictures import crop, open_picture
from resight.data.samples import camera_name
from resight.gallery.entries import Entry, Filter
from resight.gallery.queries import Query
from resight.video import boxes
from resight.video.folders import is_whole_frame
from resight.web.served import Site

routes = APIRouter()

SAME_BOX = 0.4


@dataclass(frozen=True)
class Held:
    key: str
    width: int
    height: int
    is_frame: bool
    """Whether it has the shape of a camera's view, and not of one person."""


@dataclass(frozen=True)
class Outline:
    box: list[int]
    """Left, top, right, bottom."""
    entry: Entry | None
    """The track, if the gallery has one there."""


@dataclass(frozen=True)
class Outlines:
    people: list[Outline]
    """From left to right."""
    problem: str | None
    """Why the detector did not run."""


class Verdict(BaseModel):
    b: str
    same: bool | None
    box: str | None = None
    camera: str | None = None


class Opened(NamedTuple):
    image: Image.Image
    tracks: list[Outline]
    video: int = 0


def opened(site: Site, key: str) -> Opened:
    entry, is_still, seconds = key.partition("@")
    if not is_still:
        upload = site.pictures.get(key)
        confirmed = list(upload.confirmed)
        if len(site.gallery.entries(Filter(ids=confirmed))) < len(confirmed):
            site.pictures.drop(key)
            raise Missing("This picture showed someone who was forgotten, so it is gone too.")
        return Opened(open_picture(upload.content), [])
    if not seconds.replace(".", "", 1).isdecimal():
        raise Missing("A still's key is an entry's id, an @, and the seconds into its video.")
    reel = site.gallery.reel(entry)
    image, tracks = reel.still(float(seconds))
    return Opened(image, [Outline(list(map(round, box)), e) for e, box in tracks], reel.source)


def query_in(site: Site, key: str, box: str | None, camera: str | None) -> Query:
    whole = opened(site, key)
    return Query(crop(whole.image, box_of(box)), camera_name(camera), whole.video)


def box_of(text: str | None) -> list[float] | None:
    with suppress(ValueError):
        return None if text is None else [float(number) for number in text.split(",")]
    raise ResightError("A box is four numbers: left,top,right,bottom.")


@routes.post("/pictures")
async def hold(site: Site, request: Request) -> Held:
    """The body is the picture's file. It is held in memory for 12 hours, and not stored."""
    content = await request.body()
    size = (await run_in_threadpool(open_picture, content)).size
    return Held(site.pictures.hold(content), *size, is_whole_frame(*size))


@routes.get("/pictures/{key}", response_class=Response)
def picture(site: Site, key: str) -> Response:
    """Upright and at full size, as JPEG."""
    image, stream = opened(site, key).image, BytesIO()
    if max(image.size) > 65_500:
        raise ResightError("The picture is too long to be shown. The limit is 65,500 pixels.")
    image.save(stream, "JPEG", quality=92)
    return Response(stream.getvalue(), media_type="image/jpeg")


@routes.get("/pictures/{key}/people")
def people(site: Site, key: str, detect: bool = True) -> Outlines:
    """The tracks in a still, and with `detect` whoever else the detector finds."""
    from resight.video.detect import detect_people

    (image, found, _), problem = opened(site, key), None
    tracked = np.array([each.box for each in found]).reshape(-1, 4)
    try:
        detected = detect_people(image, site.detector, device=site.gallery.device) if detect else []
    except ResightError as error:
        detected, problem = [], str(error)
    for box in detected:
        if not (boxes.overlap(tracked, np.array(box)) > SAME_BOX).any():
            found.append(Outline(list(map(round, box)), None))
    return Outlines(sorted(found, key=lambda each: each.box), problem)


@routes.post("/pictures/{key}/judgements")
def judge(site: Site, key: str, verdict: Verdict) -> dict[str, str]:
    """Confirm or reject a match for the crop, which is stored as an entry. Returns its id."""
    query = query_in(site, key, verdict.box, verdict.camera)
    site.gallery.judge(query, verdict.b, verdict.same)
    site.pictures.note(key, verdict.b, bool(verdict.same))
    return {"entry": query.id}
