"""A gallery's vectors: a flat file of rows, each of which can be erased in place.

A large gallery also keeps 512 bits of each, the signs of its projections onto fixed axes. Counting
differing bits picks a search's candidates, which are then scored exactly.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from resight.base import files
from resight.base.threads import cores
from resight.base.types import Array

EXACT_UP_TO = 30_000
"""Search is exact over this many entries or fewer."""
RESCORED = 700
BLOCK, WORDS = 65_536, 8
"""Codes lie in blocks [WORDS, BLOCK] of uint64, so that NumPy works along long rows."""


class Vectors:
    """The first `rows` rows of one model's files. It may be shared between threads."""

    def __init__(self, folder: Path, model: str, dimensions: int, rows: int, coded: bool) -> None:
        self.dimensions, self.rows, self.coded = dimensions, rows, coded
        self.path, self._codes_path, self._axes_path = (
            folder / f"vectors-{model}.{kind}" for kind in ("f32", "codes", "axes")
        )

    @cached_property
    def table(self) -> Array:
        if not self.rows:
            return np.empty((0, self.dimensions), np.float32)
        return np.asarray(np.memmap(self.path, "<f4", "r", shape=(self.rows, self.dimensions)))

    @cached_property
    def _codes(self) -> Array:
        shape = -(-self.rows // BLOCK), WORDS, BLOCK
        return np.asarray(np.memmap(self._codes_path, "<u8", "r", shape=shape))

    @cached_property
    def _axes(self) -> Array:
        """The last row is where the vectors' mean falls on each axis."""
        return np.fromfile(self._axes_path, "<f4").reshape(self.dimensions + 1, 64 * WORDS)

    def _encode(self, vectors: Array) -> Array:
        """An erased vector, which is all zeros, has a code of zeros."""
        bits = (vectors @ self._axes[:-1] > self._axes[-1]) & vectors.any(axis=-1, keepdims=True)
        return np.packbits(bits, axis=-1).view("<u8")

    def nearest(self, query: Array, top: int, among: Array) -> tuple[Array, Array]:
        """The best of the rows that a mask allows, and their scores."""
        allowed = np.count_nonzero(among)
        if self.coded and allowed > EXACT_UP_TO:
            rows = self._candidates(query, max(RESCORED, 10 * top), among)
        else:
            rows = np.flatnonzero(among)
        scores = (
            (self.table @ query)[rows] if 4 * len(rows) > self.rows else self.table[rows] @ query
        )
        best = np.argpartition(-scores, top)[:top] if len(rows) > top else np.arange(len(rows))
        best = best[np.lexsort((rows[best], -scores[best]))]
        return rows[best], scores[best]

    def _candidates(self, query: Array, count: int, among: Array) -> Array:
        code, distances = self._encode(query), np.empty((len(self._codes), BLOCK), np.uint16)
        shares = zip(np.array_split(self._codes, cores()), np.array_split(distances, cores()))
        list(_scanners(os.getpid()).map(lambda share: _count_differing(code, *share), shares))
        found = distances.ravel()[: self.rows]
        # A sample gives the distance within which about twice as many as are needed lie.
        sample = found[::17][among[::17]]
        rank = count // 8
        limit = np.partition(sample, rank)[rank] if rank < len(sample) else 64 * WORDS
        rows = np.flatnonzero((found <= limit) & among)
        rows = rows if len(rows) >= count else np.flatnonzero(among)
        return np.sort(rows[np.argpartition(found[rows], min(count, len(rows) - 1))[:count]])

    # Writing needs the gallery's lock.

    def write(self, rows: Array, vectors: Array) -> None:
        """`rows` rise. They are on the disk when this returns."""
        vectors = np.ascontiguousarray(vectors, "<f4")
        with files.patching(self.path) as stream:
            for run in _runs(rows):
                stream.seek(int(rows[run.start]) * 4 * self.dimensions)
                stream.write(vectors[run].data)
        if self.coded:
            self._write_codes(rows, self._encode(vectors))

    def _write_codes(self, rows: Array, codes: Array) -> None:
        with files.patching(self._codes_path) as stream:
            size = 8 * WORDS * BLOCK * (int(rows[-1]) // BLOCK + 1)
            stream.truncate(max(size, stream.seek(0, os.SEEK_END)))
            for run in _runs(rows):
                block, place = divmod(int(rows[run.start]), BLOCK)
                for word in range(WORDS):
                    stream.seek(8 * ((block * WORDS + word) * BLOCK + place))
                    stream.write(codes[run, word].tobytes())

    def add_codes(self) -> None:
        rng, size = np.random.default_rng(0), self.dimensions
        rotations = [
            np.linalg.qr(rng.standard_normal((size, min(size, 64 * WORDS)))).Q
            for _ in range(-(-64 * WORDS // size))
        ]
        axes = np.hstack(rotations)[:, : 64 * WORDS]
        mean = self.table[:: max(1, self.rows // EXACT_UP_TO)].mean(axis=0)
        files.write(self._axes_path, np.vstack([axes, mean @ axes]).astype("<f4").tobytes())
        self._codes_path.unlink(missing_ok=True)
        for first in range(0, self.rows, BLOCK):
            vectors = self.table[first : first + BLOCK]
            self._write_codes(first + np.arange(len(vectors)), self._encode(vectors))

    def wipe(self, free: Array) -> None:
        """Leave nothing in the free rows, nor in any that a killed writer added."""
        stored = -(-self.path.stat().st_size // (4 * self.dimensions)) if self.path.exists() else 0
        for part in np.array_split(free, len(free) // BLOCK + 1):
            left = self.table[part].any(axis=1)
            if self.coded:
                left |= self._codes[part // BLOCK, :, part % BLOCK].any(axis=1)
            if left.any():
                self.write(part[left], np.zeros((left.sum(), self.dimensions), np.float32))
        if stored > self.rows:
            if self.coded:
                extra = np.arange(self.rows, stored)
                self._write_codes(extra, np.zeros((len(extra), WORDS), "<u8"))
            os.truncate(self.path, 4 * self.dimensions * self.rows)
        if not self.coded:
            self._codes_path.unlink(missing_ok=True)


@cache
def _scanners(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(cores())


def _count_differing(code: Array, blocks: Array, distances: Array) -> None:
    differing, bits = np.empty(BLOCK, np.uint64), np.empty((WORDS, BLOCK), np.uint8)
    for block, distance in zip(blocks, distances):
        for word, own, counted in zip(block, code, bits):
            np.bitwise_count(np.bitwise_xor(word, own, out=differing), out=counted)
        # Half of a code's bits fit a byte, unless every one of them differs.
        bits[:4] += bits[4:]
        bits[:2] += bits[2:4]
        np.add(bits[0], bits[1], out=distance, dtype=np.uint16)


def _runs(rows: Array) -> Iterator[slice]:
    """Stretches of consecutive rows, none of which crosses the edge of a block."""
    edges = np.flatnonzero((np.diff(rows) != 1) | (rows[1:] % BLOCK == 0)) + 1
    return map(slice, [0, *edges], [*edges, len(rows)])
