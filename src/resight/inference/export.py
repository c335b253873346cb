"""A model as one ONNX file, checked against the native network."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from resight.base import files
from resight.base.errors import option, require
from resight.base.progress import note_skipped
from resight.base.types import Array, StrPath
from resight.data import generated
from resight.data.own import list_files
from resight.data.pictures import decode_files, normalised, resized
from resight.data.samples import camera_name
from resight.inference.graph import CONTRACTS, Graph, InputForm
from resight.inference.model_graphs import build_graph, with_int8
from resight.inference.sessions import open_session
from resight.inference.targets import NO_TARGET, TARGETS, Target
from resight.inference.tracing import graph_of
from resight.spec.finding import ModelSource, read_model
from resight.spec.model import Trained
from resight.spec.settings import IMAGENET, Preprocessing

CALIBRATION_PICTURES, CHECK_PICTURES = 128, 32
LEAST_COSINE = {False: 0.9999, True: 0.95}
"""An export that agrees with the native model less than this is refused, in float32 and in int8."""


@dataclass(frozen=True)
class Exported:
    path: str
    input: str
    """What the file's one input expects."""
    precision: str
    megabytes: float
    mean_cosine: float
    """Agreement with the native float32 model, on pictures that did not calibrate it."""
    least_cosine: float
    terms: tuple[str, ...]
    usage: str
    """How to use the file."""


def export(
    model: ModelSource = None,
    out: StrPath = "model.onnx",
    *,
    target: Target | None = None,
    input: InputForm | None = None,
    int8: bool = False,
    data: StrPath | None = None,
    camera: str | None = None,
) -> Exported:
    """Write an ONNX file with a dynamic batch, one input and one unit-length output.

    Args:
        model: One of resight's own networks.
        out: The file to write.
        target: The tracker that will load it, which decides the input.
        input: What it is fed, if it is for your own code. The default is "unit".
        int8: Quantise it, on the pictures under `data` or else by the model's own ranges.
        data: A folder of pictures, to calibrate int8 on and to check the file with.
        camera: The camera of an adapted model that it is for.

    Example:
        >>> print(export(out="reid.onnx", target="boxmot").usage)  # doctest: +SKIP
    """
    model, camera = read_model(model).trainable("export"), camera_name(camera)
    settings = model.spec.input
    require(target in (None, *TARGETS), f"target is one of {', '.join(TARGETS)}, not {target!r}.")
    form = TARGETS[target].form if target else input or "unit"
    require(form in CONTRACTS, f"input is one of {', '.join(CONTRACTS)}, not {input!r}.")
    require(input in (None, form), f"{target} feeds {form}. Leave out {option('input')}.")
    require(
        target != "boxmot" or (settings.mean, settings.std) == (IMAGENET.mean, IMAGENET.std),
        "BoxMOT always applies ImageNet's mean and deviation, and this model has its own.",
    )
    require(
        target != "deepstream" or not int8,
        "DeepStream's TensorRT reads only symmetric int8, and resight's is not. "
        f"Leave out {option('int8')}.",
    )
    require(Path(out).suffix.lower() == ".onnx", f"The file's name must end in .onnx: {out}.")
    require(
        not model.cameras or camera is None or camera in model.cameras,
        f"The model has no camera {camera}. It knows {', '.join(model.cameras)}.",
    )
    require(data or model.ranges or not int8, "--int8 needs pictures to calibrate on: --data DIR.")
    model = replace(model, weights=model.weights_for(camera), camera_weights={})
    pictures = _sample(data, settings) if data else _drawn(settings)
    held = min(CHECK_PICTURES, len(pictures) // 2) if data else len(pictures)
    if int8 and data:
        model = with_int8(model, pictures[held:])

    graph = build_graph(model, int8=int8)
    if model.correction:
        graph.correct(model.correction.centres_of([camera])[0], model.correction.whitening)
    proto = graph.to_onnx(settings, form)
    contract = CONTRACTS[form].replace("height", str(settings.height))
    contract = contract.replace("width", str(settings.width))
    precision = "int8" if int8 else "float32"
    metadata = {
        "input": contract,
        "input_form": form,
        "resize": "bilinear, to the full size, with no padding",
        "mean": json.dumps(settings.mean),
        "std": json.dumps(settings.std),
        "output": "float32 [batch, dimensions], unit length",
        "precision": precision,
        "camera": camera or "",
        "terms": " ".join(model.terms),
    }
    onnx.helper.set_model_props(proto, metadata)
    content = proto.SerializeToString()
    cosines = _agreement(content, model, camera, pictures[:held], form)
    require(
        (cosines.mean() if int8 else cosines.min()) >= LEAST_COSINE[int8],
        f"The export's vectors have a cosine of only {cosines.mean():.4f} with the model's, so "
        f"nothing was written.{' Export without --int8.' if int8 else ''}",
    )
    files.write(out, content)
    usage = TARGETS[target].usage if target else NO_TARGET
    usage = usage.format(
        path=out, height=settings.height, width=settings.width, size=model.dimensions
    )
    mean, least = float(cosines.mean()), float(cosines.min())
    return Exported(
        str(out), contract, precision, len(content) / 1e6, mean, least, model.terms, usage
    )


def _sample(data: StrPath, settings: Preprocessing) -> Array:
    paths = [sample.path for sample in list_files(data)]
    order = np.random.default_rng(0).permutation(len(paths))[
        : CALIBRATION_PICTURES + CHECK_PICTURES
    ]
    skipped: dict[str, str] = {}
    pictures = list(decode_files((paths[number] for number in order), settings.size, skipped))
    note_skipped(skipped)
    require(len(pictures) >= 8, f"{data} has {len(pictures)} readable pictures; 8 are needed.")
    return np.stack(pictures)


def _drawn(settings: Preprocessing) -> Array:
    rng, camera = np.random.default_rng(0), generated.make_camera(0, 0)
    people = (generated.make_person(0, number) for number in range(5))
    return np.stack([resized(generated.photograph(p, camera, rng), settings.size) for p in people])


def _agreement(
    content: bytes, model: Trained, camera: str | None, pictures: Array, form: InputForm
) -> Array:
    """Feed the file by its stated contract, at two batch sizes, beside the traced graph."""
    settings, inputs = model.spec.input, pictures
    if form == "normalised":
        inputs = normalised(pictures, settings.mean, settings.std)
    elif form != "bytes":
        inputs = normalised(pictures, mean=(0, 0, 0), std=(1, 1, 1))
    session = open_session(content)
    found = [session.run(None, {"images": batch})[0] for batch in (inputs[:1], inputs[1:])]
    traced = Graph(graph_of(model), model.weights).to_onnx(settings, "bytes")
    (native,) = open_session(traced.SerializeToString()).run(None, {"images": pictures})
    if model.correction:
        native = model.correction.apply(native, [camera] * len(native))
    cosines: Array = np.vecdot(np.concatenate(found), native)
    return cosines
