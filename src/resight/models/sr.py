"""The SR block of "Self-supervised recalibration network for person re-identification".

It needs no other part of the model code:

    block = SRBlock(channels=256)
    recalibrated = block(feature_maps)
"""

import torch
from torch import Tensor, nn

from resight.spec.settings import SR


def global_max(maps: Tensor) -> Tensor:
    # Not amax: compiled in bfloat16, its backward pass can find no maximum and give NaN.
    if maps.requires_grad:  # this way round, the gradient is channels last, as the maps are
        return maps.permute(0, 2, 3, 1).flatten(1, 2).max(dim=1).values
    return maps.flatten(2).max(dim=2).values


def global_mean(maps: Tensor) -> Tensor:
    if maps.requires_grad:  # as in global_max
        return maps.permute(0, 2, 3, 1).mean(dim=(1, 2))
    return maps.mean(dim=(2, 3))


def composite(inputs: int, outputs: int, order: str) -> nn.Sequential:
    """Fig. 2. On a pooled vector, a 1×1 convolution is a linear layer."""
    normalised = inputs if order.index("b") < order.index("c") else outputs
    layers = {
        "c": nn.Linear(inputs, outputs, bias=False),
        "r": nn.ReLU(),
        "b": nn.BatchNorm1d(normalised),
    }
    return nn.Sequential(*(layers[letter] for letter in order))


def squeeze_excite(channels: int, settings: SR, last: bool = False) -> nn.Sequential:
    """Fig. 4. The last of the three ends in a sigmoid, with no ReLU before it."""
    narrow = max(1, channels // settings.reduction)
    squeeze = composite(channels, narrow, settings.order)
    if last:
        return nn.Sequential(squeeze, composite(narrow, channels, "cb"), nn.Sigmoid())
    return nn.Sequential(squeeze, composite(narrow, channels, settings.order))


class SRBlock(nn.Module):
    """Scales each channel by a mask made from its average and its maximum.

    Args:
        channels: Those of its input and its output.
        settings: The recipe's `model.attention`.

    Example:
        >>> import torch
        >>> SRBlock(64)(torch.ones(2, 64, 8, 4)).shape
        torch.Size([2, 64, 8, 4])
    """

    def __init__(self, channels: int, settings: SR = SR()) -> None:
        super().__init__()
        self.settings = settings
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.average = squeeze_excite(channels, settings)
        if settings.max_pool:
            self.maximum = squeeze_excite(channels, settings)
            shape = (2, channels if settings.weights == "vector" else 1)
            # Every weighting starts at p = q = 1/2.
            self.balance = nn.Parameter(torch.full(shape, 0.5 * (settings.weighting == "free")))
        doubled = settings.max_pool and settings.fusion == "concat"
        self.fuse = composite(channels * (1 + doubled), channels, settings.order)
        self.mask = squeeze_excite(channels, settings, last=True)

    def start_even(self) -> None:
        """Make the mask one half everywhere, so that it varies only as far as training asks."""
        nn.init.zeros_(self.mask.get_parameter("1.1.weight"))  # the last BatchNorm's

    def fusion_weights(self) -> Tensor:
        """Section 3.3: p and q, as two rows."""
        if self.settings.weighting == "softmax":
            return self.balance.softmax(dim=0)
        return self.balance.sigmoid() if self.settings.weighting == "sigmoid" else self.balance

    def forward(self, maps: Tensor) -> Tensor:
        mixed = self.average(self.pool(maps).flatten(1))
        if self.settings.max_pool:
            weights = self.fusion_weights()
            pair = weights[0] * mixed, weights[1] * self.maximum(global_max(maps))
            mixed = torch.cat(pair, dim=1) if self.settings.fusion == "concat" else torch.add(*pair)
        mask: Tensor = self.mask(self.fuse(mixed))
        return maps * mask[:, :, None, None]
