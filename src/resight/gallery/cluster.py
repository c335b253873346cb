"""Reading recordings on a Ray cluster. The gallery is written only by the process that asks."""

import logging
import os
import re
import signal
import socket
import sys
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from functools import lru_cache
from typing import Any

from resight.base.errors import ResightError, first_line, require_extra
from resight.base.threads import keep_to
from resight.gallery.reading import Step, Task, read_tracks
from resight.inference.embedder import Embedder

RETRIES = 3
"""How often a recording is begun again after its worker or its node has died."""


class Cluster:
    def __init__(self, address: str, embedder: Embedder) -> None:
        require_extra("ray", "ray")
        import ray

        self._ray, self._cleanup = ray, ExitStack()
        if not ray.is_initialized():
            if threading.current_thread() is threading.main_thread():
                # There `ray.init` takes SIGTERM, and `ray.shutdown` does not give it back.
                handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
                self._cleanup.callback(signal.signal, signal.SIGTERM, handler)
            try:
                _knock(address, ray.util.get_node_ip_address)
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except Exception as error:  # gRPC's and Ray's errors share no class
                self.close()
                raise ResightError(f"Cannot reach Ray at {address}: {first_line(error)}") from None
            # Ray tells of a dead worker on standard output, which is for results.
            self._cleanup.enter_context(redirect_stdout(sys.stderr))
            self._cleanup.callback(ray.shutdown)
        self._model = ray.put(embedder.portable_model())
        self._read = ray.remote(num_cpus=1, max_retries=RETRIES)(_read_whole)
        self.cores = max(1, int(ray.cluster_resources().get("CPU", 1)))

    def read_tracks(
        self, task: Task, reached: Callable[[float], None]
    ) -> Generator[Step, None, None]:
        # In a tuple, so that a worker fetches the model once and not with every recording.
        pending = self._read.remote(task, (self._model,))
        try:
            while not self._ray.wait([pending], timeout=0.5)[0]:
                reached(0)
        except KeyboardInterrupt:
            self._ray.cancel(pending, force=True)
            raise
        result = self._ray.get(pending)
        if isinstance(result, Exception):
            raise result
        yield result

    def close(self) -> None:
        self._cleanup.close()


def _knock(address: str, own_address: Callable[[], str]) -> None:
    """Ray itself would try for many minutes. It takes localhost for this machine's address."""
    if found := re.fullmatch(r"([\w.-]+):(\d+)", address):
        host = own_address() if found[1] in ("localhost", "127.0.0.1") else found[1]
        try:
            socket.create_connection((host, int(found[2])), timeout=10).close()
        except OSError as error:
            raise OSError(
                f"{host}:{found[2]} does not answer ({error.strerror or error})."
            ) from None


def _read_whole(task: Task, model: tuple[Any]) -> Step | Exception:
    """The tracks go back all at once, so that a worker's death leaves nothing half done."""
    if not os.path.exists(task.path):
        return FileNotFoundError(0, "a node of the cluster does not have it at this path")
    try:
        with ThreadPoolExecutor(1) as pool:
            tracks, unchanged = [], []
            for step in read_tracks(task, _embedder(*model), pool, lambda share: None):
                tracks += step.tracks
                unchanged += step.unchanged
    except ResightError as error:
        return error
    return replace(step, tracks=tracks, unchanged=unchanged)


@lru_cache(maxsize=1)
def _embedder(model: Any) -> Embedder:
    import ray

    keep_to(1)
    return Embedder(ray.get(model), "cpu")
