"""Simulated chests for the demo and the tests: the shipped generator's, with opacities painted on some.

This needs no torch. `scripts/build_generator.py` exports the generator to ONNX.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from hilum.anatomy.graph import Graph
from hilum.anatomy.lungs import LungFinder, usable
from hilum.anatomy.view import ViewCheck
from hilum.data.copies import ALIKE, LENGTH, signature
from hilum.images import write_synthetic
from hilum.synthesis.lesions import Lesions, as_bytes, painted, smooth_noise

GENERATOR = Path(__file__).parent / "weights" / "generator.onnx"
BATCH = 8
OBVIOUS = Lesions(patches=(3, 5), radius=(15, 26), density=(0.65, 0.85), unevenness=(0.02, 0.07))
LEAST_WHITENING = 18  # grey levels, averaged over the lungs
MOST_ALIKE = ALIKE - 0.1  # well short of what training takes for a near-copy

# Each chest is moved, so that no two patients are alike. Angles are in degrees, and the rest are shares of the side.
MOST_TURN, MOST_ZOOM, MOST_STRETCH, MOST_SHIFT, WARP = 4, 0.05, 0.04, 0.02, 0.008


class Simulator:
    """Draws films that pass as frontal chests with lungs. None is a near-copy of one that it drew before."""

    def __init__(self) -> None:
        self.generator, self.lung_finder, self.view_check = Graph(GENERATOR), LungFinder(), ViewCheck()
        self.signatures = np.zeros((0, LENGTH), np.float32)

    def films(self, seed: int, opacity: bool) -> Iterator[np.ndarray]:
        """An endless series of uint8 (128, 128)."""
        random = np.random.default_rng([seed, opacity])
        while True:
            films = np.stack([_moved(chest, random) for chest in self._generate(random)])
            films, masks = self._with_lungs(films)
            if opacity:
                films = _with_opacities(films, masks, random)
                films, _ = self._with_lungs(films)
            if len(films):
                for film, view in zip(films, self.view_check.views(films), strict=True):
                    if view == "frontal" and self._remember_if_new(film):
                        yield film

    def _generate(self, random: np.random.Generator) -> np.ndarray:
        """(BATCH, 128, 128), in grey levels."""
        session = self.generator.session
        latents = random.standard_normal((BATCH, session.get_inputs()[0].shape[1]), np.float32)
        (films,) = session.run(None, {"latents": latents})
        return 255 * films[:, 0]

    def _with_lungs(self, films: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The films whose lungs can be outlined, and their masks."""
        if not len(films):
            return films, films
        masks, plausible = usable(self.lung_finder.masks(films))
        return films[plausible], masks[plausible]

    def _remember_if_new(self, film: np.ndarray) -> bool:
        own = signature(film).astype(np.float32)
        own /= np.linalg.norm(own)
        if (self.signatures @ own > MOST_ALIKE).any():
            return False
        self.signatures = np.vstack([self.signatures, own])
        return True


def _moved(film: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The film turned, zoomed, stretched, shifted and warped a little, as uint8."""
    side, centre = len(film), (len(film) - 1) / 2
    turn, zoom, stretch, right, down = random.uniform(-1, 1, 5)
    angle = np.radians(MOST_TURN * turn * abs(turn))  # squared, because most films are nearly upright
    rows, columns = np.mgrid[:side, :side] - centre
    x = columns * np.exp(MOST_ZOOM * zoom + MOST_STRETCH * stretch)
    y = rows * np.exp(MOST_ZOOM * zoom - MOST_STRETCH * stretch)
    offset_x = side * (MOST_SHIFT * right + WARP * smooth_noise(side, 4, random))
    offset_y = side * (MOST_SHIFT * down + WARP * smooth_noise(side, 4, random))
    source_x = (centre + x * np.cos(angle) - y * np.sin(angle) + offset_x).astype(np.float32)
    source_y = (centre + x * np.sin(angle) + y * np.cos(angle) + offset_y).astype(np.float32)
    return as_bytes(cv2.remap(film, source_x, source_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def _with_opacities(films: np.ndarray, masks: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The films with opacities painted in, less those on which the opacities came out faint."""
    visible = []
    for film, mask in zip(films, masks, strict=True):
        sick, _ = painted(film, mask, random, OBVIOUS)
        if np.average(sick.astype(float) - film, weights=mask) > LEAST_WHITENING:
            visible.append(sick)
    return np.array(visible)


def simulate(count: int, seed: int, opacity: bool = False) -> np.ndarray:
    """uint8 (count, 128, 128)."""
    return np.stack(list(islice(Simulator().films(seed, opacity), count)))


def write_simulated(folder: Path, clear: int, opacity: int, seed: int = 0) -> None:
    """Write so many films to the class folders `clear` and `opacity`, each marked as synthetic."""
    simulator = Simulator()
    for name, count in (("clear", clear), ("opacity", opacity)):
        films = islice(simulator.films(seed, opacity=name == "opacity"), count)
        for index, film in enumerate(films):
            write_synthetic(folder / name / f"simulated-{name}-{index:04}.png", film)
