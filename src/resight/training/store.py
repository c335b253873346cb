"""The training pictures as bytes: on the device, in memory, or read as they are needed."""

from collections.abc import Iterator, Sequence
from itertools import batched, count

import numpy as np
import torch
from torch import Tensor

from resight.base.progress import progress
from resight.base.threads import thread_map
from resight.base.types import Array
from resight.data.pictures import decode_files, resized
from resight.training.recipe import MEMORY

COPIED = 64
"""Pictures to a copy. Each copy waits for the device."""


class PictureStore:
    """Decodes every file once. Unreadable ones go into `skipped`, and the rest into `paths`."""

    def __init__(
        self,
        paths: Sequence[str | bytes],
        size: tuple[int, int],
        device: torch.device,
        memory: float = MEMORY,
    ) -> None:
        self.size, self.device = size, device
        self.skipped: dict[str, str] = {}
        needed = len(paths) * size[0] * size[1] * 3
        fits_device = device.type == "cuda" and needed < torch.cuda.mem_get_info(device)[0] / 3
        self.pixels: Tensor | None = None
        if fits_device or needed <= memory * 1e9:
            home = device if fits_device else "cpu"
            self.pixels = torch.empty((len(paths), *size, 3), dtype=torch.uint8, device=home)
        with progress("Decoding", len(paths)) as advance:
            decoded = decode_files(paths, None if self.pixels is None else size, self.skipped)
            for first, some in zip(count(step=COPIED), batched(decoded, COPIED)):
                if self.pixels is not None:
                    self.pixels[first : first + len(some)] = torch.from_numpy(np.stack(some))
                advance(len(some))
        self.paths = [path for path in paths if path not in self.skipped]

    def batches(self, numbers: Array) -> Iterator[Tensor]:
        """The pictures for each row of `numbers`, as uint8 [N, H, W, 3] on the device."""
        pixels = self.pixels
        if pixels is not None and pixels.device == self.device:
            return (pixels[row] for row in torch.as_tensor(numbers, device=self.device))
        # The threads touch only main memory. A copy to an Apple GPU that does not block can read
        # a batch that is already freed (github.com/pytorch/pytorch/issues/189690).
        pinned, fetched = self.device.type == "cuda", thread_map(self._fetch, numbers)
        return (batch.to(self.device, non_blocking=pinned) for batch in fetched)

    def _fetch(self, numbers: Array) -> Tensor:
        if self.pixels is None:
            batch = torch.from_numpy(np.stack([resized(self.paths[n], self.size) for n in numbers]))
        else:
            batch = self.pixels[torch.as_tensor(numbers)]
        return batch.pin_memory() if self.device.type == "cuda" else batch
