"""Does a GAN draw chests at all? The shipped view check answers in a moment, and needs no download."""

import numpy as np

from hilum.anatomy.graph import resized
from hilum.anatomy.view import ViewCheck
from hilum.stack import Stack
from hilum.synthesis.synthesizer import Synthesizer

CHECKED = 32  # samples of each class, and as many of its real films
FEWEST_REAL_CHESTS = 0.5  # a class with a smaller share, such as one of lateral views, cannot be judged this way


def share_of_chests(gan: Synthesizer, films: Stack, labels: np.ndarray) -> float:
    """The share of samples that pass as frontal chests, in the class where that is lowest."""
    view, random = ViewCheck(), np.random.default_rng(0)

    def share(pictures: np.ndarray) -> float:
        return view.views(pictures).count("frontal") / len(pictures)

    shares = [1.0]
    for label in np.unique(labels).tolist():
        real = films.take(random.permutation(np.flatnonzero(labels == label))[:CHECKED])
        if share(np.stack([resized(film, gan.spec.size) for film in real])) >= FEWEST_REAL_CHESTS:
            shares.append(share(gan.draw(label, gan.latents(CHECKED, random))))
    return min(shares)
