"""Opacities painted into healthy lungs. Their place is known exactly, which few real films' is."""

import cv2
import numpy as np
from processing import Random, as_bytes, smooth_noise


def painted(film: np.ndarray, mask: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """The film with one to four patches, and where they lie, from 0 to 1."""
    side = len(film)
    lungs = cv2.GaussianBlur(cv2.resize(mask, film.shape).astype(np.float32) / 255, (0, 0), 2)
    places = np.argwhere(lungs > 0.8)
    rows, columns = np.mgrid[:side, :side].astype(np.float32)
    ragged = 1 + 0.3 * smooth_noise(side, 14, random) + 0.15 * smooth_noise(side, 36, random)

    extent = np.zeros(film.shape, np.float32)
    for row, column in places[random.integers(len(places), size=random.integers(1, 5))].tolist():
        tall, wide = (random.uniform(9, 32) * np.exp(random.normal(0, 0.25, 2))).tolist()
        distance = np.hypot((rows - row) / tall, (columns - column) / wide) * ragged
        extent = np.maximum(extent, np.clip((1.2 - distance) * random.uniform(1, 2.5), 0, 1))
    extent *= lungs

    # From even haze, through mottling, to the streaks of scarring.
    mottling = smooth_noise(side, int(random.integers(35, 100)), random)
    if random.random() < 0.4:
        mottling = 2 - 2.5 * np.abs(smooth_noise(side, int(random.integers(25, 50)), random))
    density = extent * np.clip(random.uniform(0.25, 0.75) * (1 + random.uniform(0.05, 0.45) * mottling), 0, 1)

    # Airless lung is about as bright as the heart. It hides some of the vessels, and leaves the ribs.
    tissue = float(np.percentile(film[side // 3 : 3 * side // 4, 2 * side // 5 : 3 * side // 5], 60))
    background = cv2.GaussianBlur(film, (0, 0), 4).astype(np.float32)
    brightening = np.maximum(tissue - background, 15) - 0.5 * (film - background)
    return as_bytes(film + density * brightening), extent
