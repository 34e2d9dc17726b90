"""Adding a GAN's samples to a training set, and deciding whether they help."""

import numpy as np
from scipy.special import log_softmax

from hilum.anatomy.lungs import LungFinder, usable
from hilum.anatomy.region import Preprocessing
from hilum.images import read_film
from hilum.recipes.schema import Gan
from hilum.synthesis.synthesizer import Synthesizer
from hilum.training.examples import Examples


def wanted(counts: np.ndarray, spec: Gan) -> np.ndarray:
    """Samples for each class.

    Each reaches `level` times the largest, and all but the largest `grow` times their own size. Then `top_up`
    times the set is shared evenly.
    """
    grown = np.where(np.arange(len(counts)) == counts.argmax(), 1, spec.grow) * counts
    extra = np.maximum(spec.level * counts.max(), grown) - counts + spec.top_up * counts.mean()
    return np.round(extra * min(1, spec.most / max(extra.sum(), 1))).astype(int)


def cut_largest(examples: Examples, rows: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Drop rows of the largest class at random, though not to below the next largest."""
    counts = examples.counts(rows)
    own = np.random.default_rng(seed).permutation(rows[examples.labels[rows] == counts.argmax()])
    return np.setdiff1d(rows, own[max(round(share * len(own)), np.sort(counts)[-2]) :])


def top_up(
    gan: Synthesizer, examples: Examples, rows: np.ndarray, framing: Preprocessing, lungs: LungFinder, seed: int
) -> np.ndarray:
    """Append samples, prepared just as real films are, and return their rows."""
    added = [rows[:0]]
    for label, count in enumerate(wanted(examples.counts(rows), gan.spec)):
        for batch in gan.sample(label, int(count), seed):
            films = np.stack([read_film(film, framing.read_size).pixels for film in batch])
            masks = usable(lungs.masks(films))[0] if framing.needs_lungs else films
            added.append(examples.add(framing.frame(films, masks), np.full(len(films), label), np.full(len(films), -1)))
    return np.concatenate(added)


def lean(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean logits with every class counting the same: zero for a head that favours none."""
    return np.mean([logits[labels == label].mean(0) for label in np.unique(labels)], axis=0)


def supported(without: np.ndarray, with_samples: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the class-balanced validation loss falls by more than its standard error.

    A mere shift of the threshold does not count, since calibration would give that too.
    """
    if np.bincount(labels, minlength=without.shape[1]).min() < 2:
        return False
    before, after = (log_softmax(z - lean(z, labels), axis=1) for z in (without, with_samples))
    gains = [(after - before)[labels == label, label] for label in range(without.shape[1])]
    return bool(sum(gain.mean() for gain in gains) > np.sqrt(sum(gain.var(ddof=1) / len(gain) for gain in gains)))
