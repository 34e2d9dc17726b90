"""Opacities painted into healthy lungs. Their place is known exactly, which few real films' is."""

from dataclasses import dataclass

import cv2
import numpy as np

SURE_LUNG = 0.8  # a patch is centred where the blurred lung mask is above this
STREAKY_SHARE = 0.4  # of films get streaks in place of mottling
LEAST_BRIGHTENING = 15  # grey levels at full density, where the lung is already as bright as the heart
HIDDEN_DETAIL = 0.5  # the share of the lung's own detail that full density hides


@dataclass(frozen=True)
class Lesions:
    """The ranges that a film's opacities are drawn from."""

    patches: tuple[int, int] = (1, 4)
    radius: tuple[float, float] = (9, 32)  # pixels
    density: tuple[float, float] = (0.25, 0.75)  # 1 is airless lung
    unevenness: tuple[float, float] = (0.05, 0.45)  # from even haze to strong texture


VARIED = Lesions()  # from faint and small to dense and large


def painted(
    film: np.ndarray, mask: np.ndarray, random: np.random.Generator, lesions: Lesions = VARIED
) -> tuple[np.ndarray, np.ndarray]:
    """A square uint8 film with patches of opacity, and where they lie, from 0 to 1. `mask` is its uint8 lung mask."""
    side = len(film)
    lungs = cv2.GaussianBlur(cv2.resize(mask, film.shape).astype(np.float32) / 255, (0, 0), 2)
    extent = _patches(lungs, random, lesions)
    texture = _texture(side, random)
    mean_density, unevenness = random.uniform(*lesions.density), random.uniform(*lesions.unevenness)
    density = extent * np.clip(mean_density * (1 + unevenness * texture), 0, 1)

    # Airless lung is about as bright as the heart. It hides some of the vessels, and leaves the ribs.
    mediastinum = film[side // 3 : 3 * side // 4, 2 * side // 5 : 3 * side // 5]
    tissue = float(np.percentile(mediastinum, 60))
    background = cv2.GaussianBlur(film, (0, 0), 4).astype(np.float32)
    brightening = np.maximum(tissue - background, LEAST_BRIGHTENING) - HIDDEN_DETAIL * (film - background)
    return as_bytes(film + density * brightening), extent


def _patches(lungs: np.ndarray, random: np.random.Generator, lesions: Lesions) -> np.ndarray:
    """Ragged ellipses with soft edges, inside the lungs."""
    side = len(lungs)
    places = np.argwhere(lungs > SURE_LUNG)
    rows, columns = np.mgrid[:side, :side].astype(np.float32)
    ragged = 1 + 0.3 * smooth_noise(side, 14, random) + 0.15 * smooth_noise(side, 36, random)

    fewest, most = lesions.patches
    centres = places[random.integers(len(places), size=random.integers(fewest, most + 1))]
    extent = np.zeros(lungs.shape, np.float32)
    for row, column in centres.tolist():
        tall, wide = (random.uniform(*lesions.radius) * np.exp(random.normal(0, 0.25, 2))).tolist()
        distance = np.hypot((rows - row) / tall, (columns - column) / wide) * ragged
        edge_sharpness = random.uniform(1, 2.5)
        extent = np.maximum(extent, np.clip((1.2 - distance) * edge_sharpness, 0, 1))
    return extent * lungs


def _texture(side: int, random: np.random.Generator) -> np.ndarray:
    """Mottling, or the streaks of scarring."""
    mottling = smooth_noise(side, int(random.integers(35, 100)), random)
    if random.random() < STREAKY_SHARE:
        return 2 - 2.5 * np.abs(smooth_noise(side, int(random.integers(25, 50)), random))
    return mottling


def smooth_noise(side: int, knots: int, random: np.random.Generator) -> np.ndarray:
    """Noise of about unit size, interpolated from `knots` × `knots` random values."""
    coarse = random.standard_normal((knots, knots), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def as_bytes(values: np.ndarray) -> np.ndarray:
    """Grey levels in 0..255, rounded to uint8."""
    return (values.clip(0, 255) + 0.5).astype(np.uint8)
