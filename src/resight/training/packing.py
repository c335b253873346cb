"""Storing a network's matrices as int8, in a quarter of the space."""

from collections.abc import Callable, Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from resight.inference.int8 import LARGEST_WEIGHT
from resight.models.network import Network
from resight.models.transformer import is_transformer
from resight.spec.model import SCALE, Weights

Rounded = dict[nn.Module, tuple[Tensor, Tensor]]
"""Each layer's integers, and the step of each of their rows."""
Watcher = Callable[[nn.Module, tuple[Tensor]], None]


def is_packed(weights: Weights) -> bool:
    return any(name.endswith(SCALE) for name in weights)


@torch.no_grad()
def packed(network: Network, batches: Iterable[Tensor]) -> Weights:
    """The network's weights, rounded to suit these pictures. `Trained.weights_for` restores them.

    They lie on the grid of `inference.int8`, so running in int8 does not round them again.
    """
    pack = _packed_transformer if is_transformer(network.backbone) else _packed_convolutions
    rounded = pack(network, batches)
    weights = network.weights()
    for name, layer in network.named_modules():
        if layer in rounded:
            integers, step = rounded[layer]
            weights |= {f"{name}.weight": integers.numpy(), f"{name}.weight{SCALE}": step.numpy()}
    return weights


def _watch(
    network: Network, layers: Iterable[nn.Module], batches: Iterable[Tensor], watch: Watcher
) -> None:
    hooks = [layer.register_forward_pre_hook(watch) for layer in layers]
    for pixels in batches:
        network.eval()(network.normalise(pixels))
    for hook in hooks:
        hook.remove()


def _packed_convolutions(network: Network, batches: Iterable[Tensor]) -> Rounded:
    layers = [each for each in network.modules() if isinstance(each, nn.Conv2d | nn.Linear)]
    moments: dict[nn.Module, Tensor] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        (maps,) = inputs
        if isinstance(layer, nn.Conv2d) and maps[0, 0].numel() > 1:
            padding = cast(tuple[int, int], layer.padding)
            patches = F.unfold(maps, layer.kernel_size, layer.dilation, padding, layer.stride)
            by_group = patches.transpose(0, 1).flatten(1).unflatten(0, (layer.groups, -1))
            moments[layer] = by_group @ by_group.mT + moments.get(layer, 0)

    _watch(network, layers, batches, watch)
    rounded: Rounded = {}
    for layer in layers:
        rows = layer.weight.cpu().flatten(1)
        if layer in moments:
            groups = zip(rows.chunk(len(moments[layer])), moments[layer].cpu())
            integers, step = map(torch.cat, zip(*(_rounded(*group) for group in groups)))
        else:  # a layer on pooled vectors runs in float32, so it may use all eight bits
            step = (rows.abs().amax(dim=1) / 127).clamp(min=1e-12)
            integers = (rows / step[:, None]).round().to(torch.int8)
        shape = layer.weight.shape
        rounded[layer] = integers.reshape(shape), step.reshape(-1, *[1] * (len(shape) - 1))
    return rounded


def _packed_transformer(network: Network, batches: Iterable[Tensor]) -> Rounded:
    layers = [each for each in network.modules() if isinstance(each, nn.Linear)]
    moments: dict[nn.Module, Tensor] = {}
    largest: dict[nn.Module, Tensor] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].flatten(0, -2)
        moments[layer] = rows.T @ rows + moments.get(layer, 0)
        largest[layer] = rows.abs().amax(dim=0).clamp(min=largest.get(layer, 0))

    _watch(network, layers, batches, watch)
    for block in network.backbone.blocks:
        for norm, layer in ((block.norm1, block.attn.qkv), (block.norm2, block.mlp.fc1)):
            factors = _even_out(norm, layer, largest[layer])
            moments[layer] /= factors[:, None] * factors
    return {layer: _rounded(layer.weight.cpu(), moments[layer].cpu()) for layer in layers}


def _even_out(norm: nn.Module, layer: nn.Module, largest: Tensor) -> Tensor:
    """Shrink a LayerNorm's largest channels, which would set the int8 range for all, and grow
    the next layer's weights to match (Xiao et al. 2023)."""
    factors = (largest / largest.quantile(0.75)).clamp(min=1) ** 0.75
    for parameter in norm.parameters():
        parameter.div_(factors)
    layer.get_parameter("weight").mul_(factors)
    return factors


def _rounded(weight: Tensor, moments: Tensor) -> tuple[Tensor, Tensor]:
    """Round a column at a time, and let the later ones make up for it (Frantar et al. 2023)."""
    largest = weight.abs().max(dim=1, keepdim=True)
    step = (largest.values / LARGEST_WEIGHT).clamp(min=1e-12)
    damping = 0.01 * moments.diagonal().mean().clamp(min=1e-12)
    damped = moments.double() + damping * torch.eye(len(moments))
    spread = torch.linalg.cholesky(torch.linalg.inv(damped), upper=True).float()
    exact = (weight / step).T
    columns = exact.contiguous().clone()
    for number, column in enumerate(columns):
        # A row's largest weight stays at the grid's end, since that is what marks its step.
        wanted = torch.where(largest.indices[:, 0] == number, exact[number], column)
        whole = wanted.round().clamp(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        error = (column - whole) / spread[number, number]
        columns[number + 1 :].addr_(spread[number, number + 1 :], error, alpha=-1)
        column.copy_(whole)
    return columns.T.contiguous().to(torch.int8), step
