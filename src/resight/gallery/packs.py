"""A gallery's crops: picture files laid end to end in packs, where each can be erased in place."""

import json
from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path

from resight.base import files
from resight.gallery.catalogue import LISTED, Catalogue, listed

PACK_BYTES = 4_000_000

Address = tuple[int, int, str]
"""An entry's pack, its place there, and the sizes of its crops."""


def _path(db: Catalogue, pack: int) -> Path:
    return db.folder / "crops" / f"{pack}.pack"


def write_crops(db: Catalogue, groups: Sequence[Sequence[bytes]]) -> list[Address]:
    last = db.rows("SELECT number, size FROM packs ORDER BY number DESC LIMIT 1")
    (pack, size), addresses = last[0] if last else (1, 0), []
    for crops in groups:
        if size > PACK_BYTES:
            pack, size = pack + 1, 0
        sizes = list(map(len, crops))
        addresses.append((pack, size, json.dumps(sizes)))
        size += sum(sizes)
    for pack, members in groupby(zip(addresses, groups), key=lambda each: each[0][0]):
        own = list(members)
        with files.patching(_path(db, pack)) as stream:
            stream.seek(own[0][0][1])
            stream.writelines(crop for _, crops in own for crop in crops)
            db.run("INSERT OR IGNORE INTO packs (number) VALUES (?)", pack)
            db.update("packs", pack, size=stream.truncate())
    return addresses


def replace_crops(db: Catalogue, number: int, crops: Sequence[bytes]) -> None:
    """The old ones are wiped with the next erasure of anything."""
    old = "SELECT pack FROM entries WHERE number = ?"
    db.run(f"UPDATE packs SET has_litter = 1 WHERE number = ({old})", number)
    ((pack, place, sizes),) = write_crops(db, [crops])
    db.update("entries", number, pack=pack, place=place, sizes=sizes)


def read_crops(db: Catalogue, numbers: Sequence[int]) -> dict[int, list[bytes]]:
    query = f"SELECT pack, number, place, sizes FROM entries WHERE number IN {LISTED} ORDER BY 1"
    found = {}
    for pack, rows in groupby(db.rows(query, listed(numbers)), key=lambda row: row[0]):
        with _path(db, pack).open("rb") as stream:
            for _, number, place, sizes in rows:
                stream.seek(place)
                found[number] = [stream.read(size) for size in json.loads(sizes)]
    return found


def wipe_crops(db: Catalogue) -> None:
    """Leave nothing in any pack but the crops of entries."""
    known = {row[0]: row[1:] for row in db.rows("SELECT number, size, has_litter FROM packs")}
    for path in (db.folder / "crops").glob("*.pack"):
        pack = int(path.stem)
        size, has_litter = known.get(pack, (0, True))
        if not has_litter and path.stat().st_size == size:
            continue
        query = "SELECT place, sizes FROM entries WHERE pack = ? ORDER BY place"
        used = [(place, place + sum(json.loads(sizes))) for place, sizes in db.rows(query, pack)]
        if not used:
            path.unlink()
            continue
        with files.patching(path) as stream:
            for (_, first), (last, _) in pairwise([(0, 0), *used]):
                stream.seek(first)
                if last > first and stream.read(last - first).strip(b"\0"):
                    stream.seek(first)
                    stream.write(bytes(last - first))
            db.update("packs", pack, size=stream.truncate(max(e for _, e in used)), has_litter=0)
    db.run("DELETE FROM packs WHERE has_litter")
