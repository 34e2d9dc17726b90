"""Tying latents to the coarse layout of real films, which keeps a short training from mode collapse.

A thumbnail of a film, whitened, is its latent, and the generator is asked to draw a film of that layout.
The generator must then cover every patient's build, but cannot copy a film: a thumbnail shows no ribs.
"""

import math

import numpy as np
import torch
from torch import Tensor

from hilum.anatomy.graph import resized
from hilum.stack import Stack

SIGNAL = 0.9  # the most of a latent's variance that comes from the film
FAINT = 0.02  # of the mean variance; directions weaker than this are mostly left to noise


class Layouts:
    def __init__(self, films: Stack, labels: np.ndarray, latent: int) -> None:
        thumbnails = _centred_thumbnails(films, labels, latent)
        variances, axes = np.linalg.eigh(thumbnails.T @ thumbnails / len(thumbnails))
        # Along each principal axis, the film gives up to SIGNAL of a unit variance, and noise gives the rest.
        scale = SIGNAL / (variances.clip(0) + FAINT * variances.mean() + 1e-9)
        noise_variances = 1 - scale * variances.clip(0)
        # Both are rotated back to the thumbnail's own axes, so that a latent means much the same in every data set.
        self.codes = torch.tensor(thumbnails @ (axes * np.sqrt(scale)) @ axes.T).float()
        self.noise = torch.tensor((axes * np.sqrt(noise_variances)) @ axes.T).float()

    def latents(self, rows: np.ndarray) -> Tensor:
        """These films' latents. Over the whole set they have unit covariance, like those that sampling draws."""
        return self.codes[rows] + torch.randn(len(rows), len(self.noise)) @ self.noise


def _centred_thumbnails(films: Stack, labels: np.ndarray, latent: int) -> np.ndarray:
    """(films, latent): each film's thumbnail less its class's mean, padded with zeros."""
    side = math.isqrt(latent)
    thumbnails = np.array([resized(film, side).ravel() for batch in films.batches(256) for film in batch], float)
    for label in np.unique(labels):
        thumbnails[labels == label] -= thumbnails[labels == label].mean(0)
    return np.pad(thumbnails, ((0, 0), (0, latent - side**2)))
