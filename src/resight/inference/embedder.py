"""From pictures to unit vectors, by the fastest path that the machine has."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, chain, islice, repeat
from typing import Literal

import numpy as np
from PIL import Image

from resight.base import processes
from resight.base.errors import require
from resight.base.progress import note, progress
from resight.base.threads import cores, thread_map
from resight.base.types import Array, StrPath
from resight.data.pictures import Picture, UnreadablePicture, clip_box, open_picture
from resight.data.samples import Sample, camera_name
from resight.inference.engines import resolve_device
from resight.inference.running import Prepared, Runner, networks
from resight.inference.tracing import portable
from resight.metrics.neighbours import unit
from resight.spec.finding import ModelSource, read_model
from resight.spec.model import Model, Trained

Precision = Literal["auto", "float32"]
Runtime = Literal["auto", "torch"]
Camera = str | int | None


class Embedder:
    """A model, ready to embed. It may be shared between threads.

    On a CPU, resight's networks run on ONNX Runtime, in int8 if they hold activation ranges. On a
    GPU they run on PyTorch in half precision. `precision` and `runtime` override that. Someone
    else's graph always runs on the CPU.
    """

    def __init__(
        self,
        model: ModelSource = None,
        device: str | None = None,
        precision: Precision = "auto",
        runtime: Runtime = "auto",
    ) -> None:
        require(
            precision in ("auto", "float32"), f"precision is auto or float32, not {precision!r}."
        )
        self.model: Model = read_model(model)
        own = [each for each in networks(self.model) if isinstance(each, Trained)]
        movable = own and all(each.spec.attention.block != "custom" for each in own)
        self.wanted_device = resolve_device(device) if movable or device else None
        """The device that was asked for, which a detector can use even where this model cannot."""
        self.device = self.wanted_device if movable and self.wanted_device else "cpu"
        stored = not isinstance(model, Model)
        runner = Runner(self.model, self.device, precision == "float32", runtime == "torch", stored)
        self.runtime = "+".join(dict.fromkeys(map(runner.runtime, runner.networks)))
        self.precision = "+".join(dict.fromkeys(map(runner.precision, runner.networks)))
        self.unknown_cameras: set[str | None] = set()
        """Cameras that an adapted model was asked for and has no statistics of."""
        self._runner, self._cameras, self._lock = runner, self.model.cameras, threading.Lock()

    @property
    def dimensions(self) -> int:
        return self.model.dimensions

    def embed(
        self,
        pictures: Picture | Iterable[Picture],
        camera: Camera | Sequence[Camera] = None,
        flip: bool = False,
    ) -> Array:
        """Vectors of unit length, as float32 [N, D].

        Args:
            pictures: One or several. Each is a path, a file's bytes, a PIL image or a uint8 RGB
                array.
            camera: One for all, or one for each picture.
            flip: Average each picture with its mirror image.

        Example:
            >>> load().embed(["person.jpg", "person.jpg"]).shape
            (2, 512)
        """
        single = isinstance(pictures, np.ndarray) and pictures.ndim in (2, 3)
        if single or isinstance(pictures, str | os.PathLike | bytes | Image.Image):
            pictures = [pictures]  # type: ignore[list-item]
        return self._joined(self.stream(pictures, camera, flip))

    def embed_pooled(
        self, pictures: Picture | Iterable[Picture], camera: Camera | Sequence[Camera] = None
    ) -> Array:
        """One unit vector [D] for several pictures of one person.

        Args:
            pictures: One or several. Each is a path, a file's bytes, a PIL image or a uint8 RGB
                array.
            camera: The camera that took them, for an adapted model.

        Example:
            >>> load().embed_pooled(["person.jpg", "person.jpg"]).shape
            (512,)
        """
        vectors = self.embed(pictures, camera)
        require(len(vectors), "Give at least one picture.")
        pooled: Array = unit(vectors.sum(axis=0, keepdims=True))[0]
        return pooled

    def embed_groups(self, groups: Sequence[Sequence[Picture]], cameras: Sequence[Camera]) -> Array:
        """`embed_pooled` for many people at once, each with one camera."""
        sizes = np.array([len(group) for group in groups], int)
        each = [camera for camera, group in zip(cameras, groups) for _ in group]
        vectors = self.embed(chain.from_iterable(groups), each)
        return unit(np.add.reduceat(vectors, np.cumsum(sizes) - sizes))

    def embed_on_one_core(self, pictures: Sequence[Picture], camera: Camera = None) -> Array:
        """`embed` for a caller that keeps the other cores busy itself."""
        prepared = [self._runner.prepare(picture) for picture in pictures]
        return self._runner.run(prepared, self._known(camera), one_thread=True)

    def prepared(self, picture: Picture) -> Prepared:
        """The picture in a form that takes little memory, and gives the same vector."""
        return self._runner.prepare(picture)

    def portable_model(self) -> Model:
        """The model with its graphs inside, so that a CPU can run its file without PyTorch.

        One that cannot embed a picture is refused.
        """
        blank = self._runner.prepare(np.zeros((1, 1, 3), np.uint8))
        found = self._runner.run([blank], None, one_thread=True).shape[1]
        require(
            found == self.dimensions,
            f"{self.model.origin} gives {found} dimensions, and says {self.dimensions}.",
        )
        return portable(self.model)

    def stream(
        self,
        pictures: Iterable[Picture],
        camera: Camera | Sequence[Camera] = None,
        flip: bool = False,
        skipped: dict[str, str] | None = None,
    ) -> Iterator[Array]:
        """Embeddings a batch at a time, in order and in bounded memory.

        Args:
            pictures: One or several. Each is a path, a file's bytes, a PIL image or a uint8 RGB
                array.
            camera: One for all, or one for each picture.
            flip: Average each picture with its mirror image.
            skipped: Unreadable files are noted here, and get no row. Without it they raise.

        Example:
            >>> sum(len(batch) for batch in load().stream(["person.jpg"] * 10))
            10
        """
        if camera is None or isinstance(camera, str | int | np.integer):
            pairs = zip(pictures, repeat(camera))
        else:
            pictures = list(pictures)
            require(len(pictures) == len(camera), "Give one camera, or one for each picture.")
            pairs = zip(pictures, camera)
        return self.stream_pairs(pairs, flip, skipped)

    def stream_pairs(
        self,
        pairs: Iterable[tuple[Picture, Camera]],
        flip: bool = False,
        skipped: dict[str, str] | None = None,
    ) -> Iterator[Array]:
        """`stream` for (picture, camera) pairs."""
        pairs = iter(pairs)
        size = 4 if self.device == "cpu" else 128
        first = list(islice(pairs, 4 * size * cores()))
        # For many pictures, a core each for decoding and the network beats sharing each layer.
        many = len(first) == 4 * size * cores()
        alone = many and "torch" not in self.runtime

        def work(batch: Sequence[tuple[Picture, Camera]]) -> tuple[Array, dict[str, str]]:
            pixels, cameras, bad = [], [], {}
            for picture, camera in batch:
                try:
                    pixels.append(self._runner.prepare(picture))
                    cameras.append(self._known(camera))
                except UnreadablePicture as error:
                    if skipped is None:
                        raise
                    bad[error.name] = error.reason
            vectors = np.empty((len(pixels), self.dimensions), np.float32)
            for camera in set(cameras):
                rows = [row for row, own in enumerate(cameras) if own == camera]
                found = self._runner.run([pixels[row] for row in rows], camera, alone)
                if flip:
                    mirrored = [pixels[row].mirrored() for row in rows]
                    found = unit(found + self._runner.run(mirrored, camera, alone))
                vectors[rows] = found
            return vectors, bad

        batches = batched(chain(first, pairs), size)
        threads = cores() if alone else min(cores(), 8)
        for vectors, bad in thread_map(work, batches, threads) if many else map(work, batches):
            if skipped is not None:
                skipped.update(bad)
            yield vectors

    def embed_samples(
        self,
        samples: Sequence[Sample],
        skipped: dict[str, str],
        flip: bool = False,
        advance: Callable[[int], None] | None = None,
    ) -> Array:
        """A row for each readable sample. Under torchrun the processes share the work."""
        if advance is None:
            with progress("Embedding", len(samples)) as advance:
                return self.embed_samples(samples, skipped, flip, advance)
        mine, bad, rows = processes.share(samples), dict[str, str](), []
        for vectors in self.stream_pairs(((s.path, s.camera) for s in mine), flip, bad):
            rows.append(vectors)
            advance(len(vectors) * processes.count())
        shares = processes.gather((self._joined(rows), bad))
        for _, bad in shares:
            skipped.update(bad)
        return self._joined(vectors for vectors, _ in shares)

    def embed_boxes(
        self,
        frame: Picture,
        boxes: Iterable[Iterable[float]],
        channels: Literal["rgb", "bgr"],
        camera: Camera = None,
    ) -> Array:
        """A row for each box, which is cut at the frame's edge. One outside the frame gets zeros.

        Args:
            frame: A picture.
            boxes: Left, top, right and bottom, in pixels.
            channels: "rgb", or "bgr" for an array from OpenCV.
            camera: The camera that took them, for an adapted model.

        Example:
            >>> load().embed_boxes("person.jpg", [(0, 0, 80, 200)], channels="rgb").shape
            (1, 512)
        """
        require(channels in ("rgb", "bgr"), f"channels is 'rgb' or 'bgr', not {channels!r}.")
        pixels = frame if isinstance(frame, np.ndarray) else np.asarray(open_picture(frame))
        require(pixels.ndim == 3, f"A frame is [height, width, 3], not {pixels.shape}.")
        if channels == "bgr":
            require(pixels is frame, "Only an array can be 'bgr'. Files and PIL images are 'rgb'.")
            pixels = pixels[:, :, 2::-1]
        clipped = [clip_box(box, pixels.shape[1], pixels.shape[0]) for box in boxes]
        crops = [
            pixels[top:bottom, left:right] for left, top, right, bottom in filter(None, clipped)
        ]
        vectors = np.zeros((len(clipped), self.dimensions), np.float32)
        vectors[[row for row, box in enumerate(clipped) if box]] = self.embed(crops, camera)
        return vectors

    def is_site_wide(self, camera: Camera) -> bool:
        """Whether the model is adapted to cameras, and not to this one."""
        return bool(self._cameras) and camera_name(camera) not in self._cameras

    def _joined(self, batches: Iterable[Array]) -> Array:
        return np.concatenate([np.empty((0, self.dimensions), np.float32), *batches])

    def _known(self, camera: Camera) -> str | None:
        """The camera's name if the model has statistics for it, otherwise None for site-wide."""
        name, known = camera_name(camera), self._cameras
        if not self.is_site_wide(name):
            return name if known else None
        with self._lock:
            if name not in self.unknown_cameras:
                self.unknown_cameras.add(name)
                cause = f"Camera {name} is unknown" if name else "No camera is given"
                note(f"{cause}: using site-wide statistics. The model knows {', '.join(known)}.")
        return None


def load(
    model: "ModelSource | Embedder" = None,
    device: str | None = None,
    precision: Precision = "auto",
    runtime: Runtime = "auto",
) -> Embedder:
    """An embedder for a model, or by default for the built-in one.

    Args:
        model: A name from `resight.named_models()`, a file, a run folder, "hf://owner/name", or
            several of these with "+" between them.
        device: cpu, cuda, cuda:N or mps. The default is the best here.
        precision: "auto" is the fastest that the model and the device have.
        runtime: "torch" runs resight's networks on PyTorch on a CPU too.

    Example:
        >>> load("general").embed("person.jpg").shape
        (1, 512)
    """
    return model if isinstance(model, Embedder) else Embedder(model, device, precision, runtime)


def agrees_with_copy(model: Model, copy: StrPath) -> bool:
    """Whether a file with the model's fingerprint holds that model.

    Only a fingerprint from format 1 leaves room for another graph, so no other file is read.
    Graphs that were traced apart differ, and may do the same.
    """
    if not isinstance(model, Trained) or model.known_by_graph:
        return True
    if model.is_same(other := read_model(copy)):
        return True
    noise = np.random.default_rng(0).integers(256, size=(64, 32, 3), dtype=np.uint8)
    first, second = (Embedder(each, "cpu", "float32").embed(noise)[0] for each in (model, other))
    return bool(first @ second > 0.9999)
