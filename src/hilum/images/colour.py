"""Telling grey and tinted films from films in false colour, whose brightness no longer means density."""

import cv2
import numpy as np
from PIL import Image

from hilum.images.grey import LUMA, to_bytes

FALSE_COLOUR = "shown in false colour (a colour map such as viridis or jet); export the film in grey"
SAMPLE_SIDE = 64
# Chroma is a pixel's largest channel less its smallest, in 0..255.
VISIBLE_CHROMA = 24
STRONG_CHROMA = 40
LEAST_COLOURED_SHARE = 0.3  # arrows and lettering cover less
LEAST_HUE_SPREAD = 0.01  # circular variance; a blue or sepia print has a single hue
MOST_SCATTER = 20  # RGB levels; a colour map stays below this even after JPEG


def image_colour(image: Image.Image) -> np.ndarray | None:
    """RGB bytes, or None for a grey picture, which most are."""
    if Image.getmodebase(image.mode) == "L" and image.mode != "P":
        return None
    sample = image.resize((SAMPLE_SIDE, SAMPLE_SIDE), Image.Resampling.NEAREST)
    return _rgb(image) if chroma(_rgb(sample)).max() >= VISIBLE_CHROMA else None


def array_colour(values: np.ndarray) -> np.ndarray | None:
    """As `image_colour`, for (rows, columns[, channels]) of any depth."""
    if values.ndim == 2 or values.shape[2] < 3:
        return None
    if chroma(to_bytes(_sample(values)[..., :3])).max() < VISIBLE_CHROMA:
        return None
    rgb = to_bytes(np.ascontiguousarray(values[..., :3]))
    if values.shape[2] == 4:
        rgb = np.where(values[..., 3:] > 0, rgb, 0)
    return rgb


def chroma(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    return np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)


def is_false_colour(rgb: np.ndarray) -> bool:
    """Much of the picture is coloured, in several hues, and its colours all lie on one curve.

    The last test leaves photographs to the view check, which says what they are.
    """
    colours = _sample(rgb).reshape(-1, 3)
    strong = colours[chroma(colours) >= STRONG_CHROMA]
    if len(strong) < LEAST_COLOURED_SHARE * len(colours):
        return False
    if _hue_spread(strong) < LEAST_HUE_SPREAD:
        return False
    # Maps such as viridis run from dark to bright, and those such as jet run through the hues.
    return min(_scatter(colours, colours @ LUMA), _scatter(strong, _hues(strong))) <= MOST_SCATTER


def _rgb(image: Image.Image) -> np.ndarray:
    """What is transparent is black, as it is in the grey values."""
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    return np.asarray(image.convert("RGBA").convert("RGBa"))[..., :3]


def _sample(picture: np.ndarray) -> np.ndarray:
    """Pixels on a grid. They are not averaged, since that would mix new colours."""
    row_step, column_step = (max(1, side // SAMPLE_SIDE) for side in picture.shape[:2])
    return np.ascontiguousarray(picture[::row_step, ::column_step])


def _hues(colours: np.ndarray) -> np.ndarray:
    """In degrees."""
    return cv2.cvtColor(colours[None].astype(np.float32), cv2.COLOR_RGB2HSV)[0, :, 0]


def _hue_spread(colours: np.ndarray) -> float:
    return float(1 - abs(np.exp(1j * np.radians(_hues(colours))).mean()))


def _scatter(colours: np.ndarray, order: np.ndarray) -> float:
    """With the colours sorted by `order`, the typical distance between neighbours, in RGB levels."""
    steps = np.diff(colours[np.argsort(order)].astype(np.float32), axis=0)
    return float(np.linalg.norm(steps, axis=1).mean())
