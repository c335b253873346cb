"""The trackers that an export can be for: what each feeds a model, and how each is told of one."""

from typing import Literal, NamedTuple

from resight.inference.graph import InputForm

Target = Literal["boxmot", "ultralytics", "deepstream"]


class Needs(NamedTuple):
    form: InputForm
    usage: str


TARGETS: dict[Target, Needs] = {
    "boxmot": Needs(
        "normalised",
        "Give BoxMOT this file as its re-ID model:\n"
        "  boxmot track --reid {path} ...\n"
        "  BotSort(reid_weights='{path}')\n"
        "Leave its preprocessing at the plain resize.",
    ),
    "ultralytics": Needs(
        "unit",
        "In the tracker's YAML file, such as botsort.yaml, set:\n"
        "  with_reid: True\n"
        "  model: {path}\n"
        "ultralytics widens each box by 2% and 10 pixels, so its vectors differ somewhat from "
        "resight's.\nCompare them with each other, and not with a gallery's.",
    ),
    "deepstream": Needs(
        "unit",
        "In the ReID section of the tracker's YAML file, set:\n"
        "  onnxFile: {path}\n"
        "  inferDims: [3, {height}, {width}]\n"
        "  reidFeatureSize: {size}\n"
        "  inputOrder: 0\n"
        "  colorFormat: 0\n"
        "  offsets: [0.0, 0.0, 0.0]\n"
        "  netScaleFactor: 0.0039215686\n"
        "  keepAspc: 0",
    ),
}
NO_TARGET = (
    "Any other input gives wrong vectors and no error, and BoxMOT feeds another. For a tracker, "
    "export with --for boxmot, ultralytics or deepstream."
)
