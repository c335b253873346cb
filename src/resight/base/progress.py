"""Notes and progress. They go to the logger `resight`, which by itself writes to standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from itertools import islice

from resight.base.processes import is_lead

LINE_EVERY = 10.0
"""Seconds before the first line of progress in a log. Later ones come ever more seldom."""

Advance = Callable[[int], None]

listener = ContextVar[Callable[[float], None] | None]("listener", default=None)
"""Is told what share of this thread's work is done, in place of a bar."""


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        """A program that logs to its console itself must not get each note twice."""
        above = logging.root.handlers if logger.propagate else []
        consoles = (
            each
            for each in (*logger.handlers, *above)
            if getattr(each, "stream", None) in (sys.stderr, sys.stdout)
        )
        if not any(each.level <= record.levelno for each in consoles):
            print(self.format(record), file=sys.stderr, flush=True)


logger = logging.getLogger("resight")
logger.setLevel(logger.level or logging.INFO)
logger.addHandler(_StandardError())


def without_controls(text: str) -> str:
    """Names of files and people can neither control a terminal nor fail to be written as UTF-8."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def note(message: str, level: int = logging.INFO) -> None:
    if is_lead():
        logger.log(level, without_controls(message))


def note_skipped(skipped: Mapping[str, str], most: int = 20) -> None:
    """Name the files that were left out, with the reason for each."""
    if skipped:
        lines = [f"  {path}: {why}" for path, why in islice(skipped.items(), most)]
        more = [f"  and {len(skipped) - most} more"] if len(skipped) > most else []
        note("\n".join([f"Skipped {len(skipped)} file(s):", *lines, *more]), logging.WARNING)


def speed_text(speed: float, unit: str = "pictures") -> str:
    return f"{speed:,.{0 if speed >= 10 else 1}f} {unit}/s"


@contextmanager
def progress(
    title: str, total: int | None, unit: str = "pictures", done: int = 0
) -> Iterator[Advance]:
    """A bar at a terminal, and elsewhere a line now and then. Yields the function to advance it."""
    if (
        sys.stderr.isatty()
        and is_lead()
        and logger.isEnabledFor(logging.INFO)
        and not listener.get()
    ):
        with _bar(title, total, unit, done) as advance:
            yield advance
    else:
        yield _Lines(title, total, unit, done).advance


class _Lines:
    def __init__(self, title: str, total: int | None, unit: str, done: int) -> None:
        self._title, self._total, self._unit = title, total, unit
        self._done = self._done_before = done
        self._began, self._due, self._tell = time.monotonic(), LINE_EVERY, listener.get()

    def advance(self, count: int) -> None:
        self._done += count
        if self._tell:
            self._tell(self._done / self._total if self._total else 0)
        elif (seconds := time.monotonic() - self._began) >= self._due and count:
            self._due = seconds + min(max(LINE_EVERY, seconds / 4), 300)
            note(self._line((self._done - self._done_before) / seconds))

    def _line(self, speed: float) -> str:
        if not self._total or speed <= 0:
            return f"{self._title}: {self._done:,} {self._unit}"
        left = timedelta(seconds=round(max(self._total - self._done, 0) / speed))
        share = self._done / self._total
        return f"{self._title}: {share:.0%}, {speed_text(speed, self._unit)}, {left} left"


@contextmanager
def _bar(title: str, total: int | None, unit: str, done: int) -> Iterator[Advance]:
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.fields[rate]}"),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
        transient=True,
    ) as bar:
        task = bar.add_task(title, total=total, completed=done, rate="")

        def advance(count: int) -> None:
            bar.update(task, advance=count, rate=speed_text(bar.tasks[0].speed or 0, unit))

        yield advance
