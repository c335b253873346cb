"""The training loop, for every model, device and number of processes."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from resight.base import processes
from resight.base.errors import ResightError
from resight.base.progress import note, progress, speed_text
from resight.base.types import Array
from resight.training.augment import draws_for
from resight.training.checkpoint import FILE_NAME, load_checkpoint, save_checkpoint
from resight.training.objective import Objective
from resight.training.recipe import Recipe
from resight.training.step import Step
from resight.training.store import PictureStore
from resight.training.tuning import tuned

Plan = Callable[[np.random.Generator], tuple[Array, Array]]
"""Draws one pass: picture numbers and their labels, each [steps, batch]."""

REPORT_EVERY = 50
"""The most steps between looks at the losses. A look waits for the device."""
CHECKPOINT_SHARE = 0.05
"""The share of the time that writing checkpoints may take."""


def fit(
    objective: Objective,
    recipe: Recipe,
    store: PictureStore,
    plan: Plan,
    steps_per_pass: int,
    steps: int,
    run: Path | None = None,
) -> None:
    """Train in place. With a `run` folder, log curves, keep a checkpoint and resume from it."""
    step = Step(objective, recipe, store.device, steps)
    done = 0
    if run and (run / FILE_NAME).exists():
        done = load_checkpoint(run / FILE_NAME, objective, step.optimizer)
        note(f"Resuming from step {done} of {steps}.")
    batch, passes = recipe.people * recipe.pictures, -(-steps // steps_per_pass)
    mine = list(processes.share(range(batch)))
    report_every, next_checkpoint = min(REPORT_EVERY, max(4, steps // 20)), 0.0

    with ExitStack() as stack:
        stack.enter_context(tuned(store.device))
        advance = stack.enter_context(progress("Training", steps * batch, done=done * batch))
        curves = None
        if run and processes.is_lead():
            from torch.utils.tensorboard.writer import SummaryWriter

            curves = stack.enter_context(SummaryWriter(run / "curves", purge_step=done + 1))

        while done < steps:
            # Each pass is drawn whole from its own seed, so a resumed run sees the same batches.
            number, skip = divmod(done, steps_per_pass)
            rng = np.random.default_rng([recipe.seed, number])
            shape = steps_per_pass, batch, draws_for(recipe.augment)
            drawn = *plan(rng), rng.random(shape, np.float32)
            # Unlike an index, `take` gives a step's row the same strides in every pass.
            numbers, *rest = (array[skip : skip + steps - done].take(mine, 1) for array in drawn)
            labels, draws = (torch.as_tensor(array, device=store.device) for array in rest)
            started, stop = time.monotonic(), done + len(numbers)
            unseen, means = [], []

            for inputs in zip(store.batches(numbers), labels, draws):
                rate = recipe.rate(done, steps)
                unseen.append(step(*inputs, rate))
                done += 1
                advance(batch)
                if done % report_every and done < stop:
                    continue
                means.append(_checked_means(unseen, step.names, done))
                unseen = []
                if curves:
                    for name, value in zip(step.names, means[-1]):
                        curves.add_scalar(f"loss/{name}", value, done)
                    curves.add_scalar("lr", rate * recipe.peak_lr, done)
                now = time.monotonic()
                if (
                    run
                    and curves
                    and done < steps
                    and now >= next_checkpoint
                    and _finite(objective)
                ):
                    save_checkpoint(run / FILE_NAME, done, objective, step.optimizer)
                    next_checkpoint = now + (time.monotonic() - now) / CHECKPOINT_SHARE

            losses = "  ".join(f"{n} {v:.3f}" for n, v in zip(step.names, np.mean(means, axis=0)))
            speed = len(numbers) * batch / (time.monotonic() - started)
            note(f"Pass {number + 1}/{passes}  {losses}  {speed_text(speed)}")
    if not _finite(objective):
        raise ResightError("The weights became NaN in the last step. Try a lower --lr.")


def _checked_means(steps: list[Tensor], names: list[str], done: int) -> Array:
    """Each term's mean over the steps and the processes. Stops the run if one is not finite."""
    values: Array = np.mean(processes.gather(torch.stack(steps).cpu().numpy()), axis=0)
    for offset, term in np.argwhere(~np.isfinite(values))[:1]:
        raise ResightError(
            f"The {names[term]} loss became {values[offset, term]} at step "
            f"{done - len(values) + offset + 1}. The last good checkpoint is kept. "
            "Try a lower --lr, in a new run folder."
        )
    means: Array = values.mean(axis=0)
    return means


def _finite(objective: Objective) -> bool:
    return bool(torch.stack([p.detach().sum() for p in objective.parameters()]).isfinite().all())
