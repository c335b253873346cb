"""Making a batch that is spread over several processes behave as one batch."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        pieces = [rows.new_empty(rows.shape) for _ in range(dist.get_world_size())]
        dist.all_gather(pieces, rows.contiguous())
        return torch.cat(pieces)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        # Summed here and averaged by DistributedDataParallel, which gives one process's gradient.
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total.chunk(dist.get_world_size())[dist.get_rank()]


def gather(rows: Tensor) -> Tensor:
    """All processes' rows in rank order, with gradients."""
    if not dist.is_initialized():
        return rows
    gathered: Tensor = _Gather.apply(rows)
    return gathered


class GlobalBatchNorm(TorchFunctionMode):
    """Inside it, BatchNorm trains on the global batch. PyTorch's SyncBatchNorm needs a GPU."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is F.batch_norm and kwargs["training"]:
            return _global_batch_norm(*args, **kwargs)
        return func(*args, **(kwargs or {}))


def _global_batch_norm(
    inputs: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor,
    bias: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    values = inputs.movedim(1, -1).to(weight.dtype)
    own = torch.var_mean(values.flatten(0, -2), dim=0, correction=0)
    variances, means = gather(torch.stack(own)[None]).unbind(dim=1)
    mean = means.mean(dim=0)
    variance = (variances + (means - mean).square()).mean(dim=0)
    size = values.numel() // len(mean) * len(means)
    running_mean.lerp_(mean.detach(), momentum)
    running_var.lerp_(variance.detach() * size / (size - 1), momentum)
    normalised = (values - mean) * (weight * (variance + eps).rsqrt()) + bias
    return normalised.movedim(-1, 1).to(inputs.dtype)
