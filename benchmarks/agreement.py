"""Checks that a device's fast paths give what the plain ones do. They run on a CPU too."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import resight
from benchmarks.harness import report
from benchmarks.loops import LONG_RUN, Job
from resight.training import checkpoint, loop
from resight.training.presets import Size, resized_recipe
from resight.training.step import Replayed

PAPERS = ("resnet50", "sr-resnet50", "bcdnet")
TOLERANCE = 0.05
"""Half precision and cuDNN's choice of kernels move the losses by less than this share."""
STEP_TOLERANCE = 0.25
"""They move the length of a step by less than this one."""
RATES = [0.1] * (Replayed.PLAIN_RUNS + 1) + [0.2, 0.05] * 2
"""They change once a CUDA graph is recorded, so a graph that holds on to one rate is found out."""


class Disagreement(SystemExit):
    """A check failed."""


def expect(what, gap, most):
    report(what, f"{gap:.5f}")
    if not gap <= most:
        raise Disagreement(f"{what}: {gap} is over {most}.")


def walk(recipe, data, steps, fast):
    """The loss of each of a few steps, and how far each moved the weights."""
    job = Job(recipe, data, len(RATES))
    step = job.step(steps, fast)

    def weights():
        return torch.cat([each.detach().flatten() for each in step.model.parameters()])

    losses, lengths, before = [], [], weights()
    for terms in job.our_losses(step, RATES):
        after = weights()
        losses.append(terms.sum().item())
        lengths.append((after - before).norm().item())
        before = after
    return np.array(losses), np.array(lengths)


def check_steps(name, recipe, data):
    losses, lengths = walk(recipe, data, 1, fast=False)
    # GradScaler may skip the first steps, on every path alike.
    if not lengths[-1] > 0:
        raise Disagreement(f"`{name}`: an eager step leaves the weights as they were.")
    for path, steps in (("graphed", 1), ("compiled", LONG_RUN)):
        own_losses, own_lengths = walk(recipe, data, steps, fast=True)
        what = f"`{name}`, {path} against eager"
        expect(f"{what}: the losses' gap", np.abs(own_losses / losses - 1).max(), TOLERANCE)
        gap = np.abs(own_lengths - lengths).max() / lengths.max()
        expect(f"{what}: the gap in the steps' lengths", gap, STEP_TOLERANCE)


def resumed(recipe, data, run):
    """Train, with a stop at the first checkpoint."""

    def save_and_stop(*arguments):
        checkpoint.save_checkpoint(*arguments)
        raise InterruptedError

    try:
        with patch.object(loop, "save_checkpoint", save_and_stop):
            resight.train(recipe, data, run)
    except InterruptedError:
        return resight.train(recipe, data, run)
    raise Disagreement("The run ended without a checkpoint.")


def check_models(name, recipe, data, folder):
    def embed(model, *options):
        return resight.load(model, *options, runtime="torch").embed(sorted(data.glob("query/*")))

    model = resight.train(recipe, data, folder / name)
    exact = embed(model, "cpu")
    others = {
        "resumed against unbroken": (resumed(recipe, data, folder / f"{name}-2"), TOLERANCE),
        "the device against a CPU": (model, 0.001),
    }
    for what, (other, most) in others.items():
        expect(f"`{name}`, {what}: 1 - cosine", 1 - np.vecdot(embed(other), exact).mean(), most)


def agreement(recipes: tuple[str, ...] = PAPERS, size: Size = "paper") -> None:
    """Check graphed and compiled steps, resuming and half precision against their plain forms."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        data = resight.generate(folder / "set", 12 if size == "tiny" else 60)
        for name in recipes:
            recipe = resized_recipe(resight.recipe(name), size)
            recipe = recipe.changed({"weights": "random", "epochs": 2, "passes": 1, "ide": 0})
            check_steps(name, recipe, data)
            check_models(name, recipe, data, folder)


def video(file: Path, detector: str = "facebook/detr-resnet-50") -> None:
    """Check that indexing a short video of people on the device finds the tracks that a CPU does.

    Args:
        file: The video.
        detector: An ONNX detector runs on the CPU either way, and a transformers model does not.
    """
    with tempfile.TemporaryDirectory() as temporary:
        settings = resight.VideoSettings(detector=detector)
        on_cpu, on_device = (
            resight.Gallery(Path(temporary, str(device)), device=device).add(file, video=settings)
            for device in ("cpu", None)
        )
    if not on_cpu.tracks:
        raise Disagreement(f"Nobody is found in {file}, so it checks nothing.")
    gap = abs(on_device.tracks / on_cpu.tracks - 1)
    expect(f"A video's {on_cpu.tracks} tracks, the device against a CPU: the gap", gap, 0.2)
