"""Process-wide settings that speed training up, held only while it runs."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
"""The names of two of glibc's malloc settings."""


def tuned(device: torch.device) -> AbstractContextManager[None]:
    return timed_kernels() if device.type == "cuda" else _kept_memory()


@contextmanager
def timed_kernels() -> Iterator[None]:
    """Let cuDNN time its kernels for each shape."""
    before = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


@contextmanager
def _kept_memory() -> Iterator[None]:
    """Keep freed memory for the next step.

    glibc hands every large tensor back to the system, which then clears its pages again.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:  # they cannot be read, so these are the values that glibc itself comes to
        libc.mallopt(M_MMAP_MAX, 65_536)
        libc.mallopt(M_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)
