"""The jobs that need a GPU, most wanted first. Each reports its rows as they come."""

import math
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from unittest.mock import patch

import resight
from benchmarks import agreement, built_in, loops
from benchmarks.agreement import PAPERS
from benchmarks.harness import command, report
from benchmarks.shrink import shrunk
from resight.training.presets import Size, resized_recipe
from resight.training.step import STEPS_THAT_REPAY_COMPILING

MAIN_ROWS = ("Baseline+", "BCCA", "Both spatial terms", "BCD-Net")


class Lacking(Exception):
    """The job needs an option that was not given."""


@dataclass(frozen=True)
class Setup:
    data: Path
    """Market-1501's folder."""
    out: Path = Path("runs/gpu")
    """The folder for the runs, results.json and results.md."""
    elsewhere: tuple[Path, ...] = ()
    """VIPeR's and CUHK01's folders, for judging a new `general`."""
    video: Path | None = None
    """A short video of people, for checking detection on the device."""
    detector: str = "facebook/detr-resnet-50"
    """The detector for that video."""
    size: Literal["paper", "tiny"] = "paper"
    """Tiny networks need no GPU and no download, and only show that everything runs."""

    def recipe(self, name):
        return resized_recipe(resight.recipe(name), self.size)


def video(setup):
    if not setup.video:
        raise Lacking("--video")
    agreement.video(setup.video, setup.detector)


def scored(setup, name, aim, flip=False):
    """Train a recipe, and report its score at the last epoch."""
    run, recipe = setup.out / name, setup.recipe(name)
    begun, started = any(run.rglob("*.safetensors")), time.monotonic()
    model = resight.train(recipe, setup.data, run)
    took = "resumed, so not timed" if begun else f"{(time.monotonic() - started) / 60:.1f} minutes"
    what = f"`{name}`, seed {recipe.seed}{', mirrored' if flip else ''}"
    report(what, f"{_score(model, setup, flip)}; {took}. The aim is {aim}")
    return model


def _score(model, setup, flip=False):
    embedder = resight.load(model, runtime="torch")
    scores = resight.evaluate(embedder, setup.data, flip=flip)
    return f"{100 * scores.rank1:.2f} / {100 * scores.mAP:.2f}"


def sr_resnet50(setup):
    model = shrunk(scored(setup, "sr-resnet50", "95.43 / 88.30, within 0.3"), [setup.data])
    file = model.save(setup.out / "sr-resnet50.safetensors")
    size = f"{file.stat().st_size / 1e6:.0f} MB"
    report("The same with int8 weights", f"{_score(model, setup)}; {size}, in {file.name}")


def speed(setup):
    plain = loops.plain(setup.recipe("resnet50"), setup.data)
    report("A plain loop, `resnet50`", f"{plain:.0f} pictures/s")
    base = loops.ours(setup.recipe("resnet50"), setup.data)
    result = f"{base:.0f} pictures/s, {base / plain:.1f} × plain. The aim is 7"
    report("resight's step, `resnet50`", result)
    for name, aim in (("sr-resnet50", 0.8), ("bcdnet", 0.6)):
        rate = loops.ours(setup.recipe(name), setup.data)
        result = f"{rate:.0f} pictures/s, {rate / base:.0%} of that. The aim is {aim:.0%}"
        report(f"resight's step, `{name}`", result)


def general(setup):
    if not setup.elsewhere:
        raise Lacking("--elsewhere")
    built_in.main([setup.data], list(setup.elsewhere), setup.out / "general", size=setup.size)


def table(setup):
    epochs = 8 if setup.size == "paper" else 1
    options = {"size": setup.size, "epochs": epochs, "rows": MAIN_ROWS}
    for line in resight.reproduce("bcd-1", setup.data, setup.out / "table", **options).rows:
        if line["row"] in MAIN_ROWS:
            ours, paper = (f"{line[f'{of}rank1']} / {line[f'{of}mAP']}" for of in ("", "paper_"))
            what = f"Table I, {line['row']}, --epochs {epochs}, seed 0, mirrored"
            report(what, f"{ours}. The paper has {paper}")


def start_up(recipes: tuple[str, ...] = PAPERS, size: Size = "paper") -> None:
    """Time the shortest run that is compiled, from command to model, cold and then warm."""
    steps = STEPS_THAT_REPAY_COMPILING if size == "paper" else 4
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        data = resight.generate(folder / "set", 1200 if size == "paper" else 24)
        pictures = len(resight.read_dataset(data).train)
        for name in recipes:
            recipe = resized_recipe(resight.recipe(name), size)
            per_epoch = recipe.passes * (pictures // (recipe.people * recipe.pictures))
            (folder / "sized.py").write_text(
                "from resight.training import presets\n"
                f"recipe = presets.resized_recipe(presets.recipe({name!r}), {size!r})\n"
            )
            epochs = math.ceil(1000 * steps / per_epoch) / 1000
            options = "--data", data, "--epochs", epochs, "--ide", 0, "--no-evaluate"
            with patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=str(folder / f"{name}-cache")):
                for cache in ("cold", "warm"):
                    what = f"`{name}`, {steps:,} steps, a {cache} cache"
                    out = folder / f"{name}-{cache}"
                    command(what, "train", f"{folder / 'sized.py'}:recipe", *options, "--out", out)


JOBS = {
    "agreement": lambda setup: agreement.agreement(size=setup.size),
    "video": video,
    "sr-resnet50": sr_resnet50,
    "speed": speed,
    "general": general,
    "bcdnet": lambda setup: scored(setup, "bcdnet", "89.5 mAP, within 0.5", flip=True),
    "sprint": lambda setup: scored(setup, "sprint", "88 mAP in 3 minutes"),
    "best": lambda setup: scored(setup, "best", "96.0 / 90.5"),
    "table": table,
    "start-up": lambda setup: start_up(PAPERS if setup.size == "paper" else PAPERS[:1], setup.size),
}
