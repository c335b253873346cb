"""Notes and progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

from resight.base.processes import is_lead

listener = ContextVar[Callable[[float], None] | None]("listener", default=None)
"""Is told what share of this thread's work is done, in place of a bar."""


def note(message: str) -> None:
    if is_lead():
        print(message, file=sys.stderr, flush=True)


def note_skipped(skipped: Mapping[str, str], most: int = 20) -> None:
    """Name the files that were left out, with the reason for each."""
    if skipped:
        lines = [f"  {path}: {why}" for path, why in islice(skipped.items(), most)]
        more = [f"  and {len(skipped) - most} more"] if len(skipped) > most else []
        note("\n".join([f"Skipped {len(skipped)} file(s):", *lines, *more]))


def speed_text(speed: float, unit: str = "pictures") -> str:
    return f"{speed:,.{0 if speed >= 10 else 1}f} {unit}/s"


@contextmanager
def progress(
    title: str, total: int | None, unit: str = "pictures", done: int = 0
) -> Iterator[Callable[[int], None]]:
    """A bar with the rate and the time left. Yields the function that advances it."""
    if tell := listener.get():

        def advance_listener(count: int) -> None:
            nonlocal done
            done += count
            tell(done / total if total else 0)

        yield advance_listener
        return
    if not (sys.stderr.isatty() and is_lead()):
        yield lambda count: None
        return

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
