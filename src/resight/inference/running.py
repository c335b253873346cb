"""Running any kind of model on a batch of pictures."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from resight.base.errors import ResightError, first_line, require
from resight.base.types import Array
from resight.data.pictures import Picture, open_picture, resized
from resight.inference.engines import Engine, onnx_engine, torch_engine
from resight.inference.foreign import foreign_engine
from resight.metrics.neighbours import unit
from resight.spec.model import Foreign, Joined, Model, Trained


@dataclass(frozen=True)
class Prepared:
    """A picture's pixels, at the size of each of a model's networks."""

    sizes: list[Array]

    def mirrored(self) -> "Prepared":
        return Prepared([pixels[:, ::-1] for pixels in self.sizes])


def networks(model: Model) -> list[Trained | Foreign]:
    if isinstance(model, Joined):
        return [network for member in model.members for network in networks(member)]
    assert isinstance(model, Trained | Foreign)
    return [model]


class Runner:
    """It opens each network when that is first needed, and may be shared between threads."""

    def __init__(self, model: Model, device: str, exact: bool, torch: bool, reuse: bool) -> None:
        self.model, self.device, self.exact, self.reuse = model, device, exact, reuse
        self.torch = torch or device != "cpu"
        self.networks = networks(model)
        self._engines: dict[tuple[Model, str | None, bool], Engine] = {}
        self._lock = threading.Lock()

    def runtime(self, network: Trained | Foreign) -> str:
        if isinstance(network, Foreign):
            return "openvino" if network.runtime == "openvino" else "onnxruntime"
        return "torch" if self.torch else "onnxruntime"

    def precision(self, network: Trained | Foreign) -> str:
        if self.exact:
            return "float32"
        if isinstance(network, Foreign):
            return "native"
        if self.device != "cpu":
            return "float16"
        return "int8" if network.ranges and not self.torch else "float32"

    def prepare(self, picture: Picture | Prepared) -> Prepared:
        if isinstance(picture, Prepared):
            return picture
        image = open_picture(picture) if len(self.networks) > 1 else picture
        sizes = [
            resized(image, each.spec.input.size)
            if isinstance(each, Trained)
            else resized(image, each.contract.size, each.contract.resize)
            for each in self.networks
        ]
        return Prepared(sizes)

    def run(self, pictures: Sequence[Prepared], camera: str | None, one_thread: bool) -> Array:
        by_network = zip(*(picture.sizes for picture in pictures))
        batches = {network: np.stack(own) for network, own in zip(self.networks, by_network)}
        return self._vectors(self.model, batches, camera, one_thread)

    def _vectors(
        self,
        model: Model,
        pixels: dict[Trained | Foreign, Array],
        camera: str | None,
        one_thread: bool,
    ) -> Array:
        if isinstance(model, Joined):
            parts = (self._vectors(each, pixels, camera, one_thread) for each in model.members)
            vectors = unit(np.hstack([length * part for length, part in zip(model.lengths, parts)]))
        else:
            (network,) = networks(model)
            with blamed_on(model):
                vectors = self._engine(network, camera, one_thread)(pixels[network])
                require(np.isfinite(vectors).all(), "it gives NaN")
        if model.correction:
            return model.correction.apply(vectors, [camera] * len(vectors))
        return vectors

    def _engine(self, network: Trained | Foreign, camera: str | None, one_thread: bool) -> Engine:
        own = isinstance(network, Trained) and camera in network.camera_weights
        key = network, camera if own else None, one_thread and self.runtime(network) != "torch"
        with self._lock:
            if key not in self._engines:
                self._engines[key] = self._open(*key)
            return self._engines[key]

    def _open(self, network: Trained | Foreign, camera: str | None, one_thread: bool) -> Engine:
        if isinstance(network, Foreign):
            return foreign_engine(network, one_thread, self.exact)
        precision = self.precision(network)
        if self.torch:
            return torch_engine(network, camera, self.device, precision == "float16")
        int8 = precision == "int8"
        return onnx_engine(network, camera, int8, int(one_thread), int8 and self.reuse)


@contextmanager
def blamed_on(model: Model | str) -> Iterator[None]:
    """Name the file in whatever a damaged graph makes a runtime raise."""
    try:
        yield
    except Exception as error:  # the runtimes' errors share no class of their own
        name = model if isinstance(model, str) else model.origin
        lines = str(error).strip().splitlines() or [first_line(error)]
        raise ResightError(f"{name} cannot be run: {lines[-1].rstrip('.')}.") from error
