"""Embedding files into a file, and comparing two pictures."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from resight.base import files, processes
from resight.base.errors import require
from resight.base.progress import note_skipped, progress
from resight.base.types import StrPath
from resight.data.own import Folders, list_files
from resight.data.pictures import Picture
from resight.inference.embedder import Camera, Embedder, load
from resight.metrics.thresholds import Calibration, Verdict
from resight.spec.finding import ModelSource


@dataclass(frozen=True)
class Comparison:
    score: float
    verdict: Verdict | None
    """None until the model is calibrated."""


def compare(
    a: Picture,
    b: Picture,
    model: ModelSource | Embedder = None,
    *,
    camera: Camera | Sequence[Camera] = None,
    calibration: Calibration | None = None,
) -> Comparison:
    """The cosine similarity of two pictures.

    Args:
        a: A picture.
        b: Another.
        model: A name, a file, a run folder or an embedder. The default is the built-in model.
        camera: One for both, or one for each.
        calibration: What the verdict rests on. The default is the model's.

    Example:
        >>> round(compare("person.jpg", "person.jpg").score, 3)
        1.0
    """
    embedder = load(model)
    first, second = embedder.embed([a, b], camera)
    if calibration is None and embedder.model.calibration:
        calibration = Calibration.from_json(embedder.model.calibration)
    score = float(np.clip(first @ second, -1, 1))
    return Comparison(score, calibration.verdict(score) if calibration else None)


def embed_files(
    paths: StrPath | Iterable[StrPath],
    out: StrPath,
    model: ModelSource | Embedder = None,
    *,
    folders: Folders | None = None,
    camera: str | None = None,
    flip: bool = False,
) -> dict[str, Any]:
    """Write an .npz file with the arrays `paths` and `embeddings`. Vectors wait on the disk.

    Args:
        paths: Pictures or folders.
        out: The file to write.
        model: A name, a file, a run folder or an embedder. The default is the built-in model.
        folders: What subfolders stand for, "person" or "camera".
        camera: The camera that took them, for an adapted model.
        flip: Average each picture with its mirror image.

    Example:
        >>> embed_files("people/query", "vectors.npz")["embedded"]
        6
    """
    require(Path(out).suffix.lower() == ".npz", f"The file's name must end in .npz: {out}.")
    embedder, samples = load(model), list(list_files(paths, folders, camera))
    require(samples, "There are no pictures to embed under those paths.")
    skipped: dict[str, str] = {}
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=Path(out).parent) as rows:
        with progress("Embedding", len(samples)) as advance:
            for chunk in batched(samples, 8192):
                vectors = embedder.embed_samples(chunk, skipped, flip, advance)
                if processes.is_lead():
                    rows.write(vectors.data)
        note_skipped(skipped)
        names = [sample.path for sample in samples if sample.path not in skipped]
        require(names, "None of the pictures could be read.")
        processes.on_lead(lambda: _write_npz(out, names, rows, embedder.dimensions))
    return {
        "path": str(out),
        "embedded": len(names),
        "dimensions": embedder.dimensions,
        "skipped": skipped,
        "site_wide_cameras": sorted(map(str, embedder.unknown_cameras)),
    }


def _write_npz(out: StrPath, names: list[str], rows: IO[bytes], dimensions: int) -> None:
    with files.replacing(out) as stream, zipfile.ZipFile(stream, "w") as archive:
        with archive.open("paths.npy", "w", force_zip64=True) as member:
            npy.write_array(member, np.array(names))
        with archive.open("embeddings.npy", "w", force_zip64=True) as member:
            header = {"descr": "<f4", "fortran_order": False, "shape": (len(names), dimensions)}
            npy.write_array_header_1_0(member, header)
            rows.seek(0)
            shutil.copyfileobj(rows, member)
