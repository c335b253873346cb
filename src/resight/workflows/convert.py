"""Making a model from someone else's weights or graph."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from resight.base.errors import ResightError, first_line, option, require
from resight.base.types import StrPath
from resight.inference.embedder import Embedder
from resight.inference.foreign import open_graph
from resight.inference.running import Runner, blamed_on
from resight.spec.finding import read_model
from resight.spec.model import Foreign, Model, Trained
from resight.spec.named import recognised
from resight.spec.settings import IMAGENET, Contract

Input = Literal["rgb-imagenet", "rgb-1", "rgb-255", "bgr-1", "bgr-255"]


def convert(
    file: StrPath,
    out: StrPath,
    *,
    input: Input | None = None,
    size: tuple[int, int] | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    resize: Literal["bilinear", "bicubic"] | None = None,
    config: StrPath | None = None,
    terms: str | None = None,
) -> Model:
    """Write a model file for an ONNX or OpenVINO graph, or a torchreid or fast-reid ResNet.

    Args:
        file: The graph or the checkpoint. A resight model is written anew, with its graph.
        out: The model file to write.
        input: What a graph is fed: the order of the channels, and the value of white.
            "rgb-imagenet" is "rgb-1" with ImageNet's mean and deviation.
        size: The height and width, where the file does not fix them.
        mean: What is taken from each channel after that.
        std: What each channel is then divided by.
        resize: How pictures are brought to that size. The default is bilinear.
        config: fast-reid's config. The default is the config.yaml beside the checkpoint.
        terms: The terms of use, which models made from this one inherit.

    Example:
        >>> convert("osnet.onnx", "osnet.safetensors", input="rgb-imagenet")  # doctest: +SKIP
    """
    path = Path(file)
    require(not Path(out).is_dir(), f"{option('out')} is the file to write; {out} is a folder.")
    require(
        not Path(out).exists() or _is_own_model(Path(out)),
        f"{out} exists and is not a resight model, so it is left alone. Give another name.",
    )
    given = _stated(input, size, mean, std, resize)
    kind = path.suffix.lower()
    if not path.is_file() or _is_own_model(path) or recognised(path):
        model = read_model(file)
        require(not given, f"{file} is a model that says what it is fed. Leave out the contract.")
    elif kind == ".onnx":
        graph, declared, own_terms = _read_onnx(path)
        require(
            all(np.array_equal(given.get(name, value), value) for name, value in declared.items()),
            f"{path} says what it is fed, and that is something else. Leave out the contract.",
        )
        model = replace(_from_graph(path, "onnx", graph, b"", declared | given), terms=own_terms)
    elif kind in (".xml", ".bin"):
        graph, tensors = (path.with_suffix(each).read_bytes() for each in (".xml", ".bin"))
        model = _from_graph(path, "openvino", graph, tensors, given)
    else:
        require(
            input is None,
            f"A checkpoint is fed as its toolkit feeds it. Leave out {option('input')}, and give "
            f"{option('mean')} and {option('std')} if you changed them.",
        )
        from resight.workflows.checkpoints import read_checkpoint

        graph, contract = read_checkpoint(path, Path(config) if config else None, given)
        model = _measured(Foreign("onnx", contract, graph, b"", 0, origin=str(path)))
    if terms:
        model = replace(model, terms=(*model.terms, terms))
    classifier = model.classifier if isinstance(model, Trained) else None
    model = Embedder(model, "cpu").portable_model()
    if isinstance(model, Trained):
        model = replace(model, classifier=classifier)
    if Path(out).exists():
        earlier = read_model(out)
        require(
            earlier.is_same(model) or _shares_graph(earlier, model),
            f"{out} is another model, so it is left alone. Give another name.",
        )
        kept = tuple(dict.fromkeys(earlier.terms + model.terms))
        model = replace(model, terms=kept, calibration=earlier.calibration or model.calibration)
    model.save(out)
    return model


def _shares_graph(earlier: Model, model: Model) -> bool:
    """Whether one is the other, converted under a contract that is now being mended."""
    if not (isinstance(earlier, Foreign) and isinstance(model, Foreign)):
        return False
    is_same = (earlier.graph, earlier.tensors) == (model.graph, model.tensors)
    return is_same and not (earlier.correction or earlier.calibration)


def _is_own_model(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(1 << 20)
    return head[8:9] == b"{" and b'"__metadata__":{"resight"' in head


def _stated(
    input: Input | None,
    size: tuple[int, int] | None,
    mean: Sequence[float] | None,
    std: Sequence[float] | None,
    resize: str | None,
) -> dict[str, Any]:
    """The fields of the contract that the user gave."""
    fields: dict[str, Any] = {}
    if input is not None:
        choices = get_args(Input)
        require(input in choices, f"input is one of {', '.join(choices)}, not {input!r}.")
        channels, _, scale = input.partition("-")
        fields = {"channels": channels, "white": 255 if scale == "255" else 1}
        fields |= {"mean": (0, 0, 0), "std": (1, 1, 1)}
        if scale == "imagenet":
            fields |= {"mean": IMAGENET.mean, "std": IMAGENET.std}
    if size is not None:
        fields["height"], fields["width"] = size
    own = {"mean": mean, "std": std, "resize": resize}
    return fields | {name: value for name, value in own.items() if value is not None}


def _read_onnx(path: Path) -> tuple[bytes, dict[str, Any], tuple[str, ...]]:
    """The graph with its weights inside, and the contract and terms that `export` wrote into it."""
    import onnx

    try:
        proto = onnx.load(path)
    except Exception as error:  # protobuf's and the checker's errors share no class
        raise ResightError(f"{path} is not a whole ONNX file: {first_line(error)}") from None
    notes = {each.key: each.value for each in proto.metadata_props}
    declared: dict[str, Any] = {}
    if proto.producer_name == "resight" and (form := notes.get("input_form")):
        declared = _stated("rgb-255" if form == "bytes" else "rgb-1", None, None, None, None)
        if form == "normalised":
            declared |= {name: json.loads(notes[name]) for name in ("mean", "std")}
    return proto.SerializeToString(), declared, (notes["terms"],) if notes.get("terms") else ()


def _from_graph(
    path: Path,
    runtime: Literal["onnx", "openvino"],
    graph: bytes,
    tensors: bytes,
    fields: dict[str, Any],
) -> Model:
    with blamed_on(str(path)):
        opened = open_graph(runtime, graph, tensors)
    require(
        "channels" in fields,
        f"{path} does not say what it is fed, and a wrong guess would give wrong vectors with no "
        f"error. Look it up, and give it: {option('input', 'rgb-imagenet')} for torchreid's and "
        "BoxMOT's exports, rgb-255 for fast-reid's, bgr-255 for Intel's, or rgb-1 or bgr-1.",
    )
    require(
        opened.dtype != "u1" or (fields["white"] == 255 and not any(fields["mean"])),
        f"{path} takes bytes, so its input is rgb-255 or bgr-255, with no mean.",
    )
    for name, fixed in zip(("height", "width"), opened.size):
        require(
            fixed or name in fields,
            f"{path} takes any size. Give the one that it was trained at: "
            f"{option('size', (256, 128))}",
        )
        stated = fields.setdefault(name, fixed)
        require(fixed in (None, stated), f"{path} takes a {name} of {fixed}, not {stated}.")
    return _measured(Foreign(runtime, Contract(**fields), graph, tensors, 0, origin=str(path)))


def _measured(model: Foreign) -> Foreign:
    """The model with the length of its vectors, which running it shows."""
    runner = Runner(model, "cpu", exact=True, torch=False, reuse=False)
    picture = runner.prepare(np.full((1, 1, 3), 128, np.uint8))
    width = runner.run([picture], None, one_thread=False).shape[1]
    return replace(model, width=width)
