"""How long tracks were in each of their cameras' zones."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cache

import numpy as np

from resight.base.errors import ResightError
from resight.base.progress import note
from resight.gallery.entries import Condition
from resight.gallery.recipes import Recipe
from resight.gallery.store import Session, from_blobs
from resight.video.site import Area, feet_inside

Zones = dict[str, dict[str, Area]]
"""For each camera, its zones by name."""
Span = tuple[float, float]


def zone_spans(db: Session, where: Condition, zones: Zones) -> dict[str, dict[str, list[Span]]]:
    """For each entry's id and each zone, the stretches in it, in seconds from the track's start."""
    found: dict[str, dict[str, list[Span]]] = defaultdict(dict)
    size_of, unplaced = cache(_frame_size), 0
    for camera, areas in zones.items():
        query = f"""SELECT e.id, recipe, path, frames, t.seconds, boxes FROM entries e
                    JOIN sources s ON s.number = source JOIN trails t ON entry = e.number
                    WHERE e.camera = ? AND {where[0]}"""
        for id, recipe, path, *blobs in db.execute(query, [camera, *where[1]]) if areas else ():
            if (size := size_of(recipe, path)) is None:
                unplaced += 1
                continue
            trail = from_blobs(*blobs)
            # Each box stands for the time that is nearer to it than to the next or the last.
            times = trail.seconds - trail.seconds[0]
            edges = np.concatenate([[0], (times[1:] + times[:-1]) / 2, times[-1:]])
            for name, area in areas.items():
                turns = np.diff(feet_inside(trail.boxes, area, size), prepend=False, append=False)
                if turns.any():
                    found[id][name] = list(map(tuple, edges[turns].reshape(-1, 2).tolist()))
    if unplaced:
        note(f"{unplaced:,} tracks are in no zone, since their video is gone and its size unknown.")
    return found


def _frame_size(recipe: str | None, path: str | None) -> tuple[int, int] | None:
    """A gallery from 0.3 has not recorded it."""
    if size := Recipe.from_json(recipe).size:
        return size[0], size[1]
    if path and os.path.exists(path):
        from resight.video.sources import open_recording

        with suppress(ResightError), open_recording(path) as video:
            return video.size()
    return None
