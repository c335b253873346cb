"""Choosing a device, and the arithmetic that is fastest on it."""

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import nn

from resight.base.errors import ResightError, require

_MPS_TURN = threading.RLock()


def pick_device(name: str | None) -> torch.device:
    """The named device, or the best one present. Under torchrun, each process gets its own GPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    try:
        device = torch.device(name or next(kind for kind, here in present.items() if here))
    except RuntimeError:
        raise ResightError(f"{name!r} is not a device. Use cpu, cuda, cuda:N or mps.") from None
    require(present.get(device.type), f"There is no {device.type} device here. Use --device cpu.")
    if device.type == "cuda":
        index = int(os.environ.get("LOCAL_RANK", 0)) if device.index is None else device.index
        require(index < torch.cuda.device_count(), f"There is no GPU number {index} here.")
        torch.cuda.set_device(index)
        return torch.device("cuda", index)
    return device


def place(module: nn.Module, device: torch.device) -> None:
    """Move it to the device, channels last, except on Apple's GPUs, where that is not safe."""
    layout = torch.contiguous_format if device.type == "mps" else torch.channels_last
    module.to(device, memory_format=layout)  # type: ignore[call-overload]


def turn_on(device: torch.device) -> AbstractContextManager[Any]:
    """A thread's turn on the device. Two at once on an Apple GPU crash the process
    (github.com/pytorch/pytorch/issues/197805)."""
    return _MPS_TURN if device.type == "mps" else nullcontext()


def training_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has instructions for it."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    # A CUDA graph cannot capture autocast's cache of converted weights.
    half = dtype != torch.float32
    return torch.autocast(device.type, dtype if half else None, half, cache_enabled=False)
