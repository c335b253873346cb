"""Person re-identification, from training to a searchable gallery."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# These libraries report usage unless told not to, and read that once, when they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
# Without huge pages, PyTorch spends up to a quarter of a CPU training step on page faults.
if os.path.isdir("/sys/kernel/mm/transparent_hugepage"):
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

__version__ = "0.5.0"

_HOMES = {
    "ResightError": "base.errors",
    "generate": "data.generated",
    "inspect_data": "workflows.datasets",
    "read_dataset": "workflows.datasets",
    "Model": "spec.model",
    "read_model": "spec.finding",
    "SRBlock": "models.sr",
    "score": "metrics.ranking",
    "Embedder": "inference.embedder",
    "load": "inference.embedder",
    "export": "inference.export",
    "Recipe": "training.recipe",
    "recipe": "training.presets",
    "train": "workflows.train",
    "evaluate": "workflows.evaluate",
    "embed_files": "workflows.embed",
    "compare": "workflows.embed",
    "info": "workflows.info",
    "named_models": "workflows.info",
    "convert": "workflows.convert",
    "Filter": "gallery.entries",
    "Gallery": "gallery.gallery",
    "link": "gallery.gallery",
    "Identifier": "live.identifier",
    "watch": "live.watching",
    "report": "workflows.report",
    "Person": "gallery.people",
    "VideoSettings": "video.settings",
    "detect_people": "video.detect",
    "search_files": "workflows.search",
    "adapt": "workflows.adapt",
    "calibrate": "workflows.calibrate",
    "demo": "workflows.demo",
    "demo_site": "workflows.site_demo",
    "explain": "workflows.explain",
    "reproduce": "workflows.reproduce",
    "serve": "web.app",
}

if TYPE_CHECKING:
    from resight.base.errors import ResightError as ResightError
    from resight.data.generated import generate as generate
    from resight.gallery.entries import Filter as Filter
    from resight.gallery.gallery import Gallery as Gallery
    from resight.gallery.gallery import link as link
    from resight.gallery.people import Person as Person
    from resight.inference.embedder import Embedder as Embedder
    from resight.inference.embedder import load as load
    from resight.inference.export import export as export
    from resight.live.identifier import Identifier as Identifier
    from resight.live.watching import watch as watch
    from resight.metrics.ranking import score as score
    from resight.models.sr import SRBlock as SRBlock
    from resight.spec.finding import read_model as read_model
    from resight.spec.model import Model as Model
    from resight.training.presets import recipe as recipe
    from resight.training.recipe import Recipe as Recipe
    from resight.video.detect import detect_people as detect_people
    from resight.video.settings import VideoSettings as VideoSettings
    from resight.web.app import serve as serve
    from resight.workflows.adapt import adapt as adapt
    from resight.workflows.calibrate import calibrate as calibrate
    from resight.workflows.convert import convert as convert
    from resight.workflows.datasets import inspect_data as inspect_data
    from resight.workflows.datasets import read_dataset as read_dataset
    from resight.workflows.demo import demo as demo
    from resight.workflows.embed import compare as compare
    from resight.workflows.embed import embed_files as embed_files
    from resight.workflows.evaluate import evaluate as evaluate
    from resight.workflows.explain import explain as explain
    from resight.workflows.info import info as info
    from resight.workflows.info import named_models as named_models
    from resight.workflows.report import report as report
    from resight.workflows.reproduce import reproduce as reproduce
    from resight.workflows.search import search_files as search_files
    from resight.workflows.site_demo import demo_site as demo_site
    from resight.workflows.train import train as train
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'resight' has no attribute {name!r}")
        return getattr(import_module(f"resight.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return list(_HOMES)
