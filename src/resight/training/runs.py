"""A run folder belongs to one recipe and one set of pictures."""

import json
from pathlib import Path
from typing import Any

from resight.base import files
from resight.base.errors import require
from resight.spec.modelfile import FILE_NAME
from resight.spec.settings import flattened

SETTINGS = "settings.json"


def claim(run: Path, settings: dict[str, Any]) -> bool:
    """Record the settings, or check them against the folder's. Returns whether it is finished."""
    finished = (run / FILE_NAME).exists()
    if (run / SETTINGS).exists():
        try:
            before = flattened(json.loads((run / SETTINGS).read_text(encoding="utf-8")))
        except (ValueError, AttributeError):
            before = {}
        require("recipe.seed" in before, f"{run / SETTINGS} is not a run's. Choose another --out.")
        changes = [
            f"{name} was {before[name]!r} and is now {value!r}"
            for name, value in flattened(settings).items()
            if before.get(name, value) != value
        ]
        if not changes:
            return finished
        # A run that stopped before it saved anything has nothing to lose.
        require(
            not any(run.rglob("*.safetensors")),
            f"{run} holds a different run: {'; '.join(changes[:3])}. Choose another --out.",
        )
    require(not finished, f"{run} already holds a model. Choose another --out.")
    files.write_json(run / SETTINGS, settings)
    return False
