"""Tying latents to the coarse layout of real films, which keeps a short training from mode collapse.

A thumbnail of a film, whitened, is the start of its latent, and the generator is asked to draw a film of that layout.
The generator must then cover every patient's build, but cannot copy a film: a thumbnail shows no ribs.
"""

import math

import numpy as np
import torch
from torch import Tensor

from hilum.anatomy.graph import resized
from hilum.nets.gan import THUMBNAIL_SIDE
from hilum.stack import Stack

SIGNAL = 0.9  # the most of a latent's variance that comes from the film
FAINT = 0.02  # of the mean variance; directions weaker than this are mostly left to noise


class Whitened:
    """A row of values for each film, as latents. Over the whole set they have unit covariance, like random ones."""

    def __init__(self, values: np.ndarray) -> None:
        centred = values - values.mean(0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        # Along each principal axis, the film gives up to SIGNAL of a unit variance, and noise gives the rest.
        scale = SIGNAL / (variances.clip(0) + FAINT * variances.mean() + 1e-9)
        noise_variances = 1 - scale * variances.clip(0)
        # Both are rotated back to the values' own axes, so that a latent means much the same in every data set.
        self.matrix = (axes * np.sqrt(scale)) @ axes.T
        self.codes = torch.tensor(centred @ self.matrix).float()
        self.noise = torch.tensor((axes * np.sqrt(noise_variances)) @ axes.T).float()

    def latents(self, rows: np.ndarray) -> Tensor:
        return self.codes[rows] + torch.randn(len(rows), len(self.noise)) @ self.noise


def layouts_of(films: Stack, conditions: np.ndarray, latent: int) -> Whitened:
    """Each film's thumbnail, less what its `conditions` (films, k) explain, since the generator is told those apart."""
    side = min(THUMBNAIL_SIDE, math.isqrt(latent))
    thumbnails = np.array([resized(film, side).ravel() for batch in films.batches(256) for film in batch], float)
    design = np.column_stack([conditions, np.ones(len(conditions))])
    return Whitened(thumbnails - design @ np.linalg.lstsq(design, thumbnails)[0])
