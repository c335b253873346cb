"""BCD-Net's head, from "Batch Coherence-Driven Network for Part-aware Person Re-Identification".

The K sub-networks are the K groups of grouped convolutions, so they run as one operation.
"""

import math

import torch
from torch import Tensor, nn

from resight.models.across_processes import gather
from resight.models.features import Features
from resight.models.sr import global_max
from resight.spec.settings import Parts


def stacked(inputs: int, outputs: int, count: int, shared_input: bool = False) -> nn.Sequential:
    """K 1×1 convolutions with their BatchNorms, on one input or on K inputs side by side."""
    groups = 1 if shared_input else count
    convolution = nn.Conv2d(groups * inputs, count * outputs, 1, groups=groups, bias=False)
    # Under BatchNorm, small weights only mean large steps. He's rule, for one part's outputs.
    nn.init.normal_(convolution.weight, std=math.sqrt(2 / outputs))
    return nn.Sequential(convolution, nn.BatchNorm2d(count * outputs))


class ChannelAttention(nn.Module):
    """Fig. 4: each part's weight for each channel, [N, K, C]."""

    def __init__(self, channels: int, settings: Parts) -> None:
        super().__init__()
        narrow = max(1, channels // settings.reduction)
        self.squeeze = stacked(channels, narrow, settings.count, shared_input=True)
        self.excite = stacked(narrow, channels, settings.count)
        nn.init.normal_(self.excite.get_parameter("0.weight"), std=narrow**-0.5)  # no ReLU follows
        self.shape = settings.count, channels

    def forward(self, maps: Tensor) -> Tensor:
        pooled = global_max(maps)[:, :, None, None]
        gates: Tensor = self.excite(self.squeeze(pooled).relu()).sigmoid()
        return gates.reshape(-1, *self.shape)


class BatchMean(nn.Module):
    """Variant 2 gates with the batch's mean. A running mean stands in for it after training."""

    running_mean: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("running_mean", torch.full((1, *shape), 0.5))

    def forward(self, gates: Tensor) -> Tensor:
        if not self.training:
            return self.running_mean
        mean = gather(gates.float()).mean(dim=0, keepdim=True)
        self.running_mean.lerp_(mean.detach(), 0.1)
        return mean.to(gates.dtype)


def recalibrate(maps: Tensor, gates: Tensor) -> Tensor:
    """Eq. 4: K gated copies of the maps side by side, [N, K·C, H, W], channels last in memory."""
    gated = maps.permute(0, 2, 3, 1)[:, :, :, None] * gates[:, None, None]
    return gated.flatten(3).permute(0, 3, 1, 2)


class SubNetworks(nn.Module):
    """Section III-B: convolution, global max pool, convolution. Returns F and the features."""

    def __init__(self, channels: int, settings: Parts, shared_input: bool = False) -> None:
        super().__init__()
        self.shape = count, width = settings.count, settings.dimensions
        self.first = stacked(channels, width, count, shared_input)
        self.second = stacked(width, width, count)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        part_maps = self.first(maps).relu()
        features = self.second(global_max(part_maps)[:, :, None, None]).relu()
        return part_maps, features.reshape(-1, *self.shape)


class PartsHead(nn.Module):
    def __init__(self, channels: int, settings: Parts) -> None:
        super().__init__()
        gated = settings.gate != "none"
        self.attention = ChannelAttention(channels, settings) if gated else None
        batch = settings.gate == "batch"
        self.applied = BatchMean(settings.count, channels) if batch else nn.Identity()
        self.parts = SubNetworks(channels, settings, shared_input=not gated)

    def forward(self, maps: Tensor) -> Features:
        gates = None if self.attention is None else self.attention(maps)
        inputs = maps if gates is None else recalibrate(maps, self.applied(gates))
        part_maps, parts = self.parts(inputs)
        return Features(maps, parts, parts.flatten(1), gates, part_maps)  # Eq. 2


def stripes(maps: Tensor, count: int) -> Tensor:
    """K horizontal slices side by side, [N, K·C, H/K, W]. They overlap if K does not divide H."""
    height = maps.shape[2]
    tall = -(-height // count)
    starts = (round(k * (height - tall) / (count - 1)) for k in range(count))
    return torch.cat([maps[:, :, start : start + tall] for start in starts], dim=1)
