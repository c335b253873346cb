"""timm backbones, with the last stride removed and attention blocks put in."""

from collections.abc import Container
from functools import partial
from pathlib import Path
from typing import Any, cast

import timm
import torch
from safetensors.torch import load_file
from timm.models import MobileNetV3
from timm.models.resnet import BasicBlock, Bottleneck
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from resight.base.errors import ResightError, first_line, require
from resight.models.attention import MakeBlock, block_maker
from resight.models.transformer import is_transformer, prepare_transformer, transformer_options
from resight.spec.settings import ModelSpec


def make_backbone(spec: ModelSpec, weights: str, custom: MakeBlock | None) -> Any:
    """`weights` is "imagenet", "random", or a file with the backbone's weights."""
    backbone = _create(spec.backbone, weights, spec.input.size)
    if is_transformer(backbone):
        require(spec.attention.block == "none", "A transformer takes no attention block.")
        return backbone
    if spec.last_stride == 1:
        first = stages(backbone)[-1][0]
        first.had_stride = True  # a MobileNet's stages are told by their strides
        for layer in first.modules():
            if isinstance(layer, nn.AvgPool2d):  # the shortcut of a ResNet-D
                layer.kernel_size = layer.stride = 1
            elif isinstance(layer, nn.Conv2d):
                layer.stride = (1, 1)
    if spec.attention.block != "none":
        make = block_maker(spec.attention, custom)
        for number, units in enumerate(stages(backbone), 1):
            for unit in units if number in spec.attention.stages else ():
                _insert(unit, partial(_marked, make), spec.attention.placement)
    return backbone


def _create(name: str, weights: str, size: tuple[int, int]) -> Any:
    require(timm.is_model(name), f"timm has no model called {name!r}.")
    options = transformer_options(name, size)
    try:
        backbone = timm.create_model(
            name, pretrained=weights == "imagenet", num_classes=0, **options
        )
    except Exception as error:  # the hub's client lets its transport's errors through
        raise ResightError(
            f"Cannot get the weights of {name} ({first_line(error)}). Check the connection, "
            f"or get model.safetensors from huggingface.co/timm/{name} and give --weights FILE."
        ) from None
    if isinstance(backbone, MobileNetV3):  # these come after the pooling, so nothing uses them
        backbone.conv_head = backbone.norm_head = nn.Identity()
    if is_transformer(backbone):
        prepare_transformer(backbone, size)
    if weights not in ("imagenet", "random"):
        require(Path(weights).is_file(), f"--weights is imagenet, random or a file, not {weights}.")
        try:
            state = load_file(weights)
            if is_transformer(backbone):  # its places are resampled to this input's size
                state = checkpoint_filter_fn(state, backbone)
            missing = backbone.load_state_dict(state, strict=False).missing_keys
        except Exception as error:
            raise ResightError(
                f"{weights} is not a safetensors file for {name}: {first_line(error)}"
            ) from None
        if missing:
            raise ResightError(f"{weights} lacks {name}'s tensor {missing[0]}.")
    return backbone


def stages(backbone: Any) -> list[list[Any]]:
    """The residual units, grouped by the size of their output. A transformer's are in quarters."""
    if is_transformer(backbone):
        blocks = list(backbone.blocks)
        return [blocks[len(blocks) * n // 4 : len(blocks) * (n + 1) // 4] for n in range(4)]
    if hasattr(backbone, "layer4"):
        return [list(getattr(backbone, f"layer{number}")) for number in (1, 2, 3, 4)]
    found: list[list[Any]] = []
    for unit in backbone.modules():
        if hasattr(unit, "conv_pwl") and hasattr(unit, "conv_dw"):  # a MobileNet's
            if unit.conv_dw.stride[0] == 2 or getattr(unit, "had_stride", False):
                found.append([])
            if found:
                found[-1].append(unit)
    require(
        len(found) == 4,
        "Last stride 1, frozen stages and attention blocks need a ResNet, ResNeXt or MobileNet. "
        "For another backbone, set --model.last-stride 2 and neither of the others.",
    )
    return found


def _marked(make: MakeBlock, channels: int) -> nn.Module:
    block: Any = make(channels)
    block.is_inserted = True
    return cast(nn.Module, block)


def inserted_parameters(backbone: nn.Module) -> set[Tensor]:
    """Those of the attention blocks, which timm's pretrained weights do not cover."""
    blocks = [each for each in backbone.modules() if getattr(each, "is_inserted", False)]
    return {parameter for block in blocks for parameter in block.parameters()}


class _AddedTo(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, maps: Tensor) -> Tensor:
        return torch.add(maps, self.block(maps))


def _insert(unit: Any, make: MakeBlock, placement: str) -> None:
    """Fig. 14, by wrapping the layers that timm's unit already calls."""
    if hasattr(unit, "conv_pwl"):
        require(placement == "standard", "A MobileNet takes only the standard placement.")
        unit.bn3 = nn.Sequential(unit.bn3, make(unit.conv_pwl.out_channels))
        return
    last = 3 if hasattr(unit, "conv3") else 2
    channels = getattr(unit, f"conv{last}").out_channels
    if placement == "standard":
        unit.se = make(channels) if unit.se is None else nn.Sequential(unit.se, make(channels))
    elif placement == "pre":
        unit.conv1 = nn.Sequential(make(unit.conv1.in_channels), unit.conv1)
    elif placement == "post":
        setattr(unit, f"act{last}", nn.Sequential(getattr(unit, f"act{last}"), make(channels)))
    else:
        block = make(channels) if placement == "identity" else _AddedTo(make(channels))
        unit.downsample = nn.Sequential(unit.downsample or nn.Identity(), block)


def fuse_batch_norms(backbone: nn.Module) -> None:
    """Fold each BatchNorm in a ResNet's units into the convolution before it, for embedding.

    It goes by their names. Tracing with torch.fx would patch every module in the process meanwhile.
    """
    for unit in [each for each in backbone.modules() if isinstance(each, BasicBlock | Bottleneck)]:
        pairs = [(unit, f"conv{n}", f"bn{n}") for n in (1, 2, 3)]
        shortcuts = unit.downsample.modules() if unit.downsample else ()
        for layers in (each for each in shortcuts if isinstance(each, nn.Sequential)):
            pairs += [(layers, str(n), str(n + 1)) for n in range(len(layers))]
        for owner, first, second in pairs:
            convolution, norm = getattr(owner, first, None), getattr(owner, second, None)
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(owner, first, fuse_conv_bn_eval(convolution, norm))
                setattr(owner, second, nn.Identity())


def freeze(backbone: Any, count: int, but: Container[Tensor] = ()) -> None:
    """Stop training the stem and the first `count` stages, apart from the parameters in `but`."""
    first_trained = next(stages(backbone)[count][0].parameters())
    for parameter in backbone.parameters():
        if parameter is first_trained:
            break
        if parameter not in but:
            parameter.requires_grad_(False)
