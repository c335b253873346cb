"""Try for a better built-in model: python -m benchmarks.built_in --help"""

from pathlib import Path
from typing import Literal

import tyro

import resight
from benchmarks.harness import report
from benchmarks.shrink import shrunk
from resight.spec.named import NAMED

GAIN, COST = 3, 1.3
"""A new model must gain this much mAP on every set, at no more than this times the cost."""
LARGER = {"model.input.height": 210, "model.input.width": 98}
TEACHER = {"model.backbone": "vit_base_patch14_dinov2.lvd142m", "model.dimensions": 0}
TINY = {"model.backbone": "test_vit", "model.input.height": 96, "model.input.width": 32}
TINY |= {"weights": "random", "model.dimensions": 0, "people": 8, "epochs": 1}


def main(
    data: list[Path],
    elsewhere: list[Path],
    out: Path,
    epochs: float = 30,
    size: Literal["paper", "tiny"] = "paper",
) -> None:
    """Train `general` at a larger input under a larger teacher, and score it beside the built-in.

    Args:
        data: The sets to train on, such as Market-1501.
        elsewhere: Test sets from other cameras, such as VIPeR and CUHK01.
        out: The folder for both runs. If the new model wins, it gets a general.safetensors.
        epochs: The length of each run.
        size: Tiny networks need no download, and only show that this runs.
    """
    recipe = resight.recipe("general", LARGER | {"epochs": epochs})
    small = TINY if size == "tiny" else {}
    resight.train(recipe.changed(TEACHER | small), data, out / "teacher")
    taught = {"teacher": str(out / "teacher"), "losses.distill": 200}
    model = shrunk(resight.train(recipe.changed(taught | small), data, out / "pupil"), data)

    cost = resight.info(model)["macs"] / resight.info()["macs"]
    report("A new `general`: its cost", f"{cost:.2f} × the built-in model's")
    gains = []
    for test in elsewhere:
        old, new = (100 * resight.evaluate(each, test, device="cpu").mAP for each in (None, model))
        report(f"Its mAP on {test.name}, in int8", f"{new:.1f}; the built-in model has {old:.1f}")
        gains.append(new - old)
    wins = min(gains) >= GAIN and cost <= COST
    report(f"It gains {GAIN} mAP on each, at up to {COST} × the cost", "yes" if wins else "no")
    if wins:
        built_in = NAMED["general"].file
        print(f"Copy {model.save(out / built_in.name)} over {built_in}.")


if __name__ == "__main__":
    tyro.cli(main)
