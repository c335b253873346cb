"""What a network's head hands to the losses and the figures."""

from typing import NamedTuple

from torch import Tensor


class Features(NamedTuple):
    maps: Tensor
    """The backbone's output T, [N, C, H, W]."""
    parts: Tensor
    """What the classifiers see, [N, K, D]. K is 1 for a pooled head. Flat, it is the embedding."""
    metric: Tensor
    """What the triplet loss sees, [N, K·D]."""
    gates: Tensor | None = None
    """BCD-Net's channel weights C, [N, K, C]."""
    part_maps: Tensor | None = None
    """BCD-Net's F, the output of each part's first convolution, [N, K·D, H, W]."""
