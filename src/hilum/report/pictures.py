"""Films with their lung outline and heat map, and sheets of films."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

Size = int | tuple[int, int]  # a side, or width and height

OUTLINE = (0, 210, 255)
LINE_WIDTH = 1 / 400  # of the picture's longer side
# Heat → red, green, blue, opacity. Cold is clear, and even the hottest lets the film show through.
HEAT_SCALE = {
    0.0: (200, 30, 60, 0),
    0.2: (200, 30, 60, 0),
    0.5: (240, 70, 30, 95),
    0.75: (255, 150, 20, 125),
    1.0: (255, 235, 70, 145),
}


def overlay(grey: np.ndarray, mask: np.ndarray | None = None, heat: np.ndarray | None = None) -> np.ndarray:
    """RGB uint8 at the size of `grey`. Mask and heat cover the same area, at any resolution."""
    picture = Image.fromarray(grey).convert("RGBA")
    if heat is not None:
        picture.alpha_composite(Image.fromarray(heat_layer(heat, picture.size)))
    if mask is not None:
        picture.alpha_composite(Image.fromarray(outline_layer(mask, picture.size)))
    return np.array(picture.convert("RGB"))


def heat_layer(heat: np.ndarray, size: Size) -> np.ndarray:
    """RGBA uint8 from heat between 0 and 1."""
    smooth = cv2.resize(np.nan_to_num(heat).astype(np.float32), _pair(size), interpolation=cv2.INTER_CUBIC)
    levels = (smooth.clip(0, 1) * 255).astype(np.uint8)
    return _heat_palette().take(levels, axis=0)


def _heat_palette() -> np.ndarray:
    """RGBA uint8 for each of 256 levels of heat."""
    heats = np.linspace(0, 1, 256)
    colours = np.array(list(HEAT_SCALE.values()))
    channels = [np.interp(heats, list(HEAT_SCALE), channel) for channel in colours.T]
    return np.stack(channels, axis=1).astype(np.uint8)


def outline_layer(mask: np.ndarray, size: Size) -> np.ndarray:
    """RGBA uint8 from a mask that is uint8 with lung above 127, or bool, or probabilities."""
    width, height = _pair(size)
    levels = mask if mask.dtype == np.uint8 else (mask * 255).astype(np.uint8)
    lungs = cv2.resize(levels, (width, height), interpolation=cv2.INTER_LINEAR) > 127
    contours, _ = cv2.findContours(lungs.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    line = np.zeros((height, width), np.uint8)
    thickness = max(1, round(max(width, height) * LINE_WIDTH))
    cv2.drawContours(line, contours, -1, (255,), thickness, cv2.LINE_AA)
    return np.dstack([*(np.full_like(line, value) for value in OUTLINE), line])


def sheet(images: Sequence[np.ndarray] | np.ndarray, columns: int, gap: int = 2) -> np.ndarray:
    """Grey or RGB uint8 images in rows on black, each centred in a cell the size of the largest."""
    height, width = (max(image.shape[axis] for image in images) + gap for axis in (0, 1))
    columns = min(columns, len(images))
    mode = "RGB" if any(image.ndim == 3 for image in images) else "L"
    page = Image.new(mode, (columns * width - gap, math.ceil(len(images) / columns) * height - gap))
    for place, image in enumerate(images):
        row, column = divmod(place, columns)
        left, top = (width - gap - image.shape[1]) // 2, (height - gap - image.shape[0]) // 2
        page.paste(Image.fromarray(image), (column * width + left, row * height + top))
    return np.array(page)


def _pair(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size
