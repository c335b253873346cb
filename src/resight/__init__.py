"""Person re-identification, from training to a searchable gallery."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Both libraries read these once, when they load. ONNX Runtime reports usage unless told not to.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"

_HOMES = {
    "ResightError": "base.errors",
    "generate": "data.generated",
    "inspect_data": "data.checks",
    "read_dataset": "data.layouts",
    "Model": "spec.modelfile",
    "read_model": "spec.modelfile",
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
    "info": "workflows.info",
}

if TYPE_CHECKING:
    pass
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'resight' has no attribute {name!r}")
        return getattr(import_module(f"resight.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return list(_HOMES)
