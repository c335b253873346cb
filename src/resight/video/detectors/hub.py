"""Any transformers object detector, on PyTorch."""

import numpy as np
from PIL import Image

from resight.base.errors import ResightError, first_line, require, require_extra
from resight.base.types import Array
from resight.video.detectors.detector import FAINTEST, Detector


class Transformers(Detector):
    size, any_shape, confidence, fps, one_core = (1088, 608), True, 0.6, 5.0, False

    def __init__(self, name: str, device: str | None) -> None:
        require_extra("train", "torch", "transformers")
        import transformers

        from resight.models.devices import pick_device

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.device = pick_device(device)
        try:
            self.processor = transformers.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )
            self.network = transformers.AutoModelForObjectDetection.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype="float32"
            ).to(self.device)
        except Exception as error:  # the hub's client lets its transport's errors through
            raise ResightError(
                f"Cannot load the detector {name} ({first_line(error)[:200]}). Check the "
                "connection, or give another hub name, a folder or an ONNX file."
            ) from None
        labels = self.network.config.id2label.items()
        self.people = [n for n, label in labels if label.lower() in ("person", "pedestrian")]
        require(self.people, f"The detector {name} has no class called person.")

    def run(self, pixels: Array) -> Array:
        import torch

        image = Image.fromarray(pixels)
        with torch.inference_mode():
            outputs = self.network(**self.processor(image, return_tensors="pt").to(self.device))
            (found,) = self.processor.post_process_object_detection(
                outputs, threshold=FAINTEST, target_sizes=[image.size[::-1]]
            )
        rows = torch.cat([found["boxes"], found["scores"][:, None]], dim=1).float().cpu()
        return np.asarray(rows[torch.isin(found["labels"].cpu(), torch.tensor(self.people))])
