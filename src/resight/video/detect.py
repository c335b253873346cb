"""Finding people with any transformers object detector."""

from functools import lru_cache

import numpy as np

from resight.base.errors import ResightError, first_line, require, require_extra
from resight.base.types import Array
from resight.data.pictures import Picture, open_picture
from resight.video.settings import DETECTOR


class Detector:
    def __init__(self, name: str, device: str | None) -> None:
        require_extra("video", "transformers")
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
                name, use_safetensors=True, trust_remote_code=False
            ).to(self.device)
        except Exception as error:  # the hub's client lets its transport's errors through
            raise ResightError(
                f"Cannot load the detector {name} ({first_line(error)[:200]}). Check the "
                "connection, give --detector another hub name or a folder, or give --tracks."
            ) from None
        labels = self.network.config.id2label.items()
        self.people = [n for n, label in labels if label.lower() in ("person", "pedestrian")]
        require(self.people, f"The detector {name} has no class called person.")

    def __call__(self, picture: Picture, confidence: float) -> Array:
        """Rows of left, top, right, bottom, score, surest first."""
        import torch
        from torchvision.ops import nms

        image = open_picture(picture)
        with torch.inference_mode():
            outputs = self.network(**self.processor(image, return_tensors="pt").to(self.device))
            (found,) = self.processor.post_process_object_detection(
                outputs, threshold=confidence, target_sizes=[image.size[::-1]]
            )
        rows = torch.cat([found["boxes"], found["scores"][:, None]], dim=1).float().cpu()
        rows = rows[torch.isin(found["labels"].cpu(), torch.tensor(self.people))]
        # A second box on one person would become a track that `link` takes for someone else.
        return np.asarray(rows[nms(rows[:, :4], rows[:, 4], 0.6)])


@lru_cache(maxsize=1)
def load_detector(name: str = DETECTOR, device: str | None = None) -> Detector:
    return Detector(name, device)


def detect_people(
    picture: Picture, detector: str = DETECTOR, confidence: float = 0.6, device: str | None = None
) -> list[tuple[float, ...]]:
    """The (left, top, right, bottom) box of each person in a photograph, from left to right."""
    return sorted(map(tuple, load_detector(detector, device)(picture, confidence)[:, :4].tolist()))
