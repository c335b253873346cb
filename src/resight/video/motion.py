"""What changed between two frames of a fixed camera."""

import numpy as np

from resight.base.types import Array
from resight.video.frame import Frame

LEVELS = 9
"""A thumbnail's pixel has changed when it differs by this much, of 255, beyond the noise."""
LEAST_PIXELS = 3


def changed_pixels(before: Array, after: Array) -> Array:
    """A mask over two thumbnails. A change of exposure over the whole picture is none."""
    difference = after.astype(np.int16) - before
    low, middle, high = np.sort(difference[::4, ::4], axis=None).take(
        (np.array([0.25, 0.5, 0.75]) * difference[::4, ::4].size).astype(int)
    )
    mask: Array = np.abs(difference - middle) > LEVELS + min(2 * (high - low), LEVELS)
    return mask


def changes(before: Frame, after: Frame) -> Array:
    """A box around each patch that changed."""
    if (before.width, before.height) != (after.width, after.height):
        return np.array([[0.0, 0.0, after.width, after.height]])
    mask = changed_pixels(before.thumbnail, after.thumbnail)
    if np.count_nonzero(mask) < LEAST_PIXELS:
        return np.empty((0, 4))
    from scipy import ndimage  # slow to import, so while decoding

    # A person's head and feet may change where their plain coat does not.
    joined = ndimage.maximum_filter(mask, (5, 3))
    labels, _ = ndimage.label(joined)
    labels *= mask
    counts = np.bincount(labels[mask])
    boxes = [
        (columns.start, rows.start, columns.stop, rows.stop)
        for count, (rows, columns) in zip(counts[1:], ndimage.find_objects(labels))
        if count >= LEAST_PIXELS
    ]
    scale = after.width / mask.shape[1], after.height / mask.shape[0]
    patches: Array = np.reshape(boxes, (-1, 4)) * np.tile(scale, 2)
    return patches
