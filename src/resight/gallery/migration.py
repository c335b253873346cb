"""Opening a gallery of format 1: one LanceDB table, and a manifest with all the rest.

The new store is built beside the old, and replacing `gallery.json` is the step that switches.
"""

import atexit
import json
import math
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from resight.base.errors import ResightError, first_line
from resight.base.progress import note
from resight.data.samples import digest
from resight.gallery import identity
from resight.gallery.manifest import FORMAT, is_gallery, read_manifest, write_manifest
from resight.gallery.sources import Found
from resight.gallery.store import DATA, NewEntry, Session, Store, StoreError, start_afresh
from resight.video.settings import CameraSettings
from resight.video.tracks import Trail


def up_to_date(folder: Path) -> Path:
    """The folder in today's format, or a temporary copy that is if the folder is read-only."""
    if not is_gallery(folder):
        return folder
    is_writable = os.access(folder, os.W_OK)
    has_litter = any(folder.glob("entries-*.lance"))  # from a kill just after the switch
    if read_manifest(folder)["format"] == FORMAT and not (has_litter and is_writable):
        return folder
    if not is_writable:
        note(f"{folder} is read-only and in an earlier format, so a temporary copy is searched.")
        copy = Path(tempfile.mkdtemp(prefix="resight-"))
        atexit.register(shutil.rmtree, copy, ignore_errors=True)
        for model in folder.glob("model-*.safetensors"):
            (copy / model.name).symlink_to(model.absolute())
        _convert(folder, copy)
        return copy
    store = Store(folder)
    with store.locked():
        if read_manifest(folder)["format"] < FORMAT:
            note(f"Moving {folder} to format {FORMAT}, which earlier releases cannot open.")
            _convert(folder, folder)
    with store.writing():  # which clears the old table away
        return folder


def _convert(folder: Path, target: Path) -> None:
    os.environ.setdefault("LANCEDB_LOG", "error")
    import lancedb

    manifest = read_manifest(folder)
    try:
        table = lancedb.connect(folder.resolve()).open_table(manifest["table"])
    except (RuntimeError, ValueError, KeyError) as error:
        raise StoreError(f"Cannot open the entries of {folder}: {first_line(error)}.") from None
    dimensions = table.schema.field("vector").type.list_size
    with closing(start_afresh(target / DATA, manifest["model"], dimensions)) as db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA cache_size = -200000")
        db.execute("BEGIN")
        # The shorter digests are of requests to forget, from which a name could be guessed.
        forgotten = [(each,) for each in manifest.get("forgotten", ()) if len(each) == 32]
        db.run_each("INSERT INTO blocked VALUES (?)", forgotten)
        labels = _copy_entries(db, table.search().limit(None).to_batches(8192), manifest)
        _copy_people(db, labels, manifest.get("judgements", ()))
        _seal_videos(db)
        db.set(calibration=manifest.get("calibration"), unswept="entries")
        db.execute("COMMIT")
    write_manifest(target)


def _copy_entries(
    db: Session, batches: Iterator[Any], manifest: dict[str, Any]
) -> dict[str, list[int]]:
    """Returns the entries that have each of link's labels."""
    videos: dict[tuple[str, str], int] = {}
    labels = defaultdict(list)
    for batch in batches:
        vectors = batch["vector"].flatten().to_numpy().reshape(len(batch), -1)
        rows, new = batch.drop_columns(["vector"]).to_pylist(), []
        for row, vector in zip(rows, vectors):
            time = row["time"] and row["time"].timestamp()
            key, trail = (row["path"], row["digest"]), None
            source = videos.get(key) or _add_source(db, row, time, manifest)
            cells = {name: row[name] for name in ("id", "camera", "start", "end")}
            cells |= {"source": source, "name": row["person"], "linked": bool(row["linked"])}
            cells |= {"time": time, "until": time, "track": None, "spans": None}
            if row["track"] is not None:
                videos[key] = source
                seconds = np.array(row["seconds"])
                frames = np.array(row["frames"] or range(1, len(seconds) + 1))
                trail = Trail(
                    frames, seconds, np.reshape(row["boxes"] or [0] * 4 * len(seconds), (-1, 4))
                )
                spans = trail.spans().tolist()
                cells |= {
                    "track": str(row["track"]),
                    "until": time and time + row["end"] - row["start"],
                }
                cells |= {"spans": json.dumps(spans) if len(spans) > 1 else None}
                db.run(
                    "UPDATE sources SET seconds = max(seconds, ?) WHERE number = ?",
                    row["end"],
                    source,
                )
            new.append(NewEntry(cells, vector, row["crops"] or (), trail))
        for row, number in zip(rows, db.add_entries(new)):
            if row["linked"]:
                labels[row["linked"]].append(number)
    return labels


def _add_source(
    db: Session, row: dict[str, Any], time: float | None, manifest: dict[str, Any]
) -> int:
    path, is_video = row["path"], row["track"] is not None
    cells = {"is_video": is_video, "path": path, "root": row["source"], "camera": row["camera"]}
    if is_video:
        cells |= {"time": time and time - row["start"], "typed_time": time is not None}
        cells["finished"] = manifest.get("videos", {}).get(digest([path, None])) == row["stamp"]
    elif row["person"] and row["person"] in Path(path).parts:
        cells["label"] = row["person"]  # any other name may be a correction, which must stand
    number = db.insert("sources", **cells)
    db.insert("contents", content=row["digest"] or digest([path]), source=number)
    db.run("INSERT OR IGNORE INTO replaced SELECT source FROM files WHERE path = ?", path)
    stamp = None if is_video else row["stamp"]
    db.run("REPLACE INTO files VALUES (?, ?, ?, ?, NULL)", path, number, row["source"], stamp)
    return number


def _seal_videos(db: Session) -> None:
    """Which of a video's tracks was forgotten is not known, so none is added to its footage."""
    query = """SELECT number, path, content FROM sources JOIN contents ON source = number
               JOIN blocked USING (content) WHERE is_video"""
    for source, path, content in db.rows(query):
        db.insert("erasures", source=source, until=math.inf)
        with suppress(ImportError, OSError, ResightError):  # its length, if that can be known
            from resight.gallery import clips

            clip = clips.describe(Found(path, path, None, None), CameraSettings()).with_content()
            if clip.content == content:
                clips.remember_footage(db, source, clip)


def _copy_people(db: Session, labels: dict[str, list[int]], judgements: list[Any]) -> None:
    """Each label becomes an id for good, unless it is somebody's name."""
    for a, b, same in judgements:
        pair = db.column("SELECT number FROM entries WHERE id IN (?, ?) ORDER BY number", a, b)
        if len(pair) == 2:
            db.run("REPLACE INTO judgements VALUES (?, ?, ?)", *pair, same)
    for label, members in labels.items():
        db.run_each("INSERT INTO links VALUES (?, ?, 1)", pairwise(members))
        if not db.value("SELECT 1 FROM entries WHERE name = ?", label):
            db.insert("people", number=int(label.rpartition("-")[2]), id=label, anchor=members[0])
    tied = """SELECT number FROM entries WHERE linked OR name NOT NULL
              UNION SELECT a FROM judgements WHERE same"""
    identity.regroup(db, db.numbers(tied))
