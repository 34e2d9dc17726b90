"""Grey bytes at the size that was asked for: a square of `side`, or with `side=None` the picture's proportions."""

import cv2
import numpy as np
from PIL import Image

from hilum.images.grey import stretch

LONGEST_SIDE = 1024
JPEG_REDUCTIONS = (8, 4, 2)


def reduction(size: tuple[int, int], side: int | None) -> int:
    """The largest factor by which a JPEG decoder can shrink this width and height and stay above the target."""
    width, height = _target(size, side)
    room = min(size[0] // width, size[1] // height)
    return next((step for step in JPEG_REDUCTIONS if step <= room), 1)


def resized(pixels: np.ndarray, size: tuple[int, int], side: int | None) -> np.ndarray:
    """`pixels` has the original's `size`, or was shrunk by `reduction` as it was decoded."""
    target, step = _target(size, side), reduction(size, side)
    if target[0] >= size[0] and target[1] >= size[1]:  # nothing can alias, and OpenCV is far faster
        return stretch(cv2.resize(pixels, target, interpolation=cv2.INTER_CUBIC))
    image = Image.fromarray(pixels)
    if step > 1 and image.size == size:  # the same two steps as a JPEG takes, so that the format leaves no trace
        image = image.reduce(step)
    box = (0, 0, size[0] / step, size[1] / step)
    return stretch(np.array(image.resize(target, Image.Resampling.BICUBIC, box)))


def _target(size: tuple[int, int], side: int | None) -> tuple[int, int]:
    if side is not None:
        return side, side
    scale = min(1, LONGEST_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
