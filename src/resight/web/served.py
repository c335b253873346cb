"""What the routes share."""

import os
from typing import Annotated

from fastapi import Depends, Query, Request

from resight.base.types import StrPath
from resight.gallery.entries import Filter
from resight.gallery.gallery import Gallery
from resight.gallery.review import Doubt
from resight.reports.day import Report
from resight.web.held_pictures import HeldPictures
from resight.web.jobs import Jobs
from resight.web.slow_answers import Kept


class Served:
    def __init__(self, gallery: Gallery, detector: StrPath | None) -> None:
        self.gallery, self._detector = gallery, detector
        self.pictures, self.jobs = HeldPictures(), Jobs()
        self.doubts, self.reports = Kept[list[Doubt]](), Kept[Report]()

    def warm_up(self) -> None:
        """Do what the first search and the first review would wait for."""
        self.gallery.embedder.portable_model()
        self.doubts.get(Filter(), self.gallery.state().generation, self.gallery.doubts)

    @property
    def detector(self) -> str | None:
        return os.fspath(self._detector) if self._detector else self.gallery.detector


async def _served(request: Request) -> Served:
    served: Served = request.app.state.served
    return served


async def _filter(
    in_camera: Annotated[list[str] | None, Query()] = None,
    person: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Filter:
    return Filter(person, tuple(in_camera or ()), None, since, until)


Site = Annotated[Served, Depends(_served)]
Where = Annotated[Filter, Depends(_filter)]
