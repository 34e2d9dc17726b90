"""Adding a GAN's samples to a training set."""

import numpy as np

from hilum.anatomy.lungs import LungFinder, usable
from hilum.anatomy.region import Preprocessing
from hilum.images import read_film
from hilum.recipes.schema import Gan
from hilum.synthesis.synthesizer import Synthesizer
from hilum.training.examples import Examples


def samples_wanted(counts: np.ndarray, spec: Gan) -> np.ndarray:
    """Samples for each class.

    Each reaches `level` times the largest, and all but the largest `grow` times their own size. Then `top_up`
    times the set is shared evenly.
    """
    is_largest = np.arange(len(counts)) == counts.argmax()
    grown = np.where(is_largest, 1, spec.grow) * counts
    extra = np.maximum(spec.level * counts.max(), grown) - counts + spec.top_up * counts.mean()
    within_limit = min(1, spec.most / max(extra.sum(), 1))
    # Rounding the running total keeps the sum from passing the limit.
    return np.diff(np.round(np.cumsum(extra * within_limit)), prepend=0).astype(int)


def top_up(
    gan: Synthesizer, examples: Examples, rows: np.ndarray, preprocessing: Preprocessing, lungs: LungFinder, seed: int
) -> np.ndarray:
    """Append samples, prepared just as real films are, and return their rows."""
    added = [rows[:0]]
    for label, count in enumerate(samples_wanted(examples.counts(rows), gan.spec)):
        for batch in gan.sample(label, int(count), seed):
            films = np.stack([read_film(film, preprocessing.read_size).pixels for film in batch])
            masks = usable(lungs.masks(films))[0] if preprocessing.needs_lungs else films
            added.append(examples.add(preprocessing.apply(films, masks), np.full(len(films), label)))
    return np.concatenate(added)
