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
        """Unit vectors, or means of them, in. Unit vectors out."""
        moved = vectors - self.centres_of(cameras)
        return _unit(moved if self.whitening is None else moved @ self.whitening)

    def shrinkage(self, plain: Array, cameras: Sequence[str | None]) -> Array:
        """The squared length of each plain vector once its centre is taken away."""
        found: Array = np.square(plain - self.centres_of(cameras)).sum(axis=1).clip(min=1e-6)
        return found

    def undo(
        self, vectors: Array, cameras: Sequence[str | None], lengths: Array | float = 1
    ) -> Array:
        """The vectors that `apply` was given: where the ray from each centre meets the sphere.

        `lengths` are theirs, if they were means of unit vectors.
        """
        if self.whitening is not None:
            vectors = _unit(vectors @ np.linalg.inv(self.whitening))
        centres = self.centres_of(cameras)
        along = np.vecdot(vectors, centres)
        reach = np.sqrt(np.maximum(along**2 + lengths**2 - np.vecdot(centres, centres), 0)) - along
        return _unit(centres + reach[:, None] * vectors)


def _unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return scaled.astype(np.float32, copy=False)
