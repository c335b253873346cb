"""What a gallery or a data set holds, or what a recipe or a model is."""

import json
import os
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.base.downloads import Download
from resight.base.types import StrPath
from resight.data.checks import describe
from resight.data.pictures import find_files
from resight.data.provenance import training_sets
from resight.data.sequences import find_sequences
from resight.gallery.manifest import is_gallery
from resight.inference.tracing import cached
from resight.spec.finding import ModelSource, read_model
from resight.spec.model import Foreign, Model, Trained
from resight.spec.modelfile import FILE_NAME
from resight.spec.named import NAMED, Named
from resight.spec.settings import ModelSpec
from resight.workflows.datasets import read_dataset

if TYPE_CHECKING:
    from resight.training.recipe import Recipe


def info(subject: "Recipe | ModelSource" = None) -> dict[str, Any]:
    """What a gallery or a data set holds, or the settings and cost of a recipe or a model.

    Args:
        subject: Its name or path, or the thing itself.

    Example:
        >>> info("site")["people"]
        12
    """
    if isinstance(subject, str | os.PathLike) and is_gallery(Path(subject)):
        from resight.gallery.gallery import Gallery

        return Gallery(subject).info()
    if isinstance(subject, str | os.PathLike) and _is_dataset(subject):
        return describe(read_dataset(subject))
    from resight.training import presets
    from resight.training.recipe import Recipe, as_json

    if isinstance(subject, Recipe) or (isinstance(subject, str) and _names_recipe(subject)):
        recipe = presets.recipe(subject)
        named = NAMED.get(subject) if isinstance(subject, str) else None
        namesake = _model_info(read_model(named.name)) if named and named.is_at_hand else {}
        return namesake | _cost(recipe.model, recipe.block) | {"settings": as_json(recipe)}
    return _model_info(read_model(subject))


def named_models() -> list[dict[str, Any]]:
    """Every model and detector that has a name, with its terms, size and measured scores.

    Example:
        >>> named_models()[0]["name"]
        'general'
    """
    from resight.video import detect

    models = [
        _row(each.name, "model", each.about, each.terms, each)
        | {"scores": dict(zip(("VIPeR", "CUHK01", "Market-1501"), each.scores))}
        for each in NAMED.values()
    ]
    detectors = [
        _row(name, "detector", detect.ABOUT[name], detect.TERMS, download)
        | {"scores": detect.SCORES.get(name, {})}
        for name, download in detect.NAMED.items()
    ]
    return models + detectors


def _row(name: str, kind: str, about: str, terms: str, files: Named | Download) -> dict[str, Any]:
    return {
        "name": name,
        "kind": kind,
        "about": about,
        "terms": terms,
        "megabytes": files.size / 1e6,
        "at_hand": files.is_at_hand,
    }


def _model_info(model: Model) -> dict[str, Any]:
    cost: dict[str, Any] = {"parameters": None, "macs": None}
    settings: dict[str, Any] = {}
    if isinstance(model, Trained):
        settings = asdict(model.spec)
        if model.spec.attention.block != "custom":
            cost = _cost(model.spec, None)
    elif isinstance(model, Foreign):
        settings = {"input": asdict(model.contract)}
    return cost | {
        "network": model.description,
        "dimensions": model.dimensions,
        "fingerprint": model.fingerprint,
        "terms": list(model.terms),
        "trained_on": training_sets(model.trained_on, model.terms),
        "int8": isinstance(model, Trained) and bool(model.ranges),
        "cameras": model.cameras,
        "calibrated_for": model.calibration and model.calibration["rate"],
        "settings": settings,
    }


def _cost(spec: ModelSpec, block: Any) -> dict[str, Any]:
    """Counting takes PyTorch, which takes seconds to import."""
    if not find_spec("timm"):
        return {"parameters": None, "macs": None}

    def count() -> bytes:
        from resight.models.network import measure

        return json.dumps(measure(spec, block)).encode()

    key = ["cost", asdict(spec), version("timm")]
    return dict(json.loads(count() if block else cached(key, count, ".json")))


def _is_dataset(subject: StrPath) -> bool:
    """A CSV file, or a folder with pictures that is no run and has no recipe's or model's name."""
    from resight.training import presets

    path = Path(subject)
    if not path.is_dir():
        return path.suffix.lower() == ".csv"
    is_run = (path / FILE_NAME).exists() or (path / "settings.json").exists()
    if is_run or subject in presets.RECIPES or subject in NAMED:
        return False
    return any(find_files(path)) or bool(find_sequences(path))


def _names_recipe(name: str) -> bool:
    from resight.training import presets

    is_path = os.path.exists(name) or "/" in name or name.endswith(".safetensors")
    looks_like_model = is_path or "+" in name or name.lower() in NAMED
    return name in presets.RECIPES or ".py:" in name or not looks_like_model
