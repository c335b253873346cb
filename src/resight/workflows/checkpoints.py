"""From a checkpoint of torchreid or fast-reid to an ONNX graph and its contract."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from resight.base.errors import ResightError, first_line, option, require
from resight.inference.tracing import export_module, serialised
from resight.models.peers import PeerResNet, Pool, State
from resight.spec.modelfile import within
from resight.spec.settings import IMAGENET, Contract, flattened

# isort: split
import torch
import yaml

POOLS: dict[str, Pool] = {
    "GlobalAvgPool": "average",
    "FastGlobalAvgPool": "average",
    "GlobalMaxPool": "max",
    "AdaptiveAvgMaxPool": "average+max",
    "GeneralizedMeanPooling": "gem",
    "GeneralizedMeanPoolingP": "gem",
}
_UNUSED = ("classifier.", "heads.weight", "heads.classifier.", "heads.cls_layer.", "pixel_")
_BY_ONNX = "Export it to ONNX with its own toolkit, and convert that file."


def read_checkpoint(
    path: Path, config: Path | None, given: dict[str, Any]
) -> tuple[bytes, Contract]:
    """`given` holds the fields of the contract that the user stated."""
    state = {k: v for k, v in _tensors(path).items() if not k.startswith(_UNUSED)}
    is_fast_reid = any(name.startswith("heads.") for name in state)
    try:
        network, known = _fast_reid(state, path, config) if is_fast_reid else _torchreid(state)
    except (KeyError, RuntimeError, _NotKnown) as error:
        raise ResightError(f"Cannot convert {path}: {first_line(error)}. {_BY_ONNX}") from None
    require(
        "height" in known | given,
        f"A checkpoint of torchreid does not say what size it was trained at. Give that, such as "
        f"its default: {option('size', (256, 128))}",
    )
    contract = Contract(**known | given)
    return serialised(export_module(network.eval(), contract.size)), contract


class _NotKnown(Exception):
    """The checkpoint is of a network that is not rebuilt here."""


def _tensors(path: Path) -> State:
    # Beside the weights, both toolkits save a score as a NumPy number, and a schedule's counts.
    scalar = np.float64(0).__reduce__()[0]
    numbers = [np.dtype, np.dtypes.Float32DType, np.dtypes.Float64DType, np.dtypes.Int64DType]
    allowed: list[Any] = [Counter, scalar, (scalar, "numpy.core.multiarray.scalar"), *numbers]
    try:
        with torch.serialization.safe_globals(allowed):
            saved = torch.load(path, "cpu", weights_only=True)
        state = saved.get("state_dict") or saved.get("model") or saved
        return {name.removeprefix("module."): value.float() for name, value in state.items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise ResightError(
            f"{path} is not an ONNX or OpenVINO file, nor a checkpoint that holds only tensors "
            f"and numbers ({type(error).__name__}). Save its state_dict alone, and convert that."
        ) from None


def _built(*arguments: Any) -> PeerResNet:
    try:
        return PeerResNet(*arguments)
    except ResightError as error:
        raise _NotKnown(error) from None


def _torchreid(state: State) -> tuple[PeerResNet, dict[str, Any]]:
    """Of its ResNets, only `resnet50_fc512` has a neck, and only that has a last stride of 1."""
    neck = within("fc.", state)
    if neck and "1.running_mean" not in neck:
        raise _NotKnown("it is a classifier, and not one of torchreid's or fast-reid's networks")
    backbone = {name: value for name, value in state.items() if not name.startswith("fc.")}
    network = _built(backbone, neck, 1 if neck else 2, "average", 0, "torchreid")
    return network, {"channels": "rgb", "white": 1, "mean": IMAGENET.mean, "std": IMAGENET.std}


def _fast_reid(state: State, path: Path, config: Path | None) -> tuple[PeerResNet, dict[str, Any]]:
    config = config or path.with_name("config.yaml")
    require(
        config.is_file(),
        f"A checkpoint of fast-reid does not say its size, last stride or pooling. Give the "
        f"file that it was trained with: {option('config', 'FILE.yaml')}",
    )
    settings = _read_config(config)
    pool = settings.get("MODEL.HEADS.POOL_LAYER", "GlobalAvgPool")
    power = float(state.pop("heads.pool_layer.p", 0))
    others = [name for name in state if not name.startswith(("backbone.", "heads.bottleneck."))]
    if others or pool not in POOLS or settings.get("INPUT.CROP.ENABLED"):
        raise _NotKnown(f"it has {others[0] if others else 'a pooling or a crop'} of its own")
    require(
        bool(power) == (pool == "GeneralizedMeanPoolingP"),
        f"{config} is not the config of {path}: their pooling differs.",
    )
    stride = settings.get("MODEL.BACKBONE.LAST_STRIDE", 1)
    tensors = within("backbone.", state), within("heads.bottleneck.", state)
    height, width = settings.get("INPUT.SIZE_TEST", (256, 128))
    return _built(*tensors, stride, POOLS[pool], power or 3, "fast-reid"), {
        "height": height,
        "width": width,
        "channels": "rgb",
        "white": 255,
        "mean": settings.get("MODEL.PIXEL_MEAN", [255 * value for value in IMAGENET.mean]),
        "std": settings.get("MODEL.PIXEL_STD", [255 * value for value in IMAGENET.std]),
        "resize": "bicubic",
    }


def _read_config(path: Path) -> dict[str, Any]:
    """Its settings under dotted names, over those of its `_BASE_`."""
    try:
        text = path.read_text(encoding="utf-8").replace("!!python/tuple", "")
        own = flattened(yaml.safe_load(text))
    except (yaml.YAMLError, AttributeError, UnicodeError) as error:
        raise ResightError(f"{path} is not a config of fast-reid: {first_line(error)}") from None
    require(
        any(name.startswith(("MODEL.", "INPUT.", "_BASE_")) for name in own),
        f"{path} is not a config of fast-reid.",
    )
    return _read_config(path.parent / own["_BASE_"]) | own if "_BASE_" in own else own
