"""BCD-Net's batch-level losses, a function to an equation."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

TINY = 1e-8


def regions(height: int, count: int, device: torch.device | None = None) -> Tensor:
    """R_k as a [K, H] mask. A row belongs to the part that its centre lies in."""
    part_of_row = (2 * torch.arange(height, device=device) + 1) * count // (2 * height)
    return (part_of_row == torch.arange(count, device=device)[:, None]).float()


def peak_votes(maps: Tensor, count: int) -> Tensor:
    """Eq. 5 before its sum over the batch: 1 where a channel peaks in a part, [N, K, C].

    A channel that is zero everywhere has no peak, and casts no vote.
    """
    height, width = maps.shape[2:]
    peak, position = maps.detach().flatten(2).max(dim=2)
    votes = regions(height, count, maps.device).T[position // width]
    return (votes * (peak > 0)[..., None]).transpose(1, 2)


def channel_target(votes: Tensor, beta: float, one_hot: bool = False) -> Tensor:
    """Eqs. 5 and 6: how relevant each channel is to each part, [K, C]."""
    counts = votes.sum(dim=0)
    most, favourite = counts.max(dim=0)
    target = counts / most.clamp(min=1)
    if one_hot:
        target = target * (torch.arange(len(counts), device=votes.device)[:, None] == favourite)
    return target * (most >= math.floor(beta * len(votes)))


def channel_loss(gates: Tensor, target: Tensor, each_picture: bool = False) -> Tensor:
    """Eqs. 7 and 8, summed over the parts. A part with an all-zero target adds nothing."""
    compared = gates if each_picture else gates.mean(dim=0, keepdim=True)
    distance = 1 - F.cosine_similarity(compared, target[None], dim=2, eps=TINY)
    return (distance.mean(dim=0) * target.any(dim=1)).sum()


def row_response(part_maps: Tensor, count: int) -> Tensor:
    """Eq. 9 before its mean over the batch, [N, K, H]."""
    by_part: Tensor = part_maps.permute(0, 2, 3, 1).unflatten(3, (count, -1))
    return by_part.mean(dim=(2, 4), dtype=torch.float32).transpose(1, 2)


def l1_normalised(response: Tensor) -> Tensor:
    """Eqs. 10 and 14."""
    return (response + TINY) / (response + TINY).sum(dim=-1, keepdim=True)


def row_target(
    height: int, count: int, inside: float, device: torch.device | None = None
) -> Tensor:
    """Eq. 11, [K, H]. `inside` is the mass within the part, γ·H/K."""
    own = regions(height, count, device)
    return inside * own / own.sum(1, True) + (1 - inside) * (1 - own) / (1 - own).sum(1, True)


def divergence(target: Tensor, response: Tensor) -> Tensor:
    """Kullback-Leibler, with 0·log 0 = 0."""
    return (torch.xlogy(target, target) - target * response.log()).sum()


def part_loss(rows: Tensor, inside: float) -> Tensor:
    """Eq. 12, summed over the parts."""
    _, count, height = rows.shape
    return divergence(row_target(height, count, inside, rows.device), l1_normalised(rows.mean(0)))


def holistic_loss(rows: Tensor) -> Tensor:
    """Eqs. 13 to 16."""
    response = l1_normalised(rows.mean(dim=(0, 1)))
    return divergence(torch.full_like(response, 1 / len(response)), response)
