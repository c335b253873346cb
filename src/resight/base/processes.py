"""Sharing work among the processes that torchrun starts. Alone, PyTorch is not imported."""

import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

from resight.base.errors import ResightError

T = TypeVar("T")


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def is_lead() -> bool:
    """Whether this is the process that writes and prints."""
    return rank() == 0


@cache
def join() -> Any:
    """Join the job. Returns a CPU group, for exchanging Python values."""
    import torch
    import torch.distributed as dist

    if not dist.is_initialized():
        # torchrun's store outlives a restart, and still holds the dead workers' addresses.
        store, _, _ = next(dist.rendezvous("env://"))
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        dist.init_process_group(
            "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo",
            store=dist.PrefixStore(f"resight/{attempt}", store),
            rank=rank(),
            world_size=count(),
        )
        atexit.register(dist.destroy_process_group)
    # The others may wait for long while the lead builds an index.
    return dist.new_group(backend="gloo", timeout=timedelta(hours=12))


def gather(value: T) -> list[T]:
    """Every process's value, in rank order."""
    if count() == 1:
        return [value]
    import torch.distributed as dist

    values: list[Any] = [None] * count()
    dist.all_gather_object(values, value, group=join())
    return values


def on_lead(work: Callable[[], T]) -> T:
    """Do the work once, and give every process its result or its refusal."""
    result: Any = None
    if is_lead():
        try:
            result = work()
        except ResightError as error:
            result = error
    result = gather(result)[0]
    if isinstance(result, ResightError):
        raise result
    return result  # type: ignore[no-any-return]


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's part of the items. The parts, in rank order, are the whole."""
    return items[len(items) * rank() // count() : len(items) * (rank() + 1) // count()]
