"""Writing stays into the gallery, as tracks with links like any that `link` makes."""

from dataclasses import dataclass

import numpy as np

from resight.gallery import identity, packs
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.entries import LIVE
from resight.gallery.model_change import pooled
from resight.gallery.recipes import Recipe
from resight.gallery.store import NewEntry, Session, to_blobs
from resight.gallery.track_storage import Made
from resight.live.stays import Scene, Stay
from resight.video.tracks import Look, Track, Trail


@dataclass(frozen=True)
class Draft:
    """A stay as it was when the write began. Its camera goes on meanwhile."""

    stay: Stay
    trail: Trail
    looks: list[Look]
    is_closed: bool

    @classmethod
    def of(cls, stay: Stay) -> "Draft":
        return cls(stay, stay.trail(), stay.looks, stay.is_closed)

    @property
    def has_new_crops(self) -> bool:
        """Each set of crops takes new room, so they are stored only as they double, and at last."""
        stored = self.stay.stored_looks
        return len(self.looks) >= 2 * stored or (self.is_closed and len(self.looks) != stored)


def write_drafts(db: Session, drafts: list[Draft]) -> list[Stay]:
    """An entry that was stored and is gone was forgotten, and stays so.

    Returns the stays whose match is no longer in the gallery.
    """
    for scene in {draft.stay.scene for draft in drafts}:
        _keep_source(db, scene)
    new = []
    for draft in drafts:
        number = db.value("SELECT number FROM entries WHERE id = ?", draft.stay.entry)
        if number is not None:
            _extend(db, number, draft)
        elif not draft.stay.stored_looks:
            new.append(draft)
    numbers = db.add_entries([_entry(draft) for draft in new])
    link, unlinked = "INSERT INTO links SELECT ?, number, ? FROM entries WHERE id = ?", []
    for number, stay in zip(numbers, (draft.stay for draft in new)):
        if stay.match and not db.run(link, number, stay.match.score, stay.match.entry):
            unlinked.append(stay)
    identity.regroup(db, numbers)
    # `link` sees whole tracks and all that came after, so it may join what was kept apart here.
    closed = listed(draft.stay.entry for draft in drafts if draft.is_closed)
    db.run(f"UPDATE entries SET linked = 0 WHERE id IN {LISTED}", closed)
    return unlinked


def people_of(db: Session, entries: list[str]) -> dict[str, str]:
    query = f"""SELECT e.id, p.id FROM entries e JOIN people p ON p.number = e.person
                WHERE e.id IN {LISTED}"""
    return dict(db.rows(query, listed(entries)))


def _keep_source(db: Session, scene: Scene) -> None:
    """A source goes with its last entry, and is made again with the next."""
    path = f"{LIVE}{scene.camera or ''}"
    query = "SELECT 1 FROM sources WHERE number = ? AND path = ? AND time = ?"
    if not db.value(query, scene.source, path, scene.began):
        recipe = Recipe(size=list(scene.size)).to_json()
        cells = {"path": path, "root": path, "camera": scene.camera, "time": scene.began}
        scene.source = db.insert("sources", is_video=True, finished=True, recipe=recipe, **cells)
    db.update("sources", scene.source, seconds=scene.now, settled=scene.now)


def _times(draft: Draft) -> dict[str, float]:
    start, end = draft.trail.seconds[[0, -1]].tolist()
    began = draft.stay.scene.began
    return {"start": start, "end": end, "time": began + start, "until": began + end}


def _entry(draft: Draft) -> NewEntry:
    made, scene = Made.of(Track(None, draft.trail, draft.looks)), draft.stay.scene
    vector, steadiness = pooled(made.vectors)
    scene.tracks += 1
    cells = {"id": draft.stay.entry, "source": scene.source, "camera": scene.camera, "linked": 1}
    cells |= {"track": str(scene.tracks), "steadiness": steadiness} | _times(draft)
    return NewEntry(cells, vector, made.crops, draft.trail)


def _extend(db: Session, number: int, draft: Draft) -> None:
    db.run("REPLACE INTO trails VALUES (?, ?, ?, ?)", number, *to_blobs(draft.trail))
    db.update("entries", number, **_times(draft))
    if draft.has_new_crops:
        made = Made.of(Track(None, draft.trail, draft.looks))
        vector, steadiness = pooled(made.vectors)
        db.vectors.write(np.array([number]), vector[None])
        packs.replace_crops(db, number, made.crops)
        db.update("entries", number, steadiness=steadiness)
