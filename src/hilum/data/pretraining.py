"""Which films the shipped networks were trained on, so that a report can say how many of its own they have seen."""

from functools import cache
from pathlib import Path

import numpy as np

from hilum.data.copies import LENGTH

# A network's checksum → a sketch of each of its training films. scripts/build_fingerprints.py writes it.
SHIPPED = Path(__file__).parents[1] / "anatomy" / "weights" / "fingerprints.npz"
BITS = 512
# Re-saved copies differ in under a fifth of their bits, and two patients' films in over a quarter.
MOST_DIFFERING_BITS = 110
BLOCK = 1024


def sketches(signatures: np.ndarray) -> np.ndarray:
    """Each film's signature as the signs of random projections: (n, BITS / 8) bytes. No picture can be had from it."""
    # The legacy generator, since its stream is the same in every release of NumPy.
    planes = np.random.RandomState(0).standard_normal((LENGTH, BITS)).astype(np.float32)
    return np.packbits(signatures.astype(np.float32) @ planes > 0, axis=1)


def is_shipped(checksum: str) -> bool:
    return checksum in _by_network()


def seen_in_pretraining(checksum: str, signatures: np.ndarray) -> np.ndarray:
    """For each film, whether the network with this checksum was trained on it or on a copy of it."""
    seen = np.zeros(len(signatures), bool)
    if not is_shipped(checksum):
        return seen
    known = _as_signs(_by_network()[checksum])
    for start in range(0, len(signatures), BLOCK):
        agreement = _as_signs(sketches(signatures[start : start + BLOCK])) @ known.T  # equal bits less differing ones
        seen[start : start + BLOCK] = agreement.max(1) >= BITS - 2 * MOST_DIFFERING_BITS
    return seen


@cache
def _by_network() -> dict[str, np.ndarray]:
    with np.load(SHIPPED, allow_pickle=False) as stored:
        return dict(stored)


def _as_signs(packed: np.ndarray) -> np.ndarray:
    return np.unpackbits(packed, axis=1).astype(np.float32) * 2 - 1
