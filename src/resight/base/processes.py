"""Sharing work among the processes that torchrun starts. Alone, PyTorch is not imported."""

import atexit
import os
import time
import uuid
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cache
from typing import Any

from resight.base.errors import ResightError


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
    from torch.distributed.rendezvous import rendezvous

    if not dist.is_initialized():
        store, _, _ = next(rendezvous("env://"))
        # NCCL starts only when a tensor on a GPU is first exchanged, and `pick_device` has by
        # then given each process its own.
        dist.init_process_group(
            "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo",
            store=dist.PrefixStore(_fresh_prefix(store), store),  # type: ignore[attr-defined]
            rank=rank(),
            world_size=count(),
        )
        atexit.register(dist.destroy_process_group)
    # The others may wait for long while the lead builds an index.
    return dist.new_group(backend="gloo", timeout=timedelta(hours=12))


def _fresh_prefix(store: Any) -> str:
    """A name that only this attempt's processes share.

    torchrun's store outlives a restart and still holds the dead workers' addresses, and its nodes
    count restarts differently. So each process greets the lead with a new name, and is answered.
    """
    own = uuid.uuid4().hex
    if not is_lead():
        store.set(f"resight/greeting/{rank()}", own)
        prefix: str = store.get(f"resight/answer/{own}").decode()
        store.add(f"{prefix}/answered", 1)
        return prefix
    while store.add(f"{own}/answered", 0) < count() - 1:
        for other in range(1, count()):
            store.set(f"resight/answer/{store.get(f'resight/greeting/{other}').decode()}", own)
        time.sleep(0.05)
    return own


def gather[T](value: T) -> list[T]:
    """Every process's value, in rank order."""
    if count() == 1:
        return [value]
    import torch.distributed as dist

    values: list[Any] = [None] * count()
    dist.all_gather_object(values, value, group=join())
    return values


def on_lead[T](work: Callable[[], T]) -> T:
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


def share[T](items: Sequence[T]) -> Sequence[T]:
    """This process's part of the items. The parts, in rank order, are the whole."""
    return items[len(items) * rank() // count() : len(items) * (rank() + 1) // count()]
