"""The same gradients, in the forms that a device's kernels are fast and right for."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight
from torch.overrides import TorchFunctionMode

WIDEST = 3


def kernels_for(device: torch.device) -> Callable[[], AbstractContextManager[Any]]:
    """What a forward pass on this device runs inside."""
    if device.type == "cpu":
        return CpuKernels
    return MpsKernels if device.type == "mps" else nullcontext


class MpsKernels(TorchFunctionMode):
    """Inside it, BatchNorm sees channels first.

    On channels-last maps, its gradients on Apple's GPUs have been wrong, or have crashed
    (github.com/pytorch/pytorch/issues/175189).
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is F.batch_norm:
            args = args[0].contiguous(), *args[1:]
        return func(*args, **(kwargs or {}))


class CpuKernels(TorchFunctionMode):
    """Inside it, depthwise convolutions and global means take faster forms.

    oneDNN has no kernel for the weights of a depthwise convolution over three columns wide, nor
    for the input of a strided one in bfloat16. And the gradient of a mean over the picture comes
    back channels first, which slows every layer that it then passes through.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.conv2d and len(args) == 7 and _is_slow(*args):  # as nn.Conv2d calls it
            maps, weight, _, stride = args[:4]
            dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None
            return _Depthwise.apply(maps.to(dtype=dtype), weight.to(dtype=dtype), stride[0])
        if _is_global_mean(func, args[1:], kwargs) and args[0].ndim == 4:
            return args[0].permute(0, 2, 3, 1).mean(dim=(1, 2))[:, :, None, None]
        return func(*args, **kwargs)


def _is_global_mean(func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether it is either call that squeeze-excitation blocks pool with."""
    if func is F.adaptive_avg_pool2d:
        return args in ((1,), ((1, 1),))
    return func is Tensor.mean and args == ((2, 3),) and kwargs == {"keepdim": True}


def _is_slow(
    maps: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> bool:
    """Whether it is a square, centred, depthwise convolution of either slow kind."""
    size = weight.shape[3]
    if weight.shape != (groups, 1, size, size) or maps.ndim != 4 or bias is not None:
        return False
    if maps.shape[3] <= size // 2:  # a strip of the kernel may then see only padding
        return False
    centred = size % 2 == 1 and padding == (size // 2, size // 2) and dilation == (1, 1)
    return centred and (stride == (2, 2) or (stride == (1, 1) and size > WIDEST))


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(maps, weight)
        ctx.stride = stride
        return F.conv2d(maps, weight, None, stride, weight.shape[3] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        maps, weight = ctx.saved_tensors
        for_maps, for_weight, _ = ctx.needs_input_grad
        return (
            _maps_gradient(maps, weight, gradient, ctx.stride) if for_maps else None,
            _weight_gradient(maps, weight, gradient, ctx.stride) if for_weight else None,
            None,
        )


def _maps_gradient(maps: Tensor, weight: Tensor, gradient: Tensor, stride: int) -> Tensor:
    """The mirrored kernel over the gradient, which has zeros where the stride skipped."""
    spread = gradient
    if stride > 1:
        spread = torch.zeros_like(maps)
        spread[:, :, ::stride, ::stride] = gradient
    return F.conv2d(spread, weight.flip(2, 3), padding=weight.shape[3] // 2, groups=len(weight))


def _weight_gradient(maps: Tensor, weight: Tensor, gradient: Tensor, stride: int) -> Tensor:
    """A strip of the kernel's columns at a time, each against the columns that it saw."""
    channels, _, _, size = weight.shape
    half, strips = size // 2, []
    for first in range(0, size, WIDEST):
        width, left = min(WIDEST, size - first), half - first
        needed = (gradient.shape[3] - 1) * stride + width
        seen = _columns(maps, left, needed)
        shape = channels, 1, size, width
        strips.append(conv2d_weight(seen, shape, gradient, stride, (half, 0), groups=channels))
    return torch.cat(strips, dim=3)


def _columns(maps: Tensor, left: int, count: int) -> Tensor:
    """`count` columns of the maps moved right by `left`. F.pad would first clear them all."""
    moved = torch.empty(
        (*maps.shape[:3], count), dtype=maps.dtype, memory_format=torch.channels_last
    )
    first, end = max(left, 0), min(count, left + maps.shape[3])
    moved[..., :first], moved[..., end:] = 0, 0
    moved[..., first:end] = maps[..., first - left : end - left]
    return moved
