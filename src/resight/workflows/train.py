"""From a recipe and data sets to a model in a run folder."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from resight.base import files, processes
from resight.base.errors import first_line, require
from resight.base.progress import note, note_skipped
from resight.base.types import StrPath
from resight.data.checks import problems, unreadable
from resight.data.own import Folders
from resight.data.provenance import marks
from resight.data.samples import Dataset, digest
from resight.inference.tracing import graph_of, trace
from resight.models.devices import pick_device
from resight.models.network import Network, measure
from resight.spec.finding import read_model
from resight.spec.model import Trained
from resight.spec.modelfile import FILE_NAME
from resight.training import checkpoint, presets, runs
from resight.training.recipe import MEMORY, Recipe, as_json
from resight.training.store import PictureStore
from resight.training.supervised import Labels, fitted_batch, train_network
from resight.workflows.datasets import read_dataset
from resight.workflows.starting import say_start


def train(
    recipe: str | Recipe,
    data: StrPath | Dataset | Sequence[StrPath | Dataset],
    out: StrPath,
    *,
    device: str | None = None,
    folders: Folders = "person",
    memory: float = MEMORY,
    **changes: Any,
) -> Trained:
    """Train, and write `out/model.safetensors`. The same call again resumes.

    Args:
        recipe: A recipe or its name.
        data: One or more data sets, trained on together.
        out: The run folder.
        device: cpu, cuda, cuda:N or mps. The default is the best here.
        folders: What subfolders stand for, "person" or "camera".
        memory: Gigabytes of decoded pictures to keep. A larger set is read from its files.
        changes: Settings of the recipe, as in `epochs=10`.

    Example:
        >>> model = train("bcdnet", "market", "runs/bcd", epochs=20)  # doctest: +SKIP
    """
    recipe = presets.recipe(recipe, changes)
    require(
        bool(recipe.teacher) == bool(recipe.losses.distill),
        "Distillation needs both --teacher MODEL and a --losses.distill above 0.",
    )
    init = read_model(recipe.init).trainable("Fine-tuning") if recipe.init else None
    teacher = read_model(recipe.teacher).trainable("A teacher") if recipe.teacher else None
    recipe = replace(recipe, model=replace(init.spec if init else recipe.model, projection=False))
    recipe = replace(recipe, lr=recipe.peak_lr)
    measure(recipe.model, recipe.block)  # refuses a network that cannot be built
    sources = [data] if isinstance(data, str | os.PathLike | Dataset) else data
    datasets = [read_dataset(source, folders) for source in sources]
    recipe = fitted_batch(recipe, sum(len({s.person for s in each.train}) for each in datasets))

    run = Path(out)
    with ExitStack() as stack:

        def claim() -> bool:
            stack.enter_context(files.sole_writer(run))
            return runs.claim(run, run_settings(recipe, datasets, init, teacher))

        if processes.on_lead(claim):
            note(f"{run} is already trained.")
            return read_model(run).trainable("Training")

        if recipe.block:  # better to learn now if its graph cannot be made
            untrained = Network(recipe.model, block=recipe.block).weights()
            trace(Trained(recipe.model, untrained), recipe.block)
        paths = [sample.path for dataset in datasets for sample in dataset.train]
        store = PictureStore(paths, recipe.model.input.size, pick_device(device), memory)
        checked = [_checked(dataset, store.skipped) for dataset in datasets]
        # Two sets never share a person, whatever their ids.
        people = [(number, s.person) for number, each in enumerate(checked) for s in each.train]
        classes = {person: label for label, person in enumerate(dict.fromkeys(people))}
        cameras = [sample.camera or "" for each in checked for sample in each.train]
        labels = Labels(
            np.array([classes[person] for person in people]),
            np.unique(cameras, return_inverse=True)[1],
            np.array([number for number, _ in classes]),
        )
        if recipe.epochs:
            note(f"Training on {len(people)} pictures of {len(classes)} people, on {store.device}.")
            say_start(labels.people, recipe.pictures, init)

        parents = [model for model in (init, teacher) if model]
        origins: list[Dataset | Trained] = [*datasets, *parents]
        terms = list(dict.fromkeys(term for origin in origins for term in origin.terms))
        fitted = fitted_batch(recipe, len(classes))
        model = train_network(fitted, store, labels, run, init, teacher, terms)
        seen = marks(datasets)
        seen += [key for parent in parents for key in parent.trained_on]
        graph = processes.on_lead(lambda: _graph(model, recipe))
        model = replace(model, trained_on=tuple(seen), graph=graph)
        processes.on_lead(lambda: _finish(run, model))
    return model


def run_settings(
    recipe: Recipe,
    datasets: list[Dataset],
    init: Trained | None = None,
    teacher: Trained | None = None,
) -> dict[str, Any]:
    """What makes two runs the same. Moving the data or a starting model changes nothing."""
    models = {"init": init and init.fingerprint, "teacher": teacher and teacher.fingerprint}
    train = [sample for dataset in datasets for sample in dataset.train]
    return {
        "recipe": as_json(recipe) | models,
        "data": {
            "layouts": [dataset.layout for dataset in datasets],
            "pictures": len(train),
            "digest": digest((os.path.basename(s.path), s.person, _size(s.path)) for s in train),
        },
    }


def _graph(model: Trained, recipe: Recipe) -> bytes | None:
    """With its graph, a model runs without PyTorch, and without the code of its own block."""
    if recipe.block:
        return trace(model, recipe.block)
    try:
        return graph_of(model)
    except RuntimeError as error:
        note(f"This network has no ONNX form, so only PyTorch can run it: {first_line(error)}")
        return None


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


def _checked(dataset: Dataset, bad_in_training: dict[str, str]) -> Dataset:
    """The checks of `resight data`, said before the first step."""
    bad = {s.path: bad_in_training[s.path] for s in dataset.train if s.path in bad_in_training}
    dataset = dataset.without(bad | unreadable(dataset.query + dataset.gallery))
    note_skipped(dataset.skipped)
    for remark in (*dataset.notes, *problems(dataset)):
        note(f"{dataset.layout}: {remark}")
    return dataset


def _finish(run: Path, model: Trained) -> None:
    model.save(run / FILE_NAME)
    (run / checkpoint.FILE_NAME).unlink(missing_ok=True)
