"""What a gallery holds, in figures."""

from datetime import UTC, datetime
from typing import Any

from resight.gallery.catalogue import Catalogue
from resight.gallery.entries import LIVE


def summarise(db: Catalogue) -> dict[str, Any]:
    entries, tracks, first, last, untimed, unlinked = db.rows(
        """SELECT count(*), count(track), min(time), max(until), count(*) - count(time),
                  count(*) FILTER (WHERE track NOT NULL AND person IS NULL) FROM entries"""
    )[0]
    calibration, retention = db.setting("calibration"), db.setting("retention")
    videos = db.rows(
        """SELECT path, camera, time, seconds, finished, json_extract(recipe, '$.way'),
                  json_extract(recipe, '$.file'), json_extract(recipe, '$.digest'),
                  (SELECT count(*) FROM entries WHERE source = sources.number)
           FROM sources WHERE is_video AND path NOT NULL AND NOT outdated
           AND path NOT LIKE ? ORDER BY path""",
        f"{LIVE}%",
    )
    # A named detector's digest is its name, wherever its file lay.
    detectors = {
        own if "-" in own else file for *_, way, file, own, _ in videos if way == "detector"
    }
    return {
        "entries": entries,
        "pictures": entries - tracks,
        "tracks": tracks,
        "unlinked_tracks": unlinked,
        "people": db.value("SELECT count(DISTINCT person) FROM entries"),
        "named_people": db.value("SELECT count(*) FROM people WHERE name NOT NULL"),
        "judgements": db.value("SELECT count(*) FROM judgements"),
        "cameras": dict(
            db.rows("SELECT camera, count(*) FROM entries WHERE camera NOT NULL GROUP BY 1")
        ),
        "first": _text(first),
        "last": _text(last),
        "entries_without_a_time": untimed,
        "sources": dict(
            db.rows("SELECT root, count(*) FROM sources WHERE root NOT NULL GROUP BY 1")
        ),
        "videos": [
            {"path": path, "camera": camera, "start": _text(time), "seconds": seconds}
            | {"finished": bool(finished), "entries": count}
            | ({way: file} if way else {})
            for path, camera, time, seconds, finished, way, file, _, count in videos
        ],
        "detectors": sorted(detectors),
        "model": db.setting("model"),
        "dimensions": db.setting("dimensions"),
        "calibration": calibration and {key: calibration[key] for key in ("rate", "threshold")},
        "retention_days": retention and retention / 86_400,
    }


def _text(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")
