"""Where a track's footage is, and who is in it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from resight.base.errors import Missing, ResightError
from resight.base.types import Array
from resight.gallery import clips, sources, uploads
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.entries import LIVE, Entry, numbers_of, read_entries
from resight.gallery.recipes import Recipe
from resight.gallery.sources import Source
from resight.gallery.store import Session, spans_of
from resight.video.coding import Box
from resight.video.playing import LINGER, Footage
from resight.video.tracks import Trail

ROUNDING = 0.01
"""Seconds by which a time that has been through text may miss its frame."""


@dataclass(frozen=True)
class Reel:
    """One track in its recording. Nothing outside the track's spans is shown."""

    footage: Footage
    trail: Trail
    spans: Array
    """The first and last second of each stretch in view."""
    company: list[tuple[Entry, Trail, Array]]
    """Every track that shares some of that time, itself too, with its spans."""
    source: int

    def between(self, first: float, last: float) -> Array:
        """The parts of its spans within these seconds."""
        inside = _reaching(self.spans, first, last)
        if not len(inside) or first > last:
            raise Missing("The track is not in view at that time.")
        return np.clip(inside, first, last)

    def still(self, seconds: float) -> tuple[Image.Image, list[tuple[Entry, Box]]]:
        """The frame at a time, and the box of each track in it."""
        seconds = float(self.between(seconds - ROUNDING, seconds + ROUNDING)[0, 0])
        in_view = {
            entry: trail
            for entry, trail, spans in self.company
            if len(_reaching(spans, seconds - ROUNDING, seconds + ROUNDING))
        }
        image, found = self.footage.still(seconds, list(in_view.values()))
        return image, list(zip(in_view, found))


def _reaching(spans: Array, first: float, last: float) -> Array:
    return spans[(spans[:, 1] >= first) & (spans[:, 0] <= last)]


def reel_of(db: Session, gallery: Path, id: str) -> Reel:
    """Raises Missing, with the reason, if there is nothing to play."""
    (number,) = numbers_of(db, [id])
    query = "SELECT source, start, end, spans FROM entries WHERE number = ?"
    owner, start, end, spans = db.rows(query, number)[0]
    (source,) = sources.read_sources(db, "number = ?", owner)
    (path, stamp), recipe = _file_of(db, gallery, source), Recipe.from_json(source.recipe)
    forgotten = [
        trail
        for trail in sources.erasures_of(db, owner)[0]
        if trail.seconds[0] - LINGER <= end and trail.seconds[-1] + LINGER >= start
    ]
    meanwhile = "e.source = ? AND e.start <= ? AND e.end >= ?", [owner, end, start]
    entries = read_entries(db, meanwhile)
    query = f"SELECT number, start, end, spans FROM entries WHERE number IN {LISTED}"
    company = [
        (entries[other], db.trail(other), spans_of(*times))
        for other, *times in db.rows(query, listed(entries))
    ]
    return Reel(
        Footage(path, stamp, recipe.details.get("frame_rate"), source.seconds, forgotten),
        db.trail(number),
        spans_of(start, end, spans),
        company,
        owner,
    )


def _file_of(db: Session, gallery: Path, source: Source) -> tuple[str, str]:
    """A file that still holds the footage that was indexed, and its stamp. No other is shown."""
    if not source.is_video:
        raise Missing("This is a picture, so there is no video.")
    if (source.path or "").startswith(LIVE):
        raise Missing("A live camera saw this, and resight does not record video.")
    query = "SELECT path, stamp FROM files WHERE source = ?"
    stamps: dict[str, str | None] = dict(db.rows(query, source.number))
    for content in db.column("SELECT content FROM contents WHERE source = ?", source.number):
        for upload in uploads.uploaded(gallery.resolve(), content):  # which moves with the gallery
            stamps.setdefault(str(upload), None)
    present = [path for path in stamps if os.path.exists(path)]
    for path in present:
        with suppress(ResightError, OSError):
            stamp, _ = clips.stamp_and_size(path)
            is_same = stamp == stamps[path] or _begins_with(path, stamp, source)
            if is_same and not source.outdated:
                return path, stamp
    if present or source.outdated:
        raise Missing(f"The video {source.path} has changed since this track was found in it.")
    raise Missing(f"The video {source.path} is missing. If it has moved, index it where it is now.")


@lru_cache(maxsize=64)
def _begins_with(path: str, stamp: str, source: Source) -> bool:
    """Whether a file with another stamp was only touched, or has grown."""
    if not source.pieces:
        return False
    return clips.footage_digests(path, {source.pieces})[1].get(source.pieces) == source.footage
