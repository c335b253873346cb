"""The network that embeds: a backbone and a head."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from resight.base.errors import require
from resight.models.attention import MakeBlock
from resight.models.backbone import make_backbone
from resight.models.bcd import PartsHead
from resight.models.features import Features
from resight.models.sr import global_max, global_mean
from resight.models.transformer import is_transformer, tokens
from resight.spec.model import Trained, Weights, check_weights
from resight.spec.settings import ModelSpec, Preprocessing


class Normalise(nn.Module):
    """From pixels [N, H, W, 3] in 0..255 to a network's input [N, 3, H, W]."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: Preprocessing) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(settings.mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(settings.std), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return ((pixels - self.mean) / self.std).permute(0, 3, 1, 2)


class PooledHead(nn.Module):
    """Global pooling and the BatchNorm neck of the "bag of tricks" baseline."""

    def __init__(self, channels: int, pool: str) -> None:
        super().__init__()
        self.pool = pool
        self.neck = nn.BatchNorm1d(channels)
        self.neck.bias.requires_grad_(False)

    def forward(self, maps: Tensor) -> Features:
        pooled = global_max(maps) if self.pool == "max" else global_mean(maps)
        return Features(maps, self.neck(pooled)[:, None], pooled)


class StripesHead(nn.Module):
    """The whole beside the means of three horizontal stripes, under a neck that only standardises.

    The whole is a transformer's class token, or else the mean of the maps.
    """

    COUNT = 3

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.neck = nn.BatchNorm1d((1 + self.COUNT) * channels).requires_grad_(False)

    def forward(self, maps: Tensor, whole: Tensor | None = None) -> Features:
        rows = maps.permute(0, 2, 3, 1).mean(dim=2)
        sizes = [len(each) for each in np.array_split(range(rows.shape[1]), self.COUNT)]
        means = [stripe.mean(dim=1) for stripe in rows.split(sizes, dim=1)]
        pooled = torch.cat([rows.mean(dim=1) if whole is None else whole, *means], dim=1)
        return Features(maps, self.neck(pooled)[:, None], pooled)


class Network(nn.Module):
    def __init__(
        self, spec: ModelSpec, weights: str = "random", block: MakeBlock | None = None
    ) -> None:
        super().__init__()
        self.spec = spec
        self.normalise = Normalise(spec.input)
        self.backbone: Any = make_backbone(spec, weights, block)
        self.channels: int = self.backbone.num_features
        self.head: nn.Module
        if spec.head == "parts":
            self.head = PartsHead(self.channels, spec.parts)
            self.part_count, self.part_width = spec.parts.count, spec.parts.dimensions
        elif spec.head == "stripes":
            self.head = StripesHead(self.channels)
            self.part_count, self.part_width = 1, self.head.neck.num_features
        else:
            self.head = PooledHead(self.channels, spec.head)
            self.part_count, self.part_width = 1, self.channels
        size = self.part_count * self.part_width
        require(spec.dimensions <= size, f"dimensions is at most the embedding's own {size}.")
        self.projection: nn.Module = nn.Identity()
        if spec.projection:
            self.projection = nn.Linear(size, spec.dimensions or size, bias=False)

    def trunk(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        """The backbone's maps [N, C, H, W], and its class token if it has one."""
        if is_transformer(self.backbone):
            return tokens(self.backbone, images)
        return self.backbone.forward_features(images), None

    def pooled(self, maps: Tensor, whole: Tensor | None = None) -> Features:
        features: Features = (
            self.head(maps, whole) if self.spec.head == "stripes" else self.head(maps)
        )
        return features

    def features(self, images: Tensor) -> Features:
        return self.pooled(*self.trunk(images))

    def forward(self, images: Tensor) -> Tensor:
        """Unit-length embeddings of normalised images."""
        embeddings = self.projection(self.features(images).parts.flatten(1))
        return F.normalize(embeddings.float(), dim=1)

    def stored_state(self, prefix: str = "") -> dict[str, Tensor]:
        state = self.state_dict().items()
        return {k: v for k, v in state if k.startswith(prefix) and "num_batches_tracked" not in k}

    def weights(self) -> Weights:
        state = self.stored_state()
        return {name: value.cpu().contiguous().numpy().copy() for name, value in state.items()}

    def check(self, weights: Weights, prefix: str = "") -> None:
        state = self.stored_state(prefix)
        check_weights(weights, {name: tuple(value.shape) for name, value in state.items()})

    def load(self, weights: Weights, prefix: str = "") -> None:
        """Set every tensor whose name starts with `prefix`."""
        self.check(weights, prefix)
        for name, value in self.stored_state(prefix).items():
            value.copy_(torch.tensor(weights[name]))


def load_network(
    model: Trained, camera: str | None = None, block: MakeBlock | None = None
) -> Network:
    """A stored model as a PyTorch module, ready to embed."""
    with torch.device("meta"):  # a small file may name a huge network
        Network(model.spec, block=block).check(model.weights)
    network = Network(model.spec, block=block)
    network.load(model.weights_for(camera))
    return network.eval()


def measure(spec: ModelSpec, block: MakeBlock | None = None) -> dict[str, int]:
    """Parameters, embedding size and multiply-accumulates for one picture.

    The count is the SR paper's: convolutions, linear layers and the blocks' average pools.
    """
    pooled: list[int] = []
    with torch.device("meta"), torch.no_grad(), FlopCounterMode(display=False) as counter:
        network = Network(spec, block=block).eval().requires_grad_(False)
        for layer in network.modules():
            if isinstance(layer, nn.AdaptiveAvgPool2d):
                layer.register_forward_pre_hook(lambda _, inputs: pooled.append(inputs[0].numel()))
        maps, whole = network.trunk(torch.empty(1, 3, *spec.input.size))
        count = StripesHead.COUNT if spec.head == "stripes" else network.part_count
        require(
            maps.shape[2] >= count,
            f"The feature map has {maps.shape[2]} rows, too few for {count} parts. "
            "Use taller pictures or fewer parts.",
        )
        embedding = network.projection(network.pooled(maps, whole).parts.flatten(1))
    return {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "macs": counter.get_total_flops() // 2 + sum(pooled),
        "dimensions": spec.dimensions or embedding.numel(),
    }
