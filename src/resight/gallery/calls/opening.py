"""Opening a gallery, and what it says of itself."""

import os
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

from resight.base.errors import option, require
from resight.base.types import StrPath
from resight.gallery import browsing, forgetting, migration
from resight.gallery.browsing import State
from resight.gallery.manifest import FORMAT
from resight.gallery.searching import Searcher
from resight.gallery.store import Session, Store
from resight.gallery.summary import summarise
from resight.inference.embedder import Embedder, agrees_with_copy, load
from resight.metrics.thresholds import Calibration
from resight.spec.finding import ModelSource
from resight.video.site import Area

Duration = timedelta | str | float
"""A timedelta, a number of days, or text such as 90min, 12h or 30d."""


class Opened:
    def __init__(
        self, folder: StrPath, model: ModelSource | Embedder = None, device: str | None = None
    ) -> None:
        self.folder, self.device = Path(folder), device
        place = migration.up_to_date(self.folder)
        self.store = Store(place, forgetting.upkeep, read_only=place != self.folder)
        self._embedder = None if model is None else load(model, device)
        self._searcher = Searcher()
        if self._embedder and self.store.exists:
            own = self.store.setting("model")
            require(
                self._embedder.model.fingerprint == own
                and agrees_with_copy(self._embedder.model, self.store.model_path(own)),
                f"The gallery {folder} was made with another model, and their vectors cannot be "
                f"compared. Leave out {option('model')}, or move it: resight index --gallery "
                f"{folder} --model MODEL --move",
            )

    def __len__(self) -> int:
        if not self.store.exists:
            return 0
        with self.store.reading() as db:
            return int(db.setting("rows") - db.value("SELECT count(*) FROM free_rows"))

    @property
    def embedder(self) -> Embedder:
        return self._embedder_for(self.store.setting("model") if self.store.exists else None)

    def _embedder_for(self, model: str | None) -> Embedder:
        if self._embedder is None or model not in (None, self._embedder.model.fingerprint):
            self._embedder = load(model and self.store.model_path(model), self.device)
        return self._embedder

    @property
    def calibration(self) -> Calibration | None:
        with self.store.reading() as db:
            return self._calibration(db)

    def _calibration(self, db: Session) -> Calibration | None:
        values = (
            db.setting("calibration") or self._embedder_for(db.setting("model")).model.calibration
        )
        return Calibration.from_json(values) if values else None

    def set_calibration(self, calibration: Calibration, fingerprint: str) -> None:
        with self.store.writing(fingerprint) as db:
            db.set(calibration=asdict(calibration))

    def set_zones(self, zones: dict[str, dict[str, Area]]) -> None:
        """Keep these cameras' zones, for reports."""
        with self.store.writing() as db:
            db.set(zones=(db.setting("zones") or {}) | zones)

    def set_link_rules(self, exclusive: bool, within: float | None = None) -> None:
        """Let `link_pending` keep to these from now on. The guesses so far stay."""
        rules = ({"exclusive": True} if exclusive else {}) | ({"within": within} if within else {})
        with self.store.writing() as db:
            db.set(linked=(db.setting("linked") or {}) | rules)

    @property
    def detector(self) -> str | None:
        """The one that the latest video was indexed with, if any, unless its file is gone."""
        query = """SELECT json_extract(recipe, '$.file') FROM sources WHERE head NOT NULL
                   AND json_extract(recipe, '$.way') = 'detector' ORDER BY number DESC"""
        with self.store.reading() as db:
            name: str | None = db.value(query)
        is_gone = name and os.path.isabs(name) and not os.path.exists(name)
        return None if is_gone else name

    def info(self) -> dict[str, Any]:
        """What it holds: counts, cameras, time span, sources, model and calibration.

        Example:
            >>> site.info()["cameras"]
            {'entrance': 16, 'hall': 10, 'yard': 9}
        """
        with self.store.reading() as db:
            found = summarise(db)
        size = sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())
        backbone = self.embedder.model.description
        return {"format": FORMAT, "bytes": size, **found, "backbone": backbone}

    def state(self) -> State:
        """What tells a view of the gallery whether it is out of date."""
        with self.store.reading() as db:
            return browsing.read_state(db)

    def create(self) -> None:
        """Make the gallery's folder, unless there is one."""
        if not self.store.exists:
            self.store.create(self.embedder.portable_model(), self.embedder.dimensions)


def several(values: Any) -> list[Any]:
    """A list, from one name or path, from several, or from None."""
    if values is None:
        return []
    return [values] if isinstance(values, str | os.PathLike) else list(values)
