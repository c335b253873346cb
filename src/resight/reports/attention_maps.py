"""What a network attends to in some pictures, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from resight.base.types import Array
from resight.data.pictures import Picture, resized
from resight.data.samples import camera_name
from resight.models import bcd_losses
from resight.models.bcd import stripes
from resight.models.features import Features
from resight.models.network import Network, StripesHead, load_network
from resight.spec.model import Trained

STRIPES = 6
"""A model without parts is described by this many horizontal stripes."""


@dataclass(frozen=True)
class Seen:
    pixels: Array
    """[N, H, W, 3]"""
    cams: Array
    """Grad-CAM of the first pictures, [shown, parts, h, w]."""
    explained: str
    """What the gradients are of."""
    maps: Array
    """The backbone's output, [N, C, h, w]."""
    votes: Array
    """For each part or stripe, how many pictures' channels peak there, [K, C]."""
    rows: Array
    """Each part's share of its response in each row, [parts, h]."""
    row_target: Array
    gates: Array | None
    regions: Array
    """A unit vector for each part or stripe, [N, K, D]."""


def look(
    model: Trained, pictures: Sequence[Picture], cameras: Sequence[str | None], shown: int = 8
) -> Seen:
    """Two pictures are explained by their similarity. Others are explained by the classifiers,
    or, without those, by their similarity to their mirror images.

    Only the first `shown` get a Grad-CAM. The others count in the votes, rows and gates.
    """
    pixels = np.stack([resized(picture, model.spec.input.size) for picture in pictures])
    known = [
        name if (name := camera_name(each)) in model.camera_weights else None for each in cameras
    ]
    networks = {name: load_network(model, name).requires_grad_(False) for name in set(known)}
    own = [networks[name] for name in known]
    features = [_features(network, picture) for network, picture in zip(own, pixels)]
    parts = torch.cat([each.parts for each in features]).detach()
    if len(pixels) == 2:
        explained, directions = "the pair's similarity", parts.flip(0)
    elif model.classifier is not None:
        weight = torch.tensor(model.classifier).float()
        likeliest = torch.einsum("nkd,kjd->nj", parts, weight).argmax(dim=1)
        explained, directions = "the likeliest identity", weight[:, likeliest].transpose(0, 1)
    else:
        flipped = pixels[:shown, :, ::-1]
        mirrored = [_features(network, p).parts for network, p in zip(own, flipped)]
        explained, directions = "similarity to the mirror image", torch.cat(mirrored).detach()
    striped = model.spec.head == "stripes"
    cams = torch.cat([grad_cam(*each, striped) for each in zip(features[:shown], directions)])

    with torch.no_grad():
        maps = torch.cat([each.maps for each in features])
        count, height = parts.shape[1], maps.shape[2]
        rows = bcd_losses.row_response(torch.cat([_last_maps(each) for each in features]), count)
        target = torch.full((1, height), 1 / height)
        if count > 1:
            target = bcd_losses.row_target(height, count, 0.8)
        elif striped:
            count = StripesHead.COUNT
            parts = parts.reshape(len(parts), 1 + count, -1)[:, 1:]
        else:
            count = max(2, min(STRIPES, height))
            slices = stripes(maps, count).unflatten(1, (count, -1))
            parts = torch.stack([net.head(each).parts[:, 0] for net, each in zip(own, slices)])
        gates = [each.gates for each in features if each.gates is not None]
        return Seen(
            pixels,
            cams.numpy(),
            explained,
            maps.numpy(),
            bcd_losses.peak_votes(maps, count).sum(dim=0).numpy(),
            bcd_losses.l1_normalised(rows.clamp(min=0).mean(dim=0)).numpy(),
            target.numpy(),
            torch.cat(gates).numpy() if gates else None,
            F.normalize(parts, dim=2).numpy(),
        )


def _features(network: Network, pixels: Array) -> Features:
    maps, whole = network.trunk(network.normalise(torch.tensor(pixels.copy())[None]))
    return network.pooled(maps.requires_grad_(), whole)


def _last_maps(features: Features) -> Tensor:
    return features.maps if features.part_maps is None else features.part_maps


def grad_cam(features: Features, directions: Tensor, striped: bool = False) -> Tensor:
    """Selvaraju et al. 2017: each part's score along its direction, on its last feature maps.

    A channel has another meaning in each stripe, so there its gradient is averaged along rows only.
    """
    maps = _last_maps(features)
    (gradient,) = torch.autograd.grad((features.parts * directions).sum(), maps)
    weighted = gradient.mean(dim=3 if striped else (2, 3), keepdim=True) * maps.detach()
    return weighted.reshape(1, len(directions), -1, *maps.shape[2:]).sum(dim=2).relu()
