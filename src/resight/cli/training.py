"""`resight train RECIPE`, whose options are the recipe's own settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

import resight
from resight.cli.options import Device, Folders, Json, Split
from resight.cli.printing import show
from resight.data.checks import scoring_obstacle
from resight.spec.modelfile import FILE_NAME
from resight.training.presets import recipe as find_recipe
from resight.training.recipe import MEMORY, Recipe


def train_with(name: str) -> Callable[..., None]:
    preset = find_recipe(name)

    def train(
        data: list[Path],
        out: Path,
        recipe: Annotated[Recipe, arg(name="")] = preset,
        folders: Folders = "person",
        split: Split = None,
        memory: float = MEMORY,
        no_evaluate: bool = False,
        device: Device = None,
        json: Json = False,
    ) -> None:
        """Train, write OUT/model.safetensors, and score it. The same command again resumes.

        Args:
            data: Folders or CSV files, trained on together.
            out: The run folder.
            memory: Gigabytes of decoded pictures to keep in memory. A larger set is streamed.
            no_evaluate: Do not score the model afterwards.
        """
        datasets = [resight.read_dataset(path, folders, split=split) for path in data]
        model = resight.train(recipe, datasets, out, device=device, memory=memory)
        scores = {
            str(path): resight.evaluate(model, dataset, device=device)
            for path, dataset in zip(data, datasets)
            if not no_evaluate and not scoring_obstacle(dataset)
        }
        file = out / FILE_NAME
        lines = [f"Wrote {file}", *(f"{path}: {result}" for path, result in scores.items())]
        value = {"model": str(file), "scores": {path: s.as_dict() for path, s in scores.items()}}
        show(value, "\n".join(lines), json)

    return train
