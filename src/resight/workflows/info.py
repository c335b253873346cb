"""What a recipe or a model is, and what it costs."""

import os
from dataclasses import asdict
from typing import Any

from resight.models.network import measure
from resight.spec.modelfile import ModelSource, read_model
from resight.training import presets
from resight.training.recipe import Recipe, as_json


def info(subject: Recipe | ModelSource = None) -> dict[str, Any]:
    """Settings, parameters and multiply-accumulates of the network that embeds."""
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
    looks_like_model = os.path.exists(name) or "/" in name or name.endswith(".safetensors")
    return name in presets.RECIPES or ".py:" in name or not looks_like_model
