"""What a recording's file needs: nothing, its rest, its tracks anew, or a source of its own."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from resight.base.errors import require
from resight.base.progress import note
from resight.gallery import clips, sources
from resight.gallery.clips import Clip
from resight.gallery.forgetting import oldest_kept
from resight.gallery.recipes import Recipe, recipe_for
from resight.gallery.sources import Source
from resight.gallery.store import Session, Store
from resight.inference.embedder import Embedder
from resight.video.recording import UnreadableVideo
from resight.video.settings import CameraSettings
from resight.video.sources import open_recording

OVERLAP = 3.0
"""Seconds that are read again where a recording goes on, to pick up the people in view."""
NEW = Source(
    0, True, None, None, None, None, False, None, False, None, 0, 0, False, None, None, None
)

NoWork = Literal["unchanged", "forgotten", "expired"]


@dataclass
class Job:
    clip: Clip
    source: Source
    """With its new labels. The number of a source that is not yet stored is 0."""
    recipe: Recipe
    since: float = 0.0
    """Where to go on from. At 0, the new tracks take the place of any that there are."""
    predecessor: Source | None = None
    """What the file held before, if that was other footage or the same coded anew."""
    time_from: str = ""
    relatives: tuple[int, ...] = ()
    """Other sources of which it is a longer or a shorter form."""


def place_if_known(db: Session, clip: Clip) -> None:
    """Record the file's path, if the gallery has its content."""
    same = sources.sources_with(db, clip.content or "")
    source = sources.choose(db, clip.found.path, same, clip.labels)
    if source and (source.path or not _is_forgotten(db, source, clip)):
        sources.attach(db, source.number, clip.found, clip.stamp, clip.device)


def _is_forgotten(db: Session, source: Source | None, clip: Clip) -> bool:
    if source and not source.path and source.finished:
        return True
    if clip.content or not source:
        return sources.is_blocked(db, clip.content or "")
    query = "SELECT 1 FROM contents WHERE source = ? AND content NOT IN (SELECT * FROM blocked)"
    return not db.value(query, source.number)


def plan(store: Store, embedder: Embedder, clip: Clip, settings: CameraSettings) -> Job | NoWork:
    path = clip.found.path
    with store.reading() as db:
        here = sources.source_at(db, path)
        is_placed = db.value("SELECT stamp FROM files WHERE path = ?", path) == clip.stamp
        same = sources.sources_with(db, clip.content or "")
        source = here if is_placed else sources.choose(db, path, same, clip.labels)
        if _is_forgotten(db, source, clip):
            note(f"{path} shows someone who was forgotten, so it is not indexed again.")
            return "forgotten"
    if source is None:
        return _for_new_content(store, clip if clip.content else clip.with_content(), settings)

    known = Recipe.from_json(source.recipe)
    recipe, wanted = (
        recipe_for(clip.found, settings, known),
        clips.relabelled(source, clip, settings),
    )
    only_moved = recipe.same_as(known) and recipe != known
    is_migrated = source.head is None and clip.head is not None
    if wanted != source or not is_placed or only_moved or is_migrated:
        with store.writing(embedder.model.fingerprint) as db:
            still_there = sources.read_sources(
                db, "number = ? AND path IS ?", source.number, source.path
            )
            require(still_there, f"{path} changed in the gallery meanwhile. Index it again.")
            if is_migrated:
                clips.remember_footage(db, source.number, clip)
            sources.attach(db, source.number, clip.found, clip.stamp, clip.device)
            clips.relabel(db, embedder, source, wanted, clip.found)
            if only_moved:
                db.update(
                    "sources", source.number, recipe=replace(recipe, size=known.size).to_json()
                )
    if source.finished and recipe.same_as(known):
        return "unchanged"
    with store.reading() as db:
        has_grown = db.value("SELECT count(*) FROM contents WHERE source = ?", source.number) > 1
        has_tracks = bool(sources.entries_of(db, [source.number]))
    pieces, digests = clips.footage_digests(path, ()) if has_grown else (source.pieces or 0, {})
    if pieces < (source.pieces or 0):  # a copy from before it grew must not stand for the whole
        if has_tracks:
            note(f"{path} is the beginning of {source.path}. To track it anew, index that.")
            return "unchanged"
        content = (clip if clip.content else clip.with_content()).content
        with store.writing() as db:
            db.run("DELETE FROM contents WHERE source = ? AND content != ?", source.number, content)
            db.run("DELETE FROM files WHERE source = ? AND path != ?", source.number, path)
        wanted = wanted._replace(pieces=pieces, footage=digests.get(pieces))
    return Job(clip, wanted, recipe, _resume_at(source, recipe))


def _resume_at(source: Source, recipe: Recipe) -> float:
    known = Recipe.from_json(source.recipe)
    goes_on = source.settled and recipe.way != "tracks" and recipe.same_as(known)
    return max(source.settled - OVERLAP, 1e-6) if goes_on else 0.0


def _for_new_content(store: Store, clip: Clip, settings: CameraSettings) -> Job | NoWork:
    path = clip.found.path
    with store.reading() as db:
        alike = sources.read_sources(db, "head = ? AND NOT outdated", clip.head)
    pieces, digests = clips.footage_digests(path, {source.pieces or 0 for source in alike})
    with store.reading() as db:
        here, oldest = sources.source_at(db, path), oldest_kept(db)
        shorter = [s for s in alike if s.pieces and digests.get(s.pieces) == s.footage]
        grown = sources.choose(db, path, shorter, clip.labels)
        predecessor = here if here and not sources.is_at_hand(db, here.number, path) else None
    footage = {"head": clip.head, "footage": digests.get(pieces), "pieces": pieces}
    if grown:
        recipe = recipe_for(
            clip.found, settings, Recipe.from_json(grown.recipe) if grown.recipe else None
        )
        source = clips.relabelled(grown, clip, settings)._replace(**footage)  # type: ignore[arg-type]
        return Job(clip, source, recipe, _resume_at(grown, recipe))

    source = NEW._replace(**footage)  # type: ignore[arg-type]
    if here:
        typed = here.time if here.typed_time and predecessor else None
        source = source._replace(camera=here.camera, time=typed, typed_time=typed is not None)
    source = clips.relabelled(source, clip, settings)
    time_from = "" if source.typed_time else "its path"
    with open_recording(path) as video:
        if source.time is None and video.created:
            source, time_from = source._replace(time=video.created.timestamp()), "its tags"
        if source.time and video.expected and source.time + video.expected / video.rate < oldest:
            return "expired"
    if source.time is None and predecessor:
        source, time_from = source._replace(time=predecessor.time), ""
    known = Recipe.from_json(predecessor.recipe) if predecessor else _without_files(here)
    relatives = (*(each.number for each in shorter), *_longer(store, alike, pieces, digests))
    return Job(
        clip, source, recipe_for(clip.found, settings, known), 0, predecessor, time_from, relatives
    )


def _without_files(source: Source | None) -> Recipe | None:
    """Its detector suits the path's next recording too, and its file of boxes does not."""
    recipe = Recipe.from_json(source.recipe if source else None)
    return recipe if recipe.way == "detector" else None


def _longer(store: Store, alike: list[Source], pieces: int, digests: dict[int, str]) -> list[int]:
    """The sources with erasures whose files begin with this footage."""
    with store.reading() as db:
        erased = set(db.column("SELECT DISTINCT source FROM erasures")) if alike else set()
    found = []
    for source in alike:
        if source.number in erased and source.path and (source.pieces or 0) > pieces:
            with suppress(UnreadableVideo):
                if clips.footage_digests(source.path, {pieces})[1].get(pieces) == digests.get(
                    pieces
                ):
                    found.append(source.number)
    return found
