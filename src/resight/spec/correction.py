"""What adaptation does to a model's vectors: take away a centre, then whiten."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from resight.base.types import Array


@dataclass(frozen=True, eq=False)
class Correction:
    cameras: tuple[str, ...]
    centres: Array
    """A row for each camera, and a last one for any other."""
    whitening: Array | None = None

    def arrays(self) -> dict[str, Array]:
        whitening = {} if self.whitening is None else {"whitening": self.whitening}
        return {"centres": self.centres} | whitening

    def centres_of(self, cameras: Sequence[str | None]) -> Array:
        rows: dict[str | None, int] = {name: row for row, name in enumerate(self.cameras)}
        return self.centres[[rows.get(camera, -1) for camera in cameras]]

    def apply(self, vectors: Array, cameras: Sequence[str | None]) -> Array:
        """Unit vectors in, and out."""
        moved = vectors - self.centres_of(cameras)
        return _unit(moved if self.whitening is None else moved @ self.whitening)

    def undo(self, vectors: Array, cameras: Sequence[str | None]) -> Array:
        """The vectors that `apply` was given: where the ray from each centre meets the sphere."""
        if self.whitening is not None:
            vectors = _unit(vectors @ np.linalg.inv(self.whitening))
        centres = self.centres_of(cameras)
        along = np.vecdot(vectors, centres)
        reach = np.sqrt(np.maximum(along**2 + 1 - np.vecdot(centres, centres), 0)) - along
        return _unit(centres + reach[:, None] * vectors)


def _unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return scaled.astype(np.float32, copy=False)
