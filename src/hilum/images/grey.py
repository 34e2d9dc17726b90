"""Numbers of any depth, with or without colour, to 8-bit grey over the range in use."""

import cv2
import numpy as np

from hilum.errors import Unreadable

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
TAIL = 0.001
NOT_FINITE = "some pixels are not finite numbers"


def to_grey(values: np.ndarray) -> np.ndarray:
    """(rows, columns, 1 to 4 channels) to (rows, columns), with any alpha laid on black."""
    if values.ndim == 2:
        return values
    channels = values.shape[2]
    grey = values[..., :3] @ LUMA if channels >= 3 else values[..., 0]
    if channels in (2, 4):
        grey = grey * (values[..., -1] / np.float32(values[..., -1].max() or 1))
    return grey


def to_bytes(values: np.ndarray) -> np.ndarray:
    """Scale the range in use to 0..255, so that 8, 12 and 16 bits of one picture become the same bytes."""
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        raise Unreadable(NOT_FINITE)
    if values.dtype != np.uint8:
        low, high = _without_outliers(values, low, high)
    return _scale(values, low, high)


def stretch(pixels: np.ndarray) -> np.ndarray:
    """Stretch bytes between their 0.1 % tails, which JPEG ringing and thin lettering hardly move."""
    below = cv2.calcHist([pixels], [0], None, [256], [0, 256]).ravel().cumsum()
    low, high = np.searchsorted(below, [int(TAIL * pixels.size) + 1, pixels.size - int(TAIL * pixels.size)])
    return _scale(pixels, float(low), float(high)) if high > low else to_bytes(pixels)


def _without_outliers(values: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """A marker burned in at 65535 must not squeeze a 12-bit picture into a few grey levels."""
    step = max(1, min(values.shape) // 128)
    sample = values[::step, ::step]
    start, end = np.percentile(sample, [1, 99])
    reach = 3 * (end - start)
    if reach == 0 or (start - reach <= low and high <= end + reach):
        return low, high
    usual = values[(values >= start - reach) & (values <= end + reach)]
    return float(usual.min()), float(usual.max())


def _scale(values: np.ndarray, low: float, high: float) -> np.ndarray:
    if high <= low:  # a blank, which the view check turns away
        return np.zeros(values.shape, np.uint8)
    if values.dtype == np.uint8:
        if (low, high) == (0, 255):
            return values
        return cv2.LUT(values, _scale(np.arange(256), low, high))
    scaled = np.subtract(values, low, dtype=np.float64 if values.itemsize > 4 else np.float32)
    scaled *= 255 / (high - low)
    scaled += 0.501  # halves round up, whichever side of them the arithmetic fell
    return scaled.clip(0, 255, out=scaled).astype(np.uint8)
