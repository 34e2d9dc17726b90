"""A picture's grey levels at full depth, for a viewer that sets its own window."""

from typing import NamedTuple

import cv2
import numpy as np

from hilum.errors import Unreadable
from hilum.images.grey import NOT_FINITE, TAIL
from hilum.images.picture import Picture

DEEPEST = 2**16 - 1
SAMPLED_SIDE = 256  # pixels along a side that are enough to find the tails


class Levels(NamedTuple):
    pixels: np.ndarray  # uint8 or uint16 (rows, columns), bone bright
    black: float  # with these two levels for its window, the film looks as it does to the model
    white: float


def levels_of(picture: Picture) -> Levels:
    step = max(1, min(picture.values.shape) // SAMPLED_SIDE)
    window = np.quantile(picture.values[::step, ::step].astype(np.float64), [TAIL, 1 - TAIL])
    pixels = picture.unclipped() if picture.unclipped else picture.values
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = np.ascontiguousarray(pixels, np.float32)
        low, high = float(pixels.min()), float(pixels.max())
        if not np.isfinite(high - low):
            raise Unreadable(NOT_FINITE)
        scale = DEEPEST / (high - low or 1)
        pixels = cv2.addWeighted(pixels, scale, pixels, 0, -low * scale, dtype=cv2.CV_16U)
        window = (window - low) * scale
    return Levels(np.ascontiguousarray(picture.exif_turn.apply(pixels)), float(window[0]), float(window[1]))
