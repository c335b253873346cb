"""Augmentation of a whole batch on its device.

The random numbers are an input, so that a step can be replayed as a CUDA graph, resumed exactly,
and split among processes.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from resight.training.recipe import Augment

DRAWS = 11
"""Uniform random numbers for each picture."""
LENS_DRAWS = 7
"""As many more for tint, gamma, zoom and blur."""


def draws_for(settings: Augment) -> int:
    has_lens = settings.tint or settings.gamma or settings.zoom or settings.blur
    return DRAWS + LENS_DRAWS if has_lens else DRAWS


def augment(pixels: Tensor, draws: Tensor, settings: Augment, fill: Tensor) -> Tensor:
    """uint8 [N, H, W, 3] in, float of the same shape and scale out. `fill` colours erasures."""
    moving, erasing, colouring = draws[:, :DRAWS].split([3, 5, 3], dim=1)
    images = _move(pixels, moving, settings).float()
    if draws_for(settings) > DRAWS:
        images = _other_lens(images, draws[:, DRAWS:], settings)
    if settings.jitter:
        images = _jitter(images, colouring, settings.jitter)
    return _erase(images, erasing, settings.erase, fill) if settings.erase else images


def _move(pixels: Tensor, draws: Tensor, settings: Augment) -> Tensor:
    """Mirror and translate, with black where the picture has moved away."""
    count, height, width, _ = pixels.shape

    def shifted(size: int, share: float, draw: Tensor) -> Tensor:
        most = round(share * size)
        offset = (draw * (2 * most + 1)).long() - most
        return torch.arange(size, device=pixels.device) + offset[:, None]

    rows = shifted(height, settings.shift[0], draws[:, 0])[:, :, None]
    columns = shifted(width, settings.shift[1], draws[:, 1])
    columns = torch.where(draws[:, 2:] < settings.flip, width - 1 - columns, columns)[:, None]
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    each = torch.arange(count, device=pixels.device)[:, None, None]
    return pixels[each, rows.clamp(0, height - 1), columns.clamp(0, width - 1)] * inside[..., None]


def _other_lens(images: Tensor, draws: Tensor, settings: Augment) -> Tensor:
    """The picture as another camera might have taken it."""
    zoom, tint, gamma = (2 * draws[:, :6] - 1).split([2, 3, 1], dim=1)
    planes = images.permute(0, 3, 1, 2)
    size = planes.shape[2:]
    if settings.zoom:
        stretch = F.pad(torch.diag_embed(1 + settings.zoom * zoom), (0, 1))
        grid = F.affine_grid(stretch, list(planes.shape), align_corners=False)
        planes = F.grid_sample(planes, grid, padding_mode="border", align_corners=False)
    if settings.blur:
        small = F.avg_pool2d(planes, 3, ceil_mode=True)
        blurred = F.interpolate(small, size, mode="bilinear")
        planes = torch.where(draws[:, 6, None, None, None] < settings.blur, blurred, planes)
    gains, powers = 1 + settings.tint * tint, (settings.gamma * gamma).exp()
    shares = (planes * gains[:, :, None, None] / 255).clamp(0, 1) ** powers[:, :, None, None]
    return torch.permute(255 * shares, (0, 2, 3, 1))


def _jitter(images: Tensor, draws: Tensor, strength: float) -> Tensor:
    brightness, contrast, saturation = (1 + strength * (2 * draws - 1)).T[:, :, None, None, None]
    grey = images.mean(dim=3, keepdim=True)
    level = grey.mean(dim=(1, 2), keepdim=True)
    images = grey + saturation * (images - grey)
    jittered: Tensor = brightness * (level + contrast * (images - level))
    return jittered.clamp(0, 255)


def _erase(images: Tensor, draws: Tensor, chance: float, fill: Tensor) -> Tensor:
    """Random erasing (Zhong et al. 2020): 2% to a third of the area, aspect 0.3 to 3.3."""
    _, height, width, _ = images.shape
    area = (0.02 + 0.31 * draws[:, 0]) * height * width
    aspect = (math.log(0.3) * (1 - 2 * draws[:, 1])).exp()

    def span(size: int, length: Tensor, draw: Tensor) -> Tensor:
        length = length.clamp(max=size - 1)
        offset = torch.arange(size, device=images.device) - (draw * (size - length))[:, None]
        return (offset >= 0) & (offset < length[:, None])

    rows = span(height, (area * aspect).sqrt(), draws[:, 2]) & (draws[:, 4:] < chance)
    columns = span(width, (area / aspect).sqrt(), draws[:, 3])
    return torch.where((rows[:, :, None] & columns[:, None])[..., None], fill, images)
