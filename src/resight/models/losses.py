"""The losses that both papers share, and distillation."""

import torch
from torch import Tensor
from torch.nn import functional as F


def identity_loss(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """BCD-Net's Eq. 1, summed over the K classifiers. `logits` is [N, K, people]."""
    count = logits.shape[1]
    targets = labels[:, None].expand(-1, count).flatten()
    return count * F.cross_entropy(logits.flatten(0, 1), targets, label_smoothing=smoothing)


def distances(features: Tensor, kind: str) -> Tensor:
    if kind == "cosine":
        unit = F.normalize(features, dim=1)
        return 1 - unit @ unit.T
    squares = features.square().sum(dim=1)
    # The clamp keeps the root's gradient finite for duplicate pictures.
    return (squares[:, None] + squares - 2 * features @ features.T).clamp(min=1e-12).sqrt()


def triplet_loss(
    features: Tensor, labels: Tensor, margin: float, distance: str, over_violating: bool
) -> Tensor:
    """Batch-hard triplets. BCD-Net's Eq. 3 averages over those that violate the margin."""
    apart, same = distances(features, distance), labels[:, None] == labels
    hardest_positive = apart.masked_fill(~same, -torch.inf).max(dim=1).values
    hardest_negative = apart.masked_fill(same, torch.inf).min(dim=1).values
    hinge = (hardest_positive - hardest_negative + margin).relu()
    return hinge.sum() / (hinge > 0).sum().clamp(min=1) if over_violating else hinge.mean()


def similarity_distillation(student: Tensor, teacher: Tensor) -> Tensor:
    """How far apart two models' in-batch cosine matrices are, on batch-centred features."""
    ours, theirs = (distances(each - each.mean(dim=0), "cosine") for each in (student, teacher))
    return F.mse_loss(ours, theirs)
