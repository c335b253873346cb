"""Storing a recording's new tracks, without the forgotten and with what is known of the old."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resight.base.types import Array
from resight.data.pictures import encode
from resight.gallery import identity, sources
from resight.gallery.catalogue import LISTED, listed
from resight.gallery.link_threshold import cautious_threshold
from resight.gallery.model_change import pooled
from resight.gallery.sources import Source
from resight.gallery.store import NewEntry, Session, to_blobs
from resight.video.agreement import BRIEF, Agreement, agreement, best_fits
from resight.video.tracks import Track, Trail


@dataclass(frozen=True)
class Made:
    """A finished track, as small as it will be stored."""

    id: int | None
    trail: Trail
    crops: list[bytes]
    vectors: Array
    times: Array
    """When each crop was taken."""

    @classmethod
    def of(cls, track: Track) -> Self:
        looks = track.best_looks()
        vectors, times = (np.array([getattr(k, n) for k in looks]) for n in ("vector", "seconds"))
        return cls(track.id, track.trail, [encode(look.crop) for look in looks], vectors, times)

    def without(self, rows: Array) -> Self | None:
        keep = ~np.isin(self.times, self.trail.seconds[rows])
        crops = [crop for crop, kept in zip(self.crops, keep) if kept]
        rest = replace(self, trail=self.trail[~rows], crops=crops)
        return replace(rest, vectors=self.vectors[keep], times=self.times[keep]) if crops else None


class Earlier:
    """The tracks that the footage had before this run."""

    def __init__(self, db: Session, numbers: Iterable[int], same_footage: bool) -> None:
        query = f"SELECT number, id, start, end, steadiness FROM entries WHERE number IN {LISTED}"
        rows = db.rows(query, listed(numbers))
        self.ids = {number: id for number, id, *_ in rows}
        self._numbers = np.array(list(self.ids), np.int64)
        self._spans = np.array([row[2:4] for row in rows]).reshape(-1, 2)
        steadiness = np.array([row[4] for row in rows], float)
        self._least = -1.0 if same_footage else min(cautious_threshold(steadiness), 0.9)

    def fits(self, db: Session, track: Made) -> dict[int, Agreement]:
        """Those with the track's boxes. In other footage they must also look like it."""
        first, last = track.trail.seconds[[0, -1]]
        near = self._numbers[
            (self._spans[:, 0] <= last + BRIEF) & (self._spans[:, 1] >= first - BRIEF)
        ]
        alike = near[db.vectors.table[near] @ pooled(track.vectors)[0] > self._least].tolist()
        trails = {number: db.trail(number) for number in alike if self.holds(db, number)}
        return {number: fit for number, fit in best_fits(track.trail, trails).items() if fit.same}

    def holds(self, db: Session, number: int) -> bool:
        """Whether the entry is still there, though others write to the gallery too."""
        stored = db.value("SELECT id FROM entries WHERE number = ?", number)
        return number in self.ids and stored == self.ids[number]

    def leave(self, number: int) -> None:
        """Let an entry stay as it is."""
        self.ids.pop(number, None)


def without_forgotten(
    db: Session, source: int, tracks: Sequence[Made], earlier: Earlier
) -> list[Made]:
    erased, until = sources.erasures_of(db, source)
    if not erased and until < 0:
        return list(tracks)
    trails, touched = {n: track.trail for n, track in enumerate(tracks)}, defaultdict(list)
    for trail in erased:
        for number in best_fits(trail, trails):
            touched[number].append(trail)
    kept = []
    for number, track in enumerate(tracks):
        own = list(earlier.fits(db, track).values())
        if track.trail.seconds[0] < until and not own:
            continue
        fits = [agreement(track.trail, trail) for trail in touched[number]]
        fits = [fit for fit in fits if not any(_is_closer(other, fit) for other in own)]
        if any(fit.same for fit in fits) and all(_is_explained(other, fits) for other in own):
            # They may have walked on into footage that is new.
            if track.trail.seconds[-1] > max(t.seconds[-1] for t in touched[number]) + BRIEF:
                db.run(
                    "INSERT INTO erasures VALUES (?, ?, ?, ?, NULL)", source, *to_blobs(track.trail)
                )
        elif not fits:
            kept.append(track)
        # A track that is someone else for a part of its way keeps that part.
        elif rest := track.without(np.any([fit.matched for fit in fits], axis=0)):
            kept.append(rest)
    return kept


def _is_closer(fit: Agreement, other: Agreement) -> bool:
    """Whether a fit is the better one for the same stretch of a track."""
    return fit.weight > other.weight and _is_explained(other, [fit])


def _is_explained(fit: Agreement, others: Sequence[Agreement]) -> bool:
    shared = fit.matched & np.any([other.matched for other in others], axis=0)
    return bool(shared.sum() > fit.matched.sum() / 2)


def add_tracks(db: Session, source: Source, tracks: Sequence[Made], renumber: bool) -> list[int]:
    query = "SELECT max(CAST(track AS INTEGER)) FROM entries WHERE source = ?"
    number, new = 0 if renumber else db.value(query, source.number) or 0, []
    content = db.value("SELECT min(content) FROM contents WHERE source = ?", source.number)
    for track in tracks:
        number += 1
        own = number if track.id is None else track.id
        start, end = track.trail.seconds[[0, -1]].tolist()
        spans = [] if track.id is None else track.trail.spans().tolist()
        vector, steadiness = pooled(track.vectors)
        cells = {"id": sources.new_id(db, content, own, start), "source": source.number}
        cells |= {"camera": source.camera, "name": source.label or None, "track": str(own)}
        cells |= {"start": start, "end": end, "steadiness": steadiness}
        cells |= {"spans": json.dumps(spans) if len(spans) > 1 else None}
        for name, seconds in (("time", start), ("until", end)):
            cells[name] = None if source.time is None else source.time + seconds
        new.append(NewEntry(cells, vector, track.crops, track.trail))
    numbers = db.add_entries(new)
    if source.label:
        identity.regroup(db, numbers)
    return numbers


def extend(db: Session, source: Source, track: Made, earlier: Earlier) -> bool:
    """Give a track's later boxes to the stored one that it repeats, if there is one."""
    fits = earlier.fits(db, track)
    if not fits:
        return False
    number = max(fits, key=lambda number: db.trail(number).seconds[-1])
    trail = db.trail(number).then(track.trail)
    end = float(trail.seconds[-1])
    db.run("REPLACE INTO trails VALUES (?, ?, ?, ?)", number, *to_blobs(trail))
    db.update("entries", number, end=end, until=None if source.time is None else source.time + end)
    return True


def hand_over(
    db: Session, earlier: Earlier, tracks: Sequence[Made], numbers: Sequence[int]
) -> list[int]:
    """Let new entries take the place of the earlier. Returns those that must stay."""
    pairs = [
        (fit.weight, old, new)
        for track, new in zip(tracks, numbers)
        for old, fit in earlier.fits(db, track).items()
    ]
    succeeded, renamed = dict[int, int](), set[int]()
    for _, old, new in sorted(pairs, reverse=True):
        if not _inherit(db, old, new):
            continue
        if old in succeeded:  # the pieces of one track stay one person
            if db.value("SELECT person FROM entries WHERE number = ?", old):
                db.run("REPLACE INTO links VALUES (?, ?, ?)", succeeded[old], new, identity.BRIDGE)
        else:
            succeeded[old] = new
            for table, column in (("people", "anchor"), ("earlier", "a"), ("earlier", "b")):
                db.run(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", new, old)
            if new not in renamed:
                renamed.add(new)
                db.update("entries", old, id=f"replaced {old}")
                db.update("entries", new, id=earlier.ids[old])
                earlier.ids[old] = f"replaced {old}"
    db.run("DELETE FROM earlier WHERE a = b")
    db.run("UPDATE earlier SET a = b, b = a WHERE a > b")
    remaining = [number for number in earlier.ids if earlier.holds(db, number)]
    homeless = sources.with_knowledge(db, sorted(set(remaining) - succeeded.keys()))
    gone = sorted(set(remaining) - set(homeless))
    handed = listed(succeeded)
    for table in ("judgements", "links"):
        db.run(f"DELETE FROM {table} WHERE a IN {LISTED} OR b IN {LISTED}", handed, handed)
    db.run(f"UPDATE entries SET name = NULL, person = NULL WHERE number IN {LISTED}", handed)
    identity.regroup(db, [*(new for _, _, new in pairs), *homeless])
    identity.remove_entries(db, gone)
    return homeless


def _inherit(db: Session, old: int, new: int) -> bool:
    """Copy a name, judgements and links, unless they contradict what the heir has."""
    query = "SELECT name, inherited, linked, person, label FROM entries e JOIN sources s"
    query += " ON s.number = source WHERE e.number = ?"
    (name, inherited, linked, person, label), (own_name, *_, own_label) = (
        db.rows(query, number)[0] for number in (old, new)
    )
    rejected = "SELECT 1 FROM judgements WHERE NOT same AND a = min(?1, ?2) AND b = max(?1, ?2)"
    if (name and own_name not in (None, name, own_label)) or db.value(rejected, old, new):
        return False
    if name and (own_label in (None, label) or own_name is None):
        db.update("entries", new, name=name, inherited=inherited)
    elif not name and label and own_name == label:  # the user took the label's name away
        db.update("entries", new, name=None)
    db.update("entries", new, linked=linked, person=person)
    for table, value in (("judgements", "same"), ("links", "score")):
        db.run(
            f"""INSERT OR IGNORE INTO {table} SELECT min(other, ?2), max(other, ?2), {value} FROM (
                    SELECT b AS other, {value} FROM {table} WHERE a = ?1
                    UNION ALL SELECT a, {value} FROM {table} WHERE b = ?1
                ) WHERE other != ?2""",
            *(old, new),
        )
    return True
