"""The SR block's composite layers as Triton kernels, for a compiled step on CUDA.

A network has 112 of them, each a few microseconds of work in about nine kernels. A whole batch of
pooled vectors fits in one tile, so here a layer is one kernel forwards and two backwards.
"""

from typing import Any, cast

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from resight.models.sr import SRBlock

MOST_ROWS = 128
NARROW, WIDE = tl.constexpr(16), tl.constexpr(128)
"""A tile's columns: of the outputs, and of the sum."""
EPSILON, MOMENTUM = tl.constexpr(1e-5), tl.constexpr(0.1)


@triton.jit
def _product(left, right, rows, columns, count, SUMMED, WIDTH, down, across):
    """Some columns of `left` [count, SUMMED] times `right` [SUMMED, WIDTH], which has strides."""
    total = tl.zeros((rows.shape[0], NARROW), tl.float32)
    for first in range(0, SUMMED, WIDE):
        k = first + tl.arange(0, WIDE)
        a = tl.load(left + rows * SUMMED + k[None, :], (rows < count) & (k[None, :] < SUMMED), 0.0)
        inside = (k[:, None] < SUMMED) & (columns < WIDTH)
        b = tl.load(right + k[:, None] * down + columns * across, inside, 0.0)
        total = tl.dot(a, b.to(a.dtype), total)
    return total


@triton.jit
def _standardised(values, is_row, count):
    mean = tl.sum(values, 0)[None, :] / count
    centred = tl.where(is_row, values - mean, 0.0)
    variance = tl.sum(centred * centred, 0)[None, :] / count
    return centred * tl.rsqrt(variance + EPSILON), mean, variance


@triton.jit
def _forward(
    x, weight, gain, shift, means, variances, raw, y, count,
    INPUTS: tl.constexpr, OUTPUTS: tl.constexpr, ROWS: tl.constexpr, RELU: tl.constexpr,
):  # fmt: skip
    rows = tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(0) * NARROW + tl.arange(0, NARROW)[None, :]
    is_row, is_column = rows < count, columns < OUTPUTS
    values = _product(x, weight, rows, columns, count, INPUTS, OUTPUTS, 1, INPUTS)
    if RELU:
        values = tl.maximum(values, 0.0)
    unit, mean, variance = _standardised(values, is_row, count)
    result = unit * tl.load(gain + columns, is_column) + tl.load(shift + columns, is_column)
    tl.store(raw + rows * OUTPUTS + columns, values, is_row & is_column)
    tl.store(y + rows * OUTPUTS + columns, result, is_row & is_column)
    _move_towards(means + columns, mean, is_column)
    _move_towards(variances + columns, variance * count / (count - 1), is_column)


@triton.jit
def _move_towards(running, value, mask):
    before = tl.load(running, mask)
    tl.debug_barrier()  # several warps hold these, and none may read what another has moved
    tl.store(running, before + MOMENTUM * (value - before), mask)


@triton.jit
def _backward_to_weights(
    x, gain, raw, dy, d_raw, d_weight, d_gain, d_shift, count,
    INPUTS: tl.constexpr, OUTPUTS: tl.constexpr, ROWS: tl.constexpr, RELU: tl.constexpr,
):  # fmt: skip
    rows = tl.arange(0, ROWS)[:, None]
    own = tl.program_id(0) * NARROW + tl.arange(0, NARROW)
    columns, k = own[None, :], tl.program_id(1) * WIDE + tl.arange(0, WIDE)[None, :]
    is_row, is_column = rows < count, columns < OUTPUTS
    values = tl.load(raw + rows * OUTPUTS + columns, is_row & is_column, 0.0)
    above = tl.load(dy + rows * OUTPUTS + columns, is_row & is_column, 0.0).to(tl.float32)
    unit, _, variance = _standardised(values, is_row, count)
    for_shift, for_gain = tl.sum(above, 0)[None, :], tl.sum(above * unit, 0)[None, :]
    scale = tl.load(gain + columns, is_column, 0.0) * tl.rsqrt(variance + EPSILON)
    below = tl.where(is_row, scale * (above - (for_shift + unit * for_gain) / count), 0.0)
    if RELU:
        below = tl.where(values > 0, below, 0.0)
    if tl.program_id(1) == 0:
        tl.store(d_raw + rows * OUTPUTS + columns, below, is_row & is_column)
        tl.store(d_gain + columns, for_gain, is_column)
        tl.store(d_shift + columns, for_shift, is_column)
    inputs = tl.load(x + rows * INPUTS + k, is_row & (k < INPUTS), 0.0)
    for_weight = tl.dot(tl.trans(below.to(inputs.dtype)), inputs)
    inside = (own[:, None] < OUTPUTS) & (k < INPUTS)
    tl.store(d_weight + own[:, None] * INPUTS + k, for_weight, inside)


@triton.jit
def _backward_to_inputs(
    d_raw, weight, dx, count, INPUTS: tl.constexpr, OUTPUTS: tl.constexpr, ROWS: tl.constexpr
):
    rows = tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(0) * NARROW + tl.arange(0, NARROW)[None, :]
    values = _product(d_raw, weight, rows, columns, count, OUTPUTS, INPUTS, INPUTS, 1)
    tl.store(dx + rows * INPUTS + columns, values, (rows < count) & (columns < INPUTS))


def _sizes(x: Tensor, weight: Tensor) -> tuple[int, int, int, int]:
    return len(x), weight.shape[1], len(weight), max(16, triton.next_power_of_2(len(x)))


def _tiles(size: int, tile: tl.constexpr) -> int:
    return -(-size // int(tile.value))


# It moves the running statistics too. Nothing else in a step reads those, and an operator that
# declares a mutation can have no gradient.
@torch.library.custom_op("resight::composite", mutates_args=())
def composite(
    x: Tensor,
    weight: Tensor,
    gain: Tensor,
    shift: Tensor,
    means: Tensor,
    variances: Tensor,
    relu: bool,
) -> tuple[Tensor, Tensor]:
    """Linear, ReLU and BatchNorm in training. Also gives what the BatchNorm was fed."""
    y, raw = _composite_outputs(x, weight)
    tensors = x.contiguous(), weight, gain, shift, means, variances, raw, y
    _forward[(_tiles(len(weight), NARROW),)](*tensors, *_sizes(x, weight), relu)
    return y, raw


@composite.register_fake
def _composite_outputs(x: Tensor, weight: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    shape = len(x), len(weight)
    return x.new_empty(shape), weight.new_empty(shape)


@torch.library.custom_op("resight::composite_gradients", mutates_args=())
def _gradients(
    x: Tensor, weight: Tensor, gain: Tensor, raw: Tensor, dy: Tensor, relu: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    dx, d_weight, d_gain, d_shift = _gradient_outputs(x, weight, gain)
    d_raw, sizes = x.new_empty(raw.shape), _sizes(x, weight)
    tensors = x.contiguous(), gain, raw, dy.contiguous(), d_raw, d_weight, d_gain, d_shift
    grid = _tiles(len(weight), NARROW), _tiles(x.shape[1], WIDE)
    _backward_to_weights[grid](*tensors, *sizes, relu)
    _backward_to_inputs[(_tiles(x.shape[1], NARROW),)](d_raw, weight, dx, *sizes)
    return dx, d_weight, d_gain, d_shift


@_gradients.register_fake
def _gradient_outputs(
    x: Tensor, weight: Tensor, gain: Tensor, *_: object
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    dx, d_weight = x.new_empty(x.shape), weight.new_empty(weight.shape)
    return dx, d_weight, torch.empty_like(gain), torch.empty_like(gain)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3], output[1])
    ctx.relu = inputs[-1]


def _backward(ctx: Any, dy: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients(*ctx.saved_tensors, dy, ctx.relu), None, None, None


composite.register_autograd(_backward, setup_context=_keep)


class _Fused(nn.Sequential):
    """The same layers under the same names. Outside the compiler they run as they did."""

    def forward(self, vectors: Tensor) -> Tensor:
        if not (torch.compiler.is_compiling() and self.training and len(vectors) <= MOST_ROWS):
            return cast(Tensor, super().forward(vectors))  # type: ignore[no-untyped-call]
        linear, norm = self[0], self[-1]
        if torch.is_autocast_enabled(vectors.device.type):
            vectors = vectors.to(torch.get_autocast_dtype(vectors.device.type))
        state = norm.weight, norm.bias, norm.running_mean, norm.running_var
        return cast(Tensor, composite(vectors, linear.weight, *state, len(self) == 3)[0])


def fuse_composites(network: nn.Module) -> None:
    """Those in the paper's order, unless their BatchNorm spans several processes."""
    orders = [nn.Linear, nn.ReLU, nn.BatchNorm1d], [nn.Linear, nn.BatchNorm1d]
    for block in (each for each in network.modules() if isinstance(each, SRBlock)):
        for layer in block.modules():
            if [type(each) for each in layer.children()] in orders:
                layer.__class__ = _Fused
