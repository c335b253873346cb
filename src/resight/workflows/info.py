"""What a gallery holds, or what a recipe or a model is."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.gallery.manifest import is_gallery
from resight.spec.modelfile import ModelSource, read_model

if TYPE_CHECKING:
    from resight.training.recipe import Recipe


def info(subject: "Recipe | ModelSource" = None) -> dict[str, Any]:
    """What a gallery holds, or the settings and cost of a recipe's or a model's network."""
    if isinstance(subject, str | os.PathLike) and is_gallery(Path(subject)):
        from resight.gallery.gallery import Gallery

        return Gallery(subject).info()
    from resight.models.network import measure
    from resight.training import presets
    from resight.training.recipe import Recipe, as_json

    if isinstance(subject, Recipe) or (isinstance(subject, str) and _names_recipe(subject)):
        recipe = presets.recipe(subject)
        return measure(recipe.model, recipe.block) | {"settings": as_json(recipe)}
    model = read_model(subject)
    custom = model.spec.attention.block == "custom"
    return {
        **({"parameters": None, "macs": None} if custom else measure(model.spec)),
        "fingerprint": model.fingerprint,
        "terms": list(model.terms),
        "int8": bool(model.ranges),
        "cameras": list(model.cameras),
        "calibrated_for": model.calibration and model.calibration["rate"],
        "settings": asdict(model.spec),
    }


def _names_recipe(name: str) -> bool:
    from resight.training import presets

    looks_like_model = os.path.exists(name) or "/" in name or name.endswith(".safetensors")
    return name in presets.RECIPES or ".py:" in name or not looks_like_model
