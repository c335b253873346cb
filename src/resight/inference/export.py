"""A model as one ONNX file, checked against the native network."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from resight.base import files
from resight.base.errors import require
from resight.base.progress import note_skipped
from resight.base.types import Array, StrPath
from resight.data import generated
from resight.data.own import list_files
from resight.data.pictures import decode_files, resized
from resight.data.samples import camera_name
from resight.inference.building import build_graph, with_int8
from resight.inference.embedder import Embedder
from resight.inference.graph import CONTRACTS, InputForm
from resight.inference.sessions import open_session
from resight.spec.modelfile import Model, ModelSource, read_model
from resight.spec.settings import Preprocessing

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


def export(
    model: ModelSource = None,
    out: StrPath = "model.onnx",
    *,
    input: InputForm = "unit",
    int8: bool = False,
    data: StrPath | None = None,
    camera: str | None = None,
) -> Exported:
    """Write an ONNX file with a dynamic batch, one input and one unit-length output.

    `int8` calibrates on the pictures under `data`, or uses the model's own ranges without it.
    """
    model, camera = read_model(model), camera_name(camera)
    settings = model.spec.input
    require(input in CONTRACTS, f"input is one of {', '.join(CONTRACTS)}, not {input!r}.")
    require(Path(out).suffix.lower() == ".onnx", f"The file's name must end in .onnx: {out}.")
    require(
        not model.cameras or camera is None or camera in model.cameras,
        f"The model has no camera {camera}. It knows {', '.join(model.cameras)}.",
    )
    require(data or model.ranges or not int8, "--int8 needs pictures to calibrate on: --data DIR.")
    model = replace(model, weights=model.weights_for(camera), cameras={})
    pictures = _sample(data, settings) if data else _drawn(settings)
    held = min(CHECK_PICTURES, len(pictures) // 2) if data else len(pictures)
    if int8 and data:
        model = with_int8(model, pictures[held:])

    proto = build_graph(model, int8=int8).to_onnx(settings, input)
    contract = CONTRACTS[input].replace("height", str(settings.height))
    contract = contract.replace("width", str(settings.width))
    precision = "int8" if int8 else "float32"
    metadata = {
        "input": contract,
        "input_form": input,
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
    cosines = _agreement(content, model, pictures[:held], input)
    require(
        (cosines.mean() if int8 else cosines.min()) >= LEAST_COSINE[int8],
        f"The export's vectors have a cosine of only {cosines.mean():.4f} with the model's, so "
        "nothing was written." + " Export without --int8." * int8,
    )
    files.write(out, content)
    mean, least = float(cosines.mean()), float(cosines.min())
    return Exported(str(out), contract, precision, len(content) / 1e6, mean, least, model.terms)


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


def _agreement(content: bytes, model: Model, pictures: Array, form: InputForm) -> Array:
    """Feed the file by its stated contract, at two batch sizes."""
    settings, inputs = model.spec.input, pictures
    if form != "bytes":
        scaled = pictures / 255
        scaled = (scaled - settings.mean) / settings.std if form == "normalised" else scaled
        inputs = scaled.transpose(0, 3, 1, 2).astype(np.float32)
    session = open_session(content)
    found = [session.run(None, {"images": batch})[0] for batch in (inputs[:1], inputs[1:])]
    custom = model.spec.attention.block == "custom"
    native = Embedder(model, "cpu", "float32", "auto" if custom else "torch")
    cosines: Array = np.vecdot(np.concatenate(found), native.embed(pictures))
    return cosines
