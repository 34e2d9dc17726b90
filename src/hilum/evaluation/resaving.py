"""Ways in which one film can reach a model looking a little different. None of them should change its label."""

from collections.abc import Callable

import cv2
import numpy as np

JPEG_QUALITY = 75
NOISE = 3  # grey levels
BLUR = 1.0  # pixels
GAMMAS = (0.8, 1.25)
MARGIN = 0.08  # of the side, on each side


def _jpeg(film: np.ndarray, random: np.random.Generator) -> np.ndarray:
    saved = cv2.imencode(".jpg", film, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE))


def _noise(film: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.rint(film + random.normal(0, NOISE, film.shape)).clip(0, 255).astype(np.uint8)


def _denoising(film: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return cv2.medianBlur(film, 3)


def _blur(film: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(film, (0, 0), BLUR)


def _gamma(film: np.ndarray, random: np.random.Generator) -> np.ndarray:
    levels = np.linspace(0, 1, 256) ** random.choice(GAMMAS)
    return cv2.LUT(film, np.rint(255 * levels).astype(np.uint8))


def _margins(film: np.ndarray, random: np.random.Generator) -> np.ndarray:
    rows, columns = (round(MARGIN * side) for side in film.shape)
    return np.pad(film, ((rows, rows), (columns, columns)), constant_values=random.choice([0, 255]))


RESAVINGS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "jpeg": _jpeg,
    "noise": _noise,
    "denoising": _denoising,
    "blur": _blur,
    "gamma": _gamma,
    "margins": _margins,
}
