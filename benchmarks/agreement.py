"""What to run first on a new accelerator: python -m benchmarks.gpu CHECK

It needs only the libraries that training does, and it runs on a CPU too.
"""

import os
import tempfile
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import tyro

import resight
from benchmarks.harness import command, report
from benchmarks.loops import LONG_RUN, Job
from resight.training import checkpoint, loop
from resight.training.presets import Size, resized_recipe
from resight.training.step import STEPS_THAT_REPAY_COMPILING, Replayed

PAPERS = ("resnet50", "sr-resnet50", "bcdnet")
TOLERANCE = 0.05
"""Half precision and cuDNN's choice of kernels move the losses by less than this share."""


def expect(what, gap, most):
    report(what, f"{gap:.5f}")
    if not gap <= most:
        raise SystemExit(f"{what}: {gap} is over {most}.")


def step_losses(recipe, data, steps, fast):
    job = Job(recipe, data)
    losses = islice(job.our_losses(steps, fast), 3 * Replayed.PLAIN_RUNS)
    return torch.stack(list(losses)).sum(dim=1).cpu()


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
    raise SystemExit("The run ended without a checkpoint.")


def agreement(recipes: tuple[str, ...] = PAPERS, size: Size = "paper") -> None:
    """Check graphed and compiled steps, resuming and half precision against their plain forms."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        data = resight.generate(folder / "set", 60)
        queries = sorted(data.glob("query/*"))
        for name in recipes:
            recipe = resized_recipe(resight.recipe(name), size)
            recipe = recipe.changed({"weights": "random", "epochs": 2, "passes": 1, "ide": 0})
            eager = step_losses(recipe, data, 1, fast=False)
            for path, steps in (("graphed", 1), ("compiled", LONG_RUN)):
                gap = (step_losses(recipe, data, steps, fast=True) / eager - 1).abs().max()
                expect(f"`{name}`, {path} against eager: the losses' gap", float(gap), TOLERANCE)

            def embed(model, *options):
                return resight.load(model, *options, runtime="torch").embed(queries)

            model = resight.train(recipe, data, folder / name)
            exact = embed(model, "cpu")
            others = {
                "resumed against unbroken": (
                    resumed(recipe, data, folder / f"{name}-2"),
                    TOLERANCE,
                ),
                "the device against a CPU": (model, 0.001),
            }
            for what, (other, most) in others.items():
                gap = 1 - np.vecdot(embed(other), exact).mean()
                expect(f"`{name}`, {what}: 1 - cosine", float(gap), most)


def start_up(recipes: tuple[str, ...] = PAPERS) -> None:
    """Time the shortest run that is compiled, from command to model, cold and then warm."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        data = resight.generate(folder / "set", 1200)
        for name in recipes:
            recipe = resight.recipe(name)
            per_epoch = recipe.passes * (9600 // (recipe.people * recipe.pictures))
            epochs = STEPS_THAT_REPAY_COMPILING / per_epoch
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / f"{name}-cache")
            options = "--data", data, "--epochs", epochs, "--ide", 0, "--no-evaluate"
            for cache in ("cold", "warm"):
                what = f"`{name}`, {STEPS_THAT_REPAY_COMPILING:,} steps, a {cache} cache"
                command(what, "train", name, *options, "--out", folder / f"{name}-{cache}")


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"agreement": agreement, "start-up": start_up})
