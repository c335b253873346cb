"""The attention blocks that the SR paper compares. Each keeps the shape of its input."""

from collections.abc import Callable

import torch
from timm.layers import SelectiveKernel, SEModule
from timm.layers.cbam import CbamModule
from torch import Tensor, nn

from resight.base.errors import require
from resight.models.sr import SRBlock
from resight.spec.settings import Attention

MakeBlock = Callable[[int], nn.Module]
"""Makes a block for a number of channels."""


class GAM(nn.Module):
    """Global attention (Liu et al. 2021): a channel gate at each position, then a spatial gate."""

    def __init__(self, channels: int, reduction: int = 4) -> None:
        super().__init__()
        narrow = channels // reduction
        self.channel = nn.Sequential(
            nn.Conv2d(channels, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, channels, 1), nn.Sigmoid()
        )
        self.spatial = nn.Sequential(
            nn.Conv2d(channels, narrow, 7, padding=3),
            nn.BatchNorm2d(narrow),
            nn.ReLU(),
            nn.Conv2d(narrow, channels, 7, padding=3),
            nn.BatchNorm2d(channels),
            nn.Sigmoid(),
        )

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps * self.channel(maps)
        gate: Tensor = self.spatial(maps)
        return torch.mul(maps, gate)


class EPSA(nn.Module):
    """Pyramid squeeze attention (Zhang et al. 2021): four kernel sizes that compete by softmax."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        require(channels % 4 == 0, f"EPSA needs a multiple of 4 channels, not {channels}.")
        quarter = channels // 4
        self.scales = nn.ModuleList(
            nn.Conv2d(
                channels,
                quarter,
                kernel,
                padding=kernel // 2,
                groups=groups if quarter % groups == 0 else 1,
                bias=False,
            )
            for kernel, groups in ((3, 1), (5, 4), (7, 8), (9, 16))
        )
        self.squeeze = SEModule(quarter)

    def forward(self, maps: Tensor) -> Tensor:
        scales = torch.stack([scale(maps) for scale in self.scales], dim=1)
        pooled = scales.mean(dim=(3, 4), keepdim=True).flatten(0, 1)
        weights: Tensor = self.squeeze.fc2(self.squeeze.fc1(pooled).relu()).sigmoid()
        return torch.mul(scales, weights.unflatten(0, (-1, 4)).softmax(dim=1)).flatten(1, 2)


def block_maker(settings: Attention, custom: MakeBlock | None) -> MakeBlock:
    if settings.block == "custom":
        require(
            custom,
            "This model has a custom block, whose code is not in its file. It can embed and "
            "export on a CPU (--device cpu); anything else needs the recipe that defines it.",
        )
        assert custom
        return custom
    makers: dict[str, MakeBlock] = {
        "sr": lambda channels: SRBlock(channels, settings.sr),
        "cbam": CbamModule,
        "epsa": EPSA,
        "gam": GAM,
        "sk": SelectiveKernel,
    }
    return makers[settings.block]
