"""From pictures to unit vectors, by the fastest path that the machine has."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import Literal

import numpy as np
from PIL import Image

from resight.base import processes
from resight.base.errors import require
from resight.base.progress import note, progress
from resight.base.threads import batched, cores, thread_map
from resight.base.types import Array
from resight.data.pictures import Picture, UnreadablePicture, clip_box, open_picture, resized
from resight.data.samples import Sample, camera_name
from resight.inference.engines import Engine, onnx_engine, resolve_device, torch_engine
from resight.inference.tracing import graph_of
from resight.metrics.neighbours import unit
from resight.spec.modelfile import Model, ModelSource, read_model

Precision = Literal["auto", "float32"]
Runtime = Literal["auto", "torch"]
Camera = str | int | None


class Embedder:
    """A model, ready to embed. It may be shared between threads.

    On a CPU it runs on ONNX Runtime, in int8 if the model holds activation ranges. On a GPU it
    runs on PyTorch in half precision. `precision` and `runtime` override that.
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
        self.device = (
            "cpu" if self.model.spec.attention.block == "custom" else resolve_device(device)
        )
        self.runtime = "onnxruntime" if self.device == "cpu" and runtime == "auto" else "torch"
        self.precision = "float32"
        if precision == "auto" and self.device != "cpu":
            self.precision = "float16"
        elif precision == "auto" and self.runtime == "onnxruntime" and self.model.ranges:
            self.precision = "int8"
        self.unknown_cameras: set[str | None] = set()
        """Cameras that an adapted model was asked for and has no statistics of."""
        self._stored = not isinstance(model, Model)
        self._engines: dict[tuple[str | None, bool], Engine] = {}
        self._lock = threading.Lock()

    @property
    def dimensions(self) -> int:
        spec = self.model.spec
        if spec.head == "parts":
            return spec.parts.count * spec.parts.dimensions
        return len(self.model.weights["head.neck.weight"])

    def embed(
        self,
        pictures: Picture | Iterable[Picture],
        camera: Camera | Sequence[Camera] = None,
        flip: bool = False,
    ) -> Array:
        """float32 [N, D], unit length. `camera` is one for all, or one for each picture.

        `flip` averages each picture with its mirror image.
        """
        single = isinstance(pictures, np.ndarray) and pictures.ndim in (2, 3)
        if single or isinstance(pictures, str | os.PathLike | bytes | Image.Image):
            pictures = [pictures]  # type: ignore[list-item]
        return self._joined(self.stream(pictures, camera, flip))

    def embed_pooled(
        self, pictures: Picture | Iterable[Picture], camera: Camera | Sequence[Camera] = None
    ) -> Array:
        """One unit vector [D] for several pictures of one person."""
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
        pixels = np.stack([resized(picture, self.model.spec.input.size) for picture in pictures])
        return self._engine(self._known(camera), self.runtime == "onnxruntime")(pixels)

    def portable_model(self) -> Model:
        """The model with its graph inside, so that a CPU can run its file without PyTorch."""
        return replace(self.model, graph=graph_of(self.model), classifier=None)

    def stream(
        self,
        pictures: Iterable[Picture],
        camera: Camera | Sequence[Camera] = None,
        flip: bool = False,
        skipped: dict[str, str] | None = None,
    ) -> Iterator[Array]:
        """Embeddings a batch at a time, in order and in bounded memory.

        An unreadable file raises. With `skipped` it is recorded there, and gets no row.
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
        alone = many and self.runtime == "onnxruntime"

        def work(batch: list[tuple[Picture, Camera]]) -> tuple[Array, dict[str, str]]:
            pixels, cameras, bad = [], [], {}
            for picture, camera in batch:
                try:
                    pixels.append(resized(picture, self.model.spec.input.size))
                    cameras.append(self._known(camera))
                except UnreadablePicture as error:
                    if skipped is None:
                        raise
                    bad[error.name] = error.reason
            vectors = np.empty((len(pixels), self.dimensions), np.float32)
            for camera in set(cameras):
                rows = [row for row, own in enumerate(cameras) if own == camera]
                run, batch_pixels = self._engine(camera, alone), np.stack([pixels[r] for r in rows])
                found = run(batch_pixels)
                vectors[rows] = (
                    unit(found + run(batch_pixels[:, :, ::-1].copy())) if flip else found
                )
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
        """A row for each (left, top, right, bottom) box. OpenCV's frames are "bgr".

        Boxes are cut at the frame's edge. One that covers none of the frame gets a row of zeros.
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
        return bool(self.model.cameras) and camera_name(camera) not in self.model.cameras

    def _joined(self, batches: Iterable[Array]) -> Array:
        return np.concatenate([np.empty((0, self.dimensions), np.float32), *batches])

    def _known(self, camera: Camera) -> str | None:
        """The camera's name if the model has statistics for it, otherwise None for site-wide."""
        name, known = camera_name(camera), self.model.cameras
        if not self.is_site_wide(name):
            return name if known else None
        with self._lock:
            if name not in self.unknown_cameras:
                self.unknown_cameras.add(name)
                cause = f"Camera {name} is unknown" if name else "No camera is given"
                note(f"{cause}: using site-wide statistics. The model knows {', '.join(known)}.")
        return None

    def _engine(self, camera: str | None, one_thread: bool) -> Engine:
        with self._lock:
            if (key := (camera, one_thread)) not in self._engines:
                model, precision = self.model, self.precision
                if self.runtime == "torch":
                    engine = torch_engine(model, camera, self.device, precision == "float16")
                else:
                    int8 = precision == "int8"
                    engine = onnx_engine(
                        model, camera, int8, int(one_thread), int8 and self._stored
                    )
                self._engines[key] = engine
            return self._engines[key]


def load(
    model: "ModelSource | Embedder" = None,
    device: str | None = None,
    precision: Precision = "auto",
    runtime: Runtime = "auto",
) -> Embedder:
    """An embedder for a model file, a run folder, "hf://owner/name" or the built-in model."""
    return model if isinstance(model, Embedder) else Embedder(model, device, precision, runtime)
