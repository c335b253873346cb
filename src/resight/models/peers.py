"""torchreid's and fast-reid's ResNets, put together from the tensors of a checkpoint."""

import re
from typing import Any, Literal

import torch
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn

from resight.base.errors import require

State = dict[str, Tensor]
Pool = Literal["average", "max", "average+max", "gem"]


class HalfInstanceNorm(nn.Module):
    """IBN-a (Pan et al. 2018): the first half of the channels is normalised by picture."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.IN = nn.InstanceNorm2d(channels // 2, affine=True)
        self.BN = nn.BatchNorm2d(channels - channels // 2)

    def forward(self, maps: Tensor) -> Tensor:
        first, second = maps.split([self.IN.num_features, self.BN.num_features], dim=1)
        return torch.cat([self.IN(first), self.BN(second)], dim=1)


class NonLocal(nn.Module):
    """The dot-product block of Wang et al. 2018. With no softmax, keys and values combine first."""

    def __init__(self, channels: int, inner: int) -> None:
        super().__init__()
        self.theta, self.phi, self.g = (nn.Conv2d(channels, inner, 1) for _ in range(3))
        self.W = nn.Sequential(nn.Conv2d(inner, channels, 1), nn.BatchNorm2d(channels))

    def forward(self, maps: Tensor) -> Tensor:
        query, key, value = (layer(maps).flatten(2) for layer in (self.theta, self.phi, self.g))
        mixed = (value @ key.mT / key.shape[2]) @ query
        return torch.add(maps, self.W(mixed.unflatten(2, maps.shape[2:])))


class PeerResNet(nn.Module):
    """It takes every tensor of `backbone` and `neck`, and refuses any that it has no place for."""

    def __init__(
        self,
        backbone: State,
        neck: State,
        last_stride: int,
        pool: Pool,
        power: float,
        maker: Literal["torchreid", "fast-reid"],
    ) -> None:
        super().__init__()
        self.trunk, self.pool, self.power = _resnet(backbone), pool, power
        for layer in self.trunk.layer4[0].modules():
            if isinstance(layer, nn.Conv2d) and layer.stride != (1, 1):
                layer.stride = (last_stride, last_stride)
        if maker == "fast-reid":
            self.trunk.maxpool = nn.MaxPool2d(3, 2, ceil_mode=True)
        _load(self.trunk, backbone)
        for stage in (1, 2, 3, 4):  # each follows one of its stage's last units
            units, blocks = getattr(self.trunk, f"layer{stage}"), getattr(self.trunk, f"NL_{stage}")
            for number, block in enumerate(blocks, len(units) - len(blocks)):
                units[number] = nn.Sequential(units[number], block)
        self.neck = _neck(neck, relu=maker == "torchreid")

    def forward(self, images: Tensor) -> Tensor:
        maps = self.trunk.forward_features(images)
        if self.pool == "gem":
            pooled = maps.clamp(min=1e-6).pow(self.power).mean(dim=(2, 3)).pow(1 / self.power)
        elif self.pool == "average+max":
            pooled = maps.mean(dim=(2, 3)) + maps.amax(dim=(2, 3))
        else:
            pooled = maps.amax(dim=(2, 3)) if self.pool == "max" else maps.mean(dim=(2, 3))
        vectors: Tensor = self.neck(pooled)
        return vectors


def _count(state: State, prefix: str) -> int:
    return len({found[1] for name in state if (found := re.match(rf"{prefix}\.(\d+)\.", name))})


def _resnet(state: State) -> Any:
    require("layer4.0.conv2.weight" in state, "it is not a ResNet")
    outputs, inputs, *_ = state["layer1.0.conv2.weight"].shape
    block = Bottleneck if "layer1.0.conv3.weight" in state else BasicBlock
    depths = tuple(_count(state, f"layer{stage}") for stage in (1, 2, 3, 4))
    trunk = ResNet(block, depths, num_classes=0, cardinality=outputs // inputs, base_width=inputs)
    for name, unit in list(trunk.named_modules()):
        if f"{name}.bn1.IN.weight" in state:
            unit.bn1 = HalfInstanceNorm(unit.bn1.num_features)
    for stage in (1, 2, 3, 4):
        count = _count(state, f"NL_{stage}")
        shapes = (state[f"NL_{stage}.{number}.g.weight"].shape for number in range(count))
        blocks = nn.ModuleList(NonLocal(channels, inner) for inner, channels, *_ in shapes)
        trunk.add_module(f"NL_{stage}", blocks)
    return trunk


def _neck(state: State, relu: bool) -> nn.Module:
    """Numbered linear layers and BatchNorms. In torchreid a ReLU follows each BatchNorm."""
    layers: list[nn.Module] = []
    for number in sorted({int(name.partition(".")[0]) for name in state}):
        prefix = f"{number}."
        own = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
        if "running_mean" in own:
            layers += [_load(nn.BatchNorm1d(len(own["weight"])), own)]
            layers += [nn.ReLU()] if relu else []
        else:
            own["weight"] = own["weight"].flatten(1)
            outputs, inputs = own["weight"].shape
            layers += [_load(nn.Linear(inputs, outputs, bias="bias" in own), own)]
    return nn.Sequential(*layers)


def _load(module: nn.Module, state: State) -> nn.Module:
    missing, unknown = module.load_state_dict(state, strict=False)
    missing = [name for name in missing if "num_batches_tracked" not in name]
    require(not unknown, f"a ResNet has no place for its tensor {' '.join(unknown[:1])}")
    require(not missing, f"it lacks a ResNet's tensor {' '.join(missing[:1])}")
    return module
