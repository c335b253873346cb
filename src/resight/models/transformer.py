"""timm's plain vision transformers as backbones."""

import math
from typing import Any

import timm
import torch
from timm.layers import Attention, Mlp
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from resight.base.errors import require


def is_transformer(backbone: Any) -> bool:
    return type(backbone) is VisionTransformer


def transformer_options(name: str, size: tuple[int, int]) -> dict[str, Any]:
    """A transformer is built for one size of picture, where other networks take any."""
    family = timm.models.model_entrypoint(name).__module__.rpartition(".")[2]
    return {"img_size": size} if family in ("vision_transformer", "deit") else {}


def prepare_transformer(backbone: Any, size: tuple[int, int]) -> None:
    tall, wide = backbone.patch_embed.patch_size
    require(
        size[0] % tall == size[1] % wide == 0,
        f"This transformer's patches are {tall}×{wide}. The height and width must be multiples "
        f"of that, and {size[0]}×{size[1]} is not.",
    )
    backbone.fc_norm, backbone.attn_pool = nn.Identity(), None  # nothing uses its own pooling
    # A few people would teach these the training set's cameras, and little else.
    backbone.patch_embed.requires_grad_(False)
    if backbone.pos_embed is not None:
        backbone.pos_embed.requires_grad_(False)


def tokens(backbone: Any, images: Tensor) -> tuple[Tensor, Tensor | None]:
    """The patches' tokens as maps [N, C, H, W], and the class token if there is one."""
    if torch.compiler.is_exporting() and all(map(_is_plain, backbone.blocks)):
        found = _forward_for_onnx(backbone, images)
    else:
        found = backbone.forward_features(images)
    grid = found[:, backbone.num_prefix_tokens :].unflatten(1, backbone.patch_embed.grid_size)
    return grid.permute(0, 3, 1, 2), found[:, 0] if backbone.has_class_token else None


def _is_plain(block: Any) -> bool:
    """Whether it is only attention without a gate, and two linear layers around a GELU."""
    if not (type(block) is Block and type(block.attn) is Attention and type(block.mlp) is Mlp):
        return False
    is_gelu = isinstance(block.mlp.act, nn.GELU) and block.mlp.act.approximate == "none"
    return is_gelu and getattr(block.attn, "gate", None) is None


def _forward_for_onnx(backbone: Any, images: Tensor) -> Tensor:
    """`forward_features`, laid out so that ONNX Runtime copies least.

    Tokens are the rows of one matrix, so each layer is one product with its bias inside. They
    are ordered by place and then by picture, so that attention reads its heads where they lie.
    """
    placed = backbone.norm_pre(backbone._pos_embed(backbone.patch_embed(images)))
    _, count, width = placed.shape
    rows = placed.transpose(0, 1).reshape(-1, width)
    for block in backbone.blocks:
        rows = rows + block.ls1(_attend(block.attn, block.norm1(rows), count))
        rows = rows + block.ls2(_feed_forward(block.mlp, block.norm2(rows)))
    result: Tensor = backbone.norm(rows).reshape(count, -1, width).transpose(0, 1)
    return result


def _feed_forward(layer: Any, rows: Tensor) -> Tensor:
    """GELU is spelt in the one order that ONNX Runtime knows as a single step."""
    wide = layer.fc1(rows)
    result: Tensor = layer.fc2(layer.norm(wide * (torch.erf(wide / math.sqrt(2)) + 1) * 0.5))
    return result


def _attend(layer: Any, rows: Tensor, count: int) -> Tensor:
    biases = [None] * 3 if layer.qkv.bias is None else layer.qkv.bias.chunk(3)
    query, key, value = (
        F.linear(rows, weight, bias).reshape(count, -1, layer.head_dim)
        for weight, bias in zip(layer.qkv.weight.chunk(3), biases)
    )
    scores = layer.q_norm(query).permute(1, 0, 2) @ layer.k_norm(key).permute(1, 2, 0)
    mixed = (scores * layer.scale).softmax(dim=-1) @ value.permute(1, 0, 2)
    joined = mixed.permute(1, 0, 2).reshape(-1, layer.num_heads * layer.head_dim)
    result: Tensor = layer.proj(layer.norm(joined))
    return result
