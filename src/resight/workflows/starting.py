"""What a training run says before its first step."""

import numpy as np

from resight.base.errors import option
from resight.base.progress import note
from resight.base.types import Array
from resight.spec.model import Trained


def say_start(people: Array, pictures: int, init: Trained | None) -> None:
    """`people` has each picture's class, and a batch takes so many `pictures` of a person."""
    sizes = np.bincount(people)
    if few := np.count_nonzero(sizes < pictures):
        note(
            f"{few} of {len(sizes)} people have fewer than {pictures} pictures "
            f"({np.count_nonzero(sizes == 1)} have one), so batches repeat theirs. "
            f"{option('pictures')} sets how many a batch takes."
        )
    if init is None:
        return
    before = "" if init.classifier is None else f" of {init.classifier.shape[1]} people"
    projection = ", and its projection is fitted again" if init.spec.projection else ""
    note(
        f"Starting from {init.origin}: its backbone and its {init.spec.head} head are kept. Its "
        f"identity classifier{before} is replaced by one of {len(sizes)} people{projection}."
    )
