"""Long work that the page asks for. It is done in turn, and tells how far it has come."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from typing import Literal

from resight.base import progress
from resight.base.errors import first_line

SHOWN = 20


@dataclass
class Job:
    id: int
    title: str
    stage: Literal["waiting", "indexing", "linking", "done", "failed"]
    share: float
    """Of the indexing, from 0 to 1."""
    message: str
    """What came of it."""


class Jobs:
    def __init__(self) -> None:
        self.latest: list[Job] = []
        self._worker, self._numbers, self._is_closing = ThreadPoolExecutor(1), count(1), False

    @property
    def are_running(self) -> bool:
        return any(job.stage not in ("done", "failed") for job in self.latest)

    def start(self, title: str, work: Callable[[Job], str]) -> Job:
        """`work` sets the job's stages, and returns its message."""
        job = Job(next(self._numbers), title, "waiting", 0.0, "")
        self.latest = [job, *self.latest[: SHOWN - 1]]
        self._worker.submit(self._run, job, work)
        return job

    def close(self) -> None:
        """Indexing stops as it would on Ctrl-C."""
        self._is_closing = True
        self._worker.shutdown(cancel_futures=True)

    def _run(self, job: Job, work: Callable[[Job], str]) -> None:
        def reached(share: float) -> None:
            if self._is_closing:
                raise KeyboardInterrupt
            job.share = share

        progress.listener.set(reached)
        try:
            job.message, job.share, job.stage = work(job), 1.0, "done"
        except Exception as error:
            job.message, job.stage = first_line(error), "failed"
