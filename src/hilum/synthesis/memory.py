"""The memorisation check: is a sample nearer to a training film than other patients' films ever are?"""

from dataclasses import dataclass

import cv2
import numpy as np

from hilum.anatomy.graph import resized
from hilum.stack import Stack

SIDE = 32
BLUR_SIGMA = 1.5  # what is coarser than this is left out of a fingerprint
BORDER = 2
FALSE_ALARM_SHARE = 0.01  # of unseen patients may lie nearer than the limit
MOST_PROBES = 2000  # films that set the limit
ONE_PATIENT_LIMIT = 0.5  # where there is no other patient to set it by
BLOCK = 4096  # training films compared at a time


def fingerprints_of(films: np.ndarray) -> np.ndarray:
    """Each film's edges, as one row of int8. Plain pixels would not do, since any blur is near to everyone."""
    small = np.stack([resized(film, SIDE) for film in films]).astype(np.float32)
    edges = np.stack([film - cv2.GaussianBlur(film, (0, 0), BLUR_SIGMA) for film in small])
    edges = edges[:, BORDER:-BORDER, BORDER:-BORDER].reshape(len(films), -1)
    edges = np.sign(edges) * np.sqrt(np.abs(edges))  # so that ribs count, and not only the skin line
    strongest = np.abs(edges).max(1, keepdims=True)
    return (127 * edges / (strongest + 1e-6)).round().astype(np.int8)


@dataclass(frozen=True, eq=False)
class Memory:
    fingerprints: np.ndarray  # one row for each training film, which makes it private
    limit: float  # a sample nearer than this to a training film counts as a copy

    @classmethod
    def of(cls, films: Stack, groups: np.ndarray) -> "Memory":
        """To set the limit, each patient in turn stands in for an unseen one, against the films of all the others."""
        known = np.concatenate([fingerprints_of(batch) for batch in films.batches(256)])
        if np.ptp(groups) == 0:
            return cls(known, ONE_PATIENT_LIMIT)
        probes = np.unique(np.linspace(0, len(known) - 1, MOST_PROBES).astype(int))
        distances, _ = _nearest(known[probes], known, groups[probes], groups)
        return cls(known, float(np.quantile(distances[np.isfinite(distances)], FALSE_ALARM_SHARE)))

    def nearest(self, films: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each film's distance (1 − cosine) to its nearest training film, and which that is."""
        # The films are put in one group and the training films in another, so that every pair is compared.
        own_groups, known_groups = np.full(len(films), -1), np.zeros(len(self.fingerprints))
        return _nearest(fingerprints_of(films), self.fingerprints, own_groups, known_groups)


def _nearest(
    queries: np.ndarray, known: np.ndarray, query_groups: np.ndarray, known_groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the distance to the nearest known row of another group, and that row."""
    best_distances, best_rows = np.full(len(queries), np.inf), np.zeros(len(queries), int)
    unit_queries = _unit_length(queries)
    for start in range(0, len(known), BLOCK):
        block = slice(start, start + BLOCK)
        distances = 1 - unit_queries @ _unit_length(known[block]).T
        distances[query_groups[:, None] == known_groups[block]] = np.inf
        nearest = distances.min(1)
        best_rows = np.where(nearest < best_distances, start + distances.argmin(1), best_rows)
        best_distances = np.minimum(best_distances, nearest)
    return best_distances, best_rows


def _unit_length(rows: np.ndarray) -> np.ndarray:
    floats = rows.astype(np.float32)
    return floats / (np.linalg.norm(floats, axis=1, keepdims=True) + 1e-6)
