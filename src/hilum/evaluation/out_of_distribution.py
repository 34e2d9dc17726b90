"""Whether a film's features lie far from those of the training films."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

FLAGGED = 0.01  # of films like the training ones
MOST_COMPONENTS = 32
IMAGES_PER_COMPONENT = 10  # keeps every stored direction a blend of many patients
FEWEST_HELD_OUT = 5


@dataclass(frozen=True, eq=False)
class OutOfDistributionDetector:
    """A Mahalanobis distance from a few principal components and what they leave over. Aggregates only."""

    centre: np.ndarray  # (d,)
    scale: np.ndarray  # (d,)
    components: np.ndarray  # (r, d)
    variances: np.ndarray  # (r + 1,): along each component, then of each remaining direction
    limit: np.ndarray  # (1,)

    @classmethod
    def fit(cls, reference: np.ndarray, held_out: np.ndarray) -> Self:
        """Describe `reference` (n, d), and set the limit on `held_out` (m, d), which are other patients."""
        from sklearn.utils.extmath import randomized_svd

        reference = np.asarray(reference, np.float32)
        held_out = np.asarray(held_out, np.float32).reshape(-1, reference.shape[1])
        if len(held_out) < FEWEST_HELD_OUT and len(reference) > 2:
            lent = np.arange(len(reference)) % 3 == 0
            reference, held_out = reference[~lent], np.concatenate([held_out, reference[lent]])
        n, d = reference.shape
        centre, variance = reference.mean(0), reference.var(0)
        scale = np.sqrt(variance + 0.1 * variance.mean() + 1e-12)  # a silent feature must not dominate
        standard = (reference - centre) / scale
        rank = min(MOST_COMPONENTS, n // IMAGES_PER_COMPONENT, d // 2)
        _, strengths, components = randomized_svd(standard, max(rank, 1), n_iter=2, random_state=0)
        along = strengths[:rank] ** 2 / n
        rest = max(((standard**2).sum() / n - along.sum()) / (d - rank), 1e-6)
        variances = np.append(np.maximum(along, rest), rest)
        novelty = cls(centre, scale, components[:rank], variances, np.array([np.inf]))
        return replace(novelty, limit=np.array([_limit(novelty.distance(held_out))]))

    def distance(self, features: np.ndarray) -> np.ndarray:
        standard = (np.asarray(features, float) - self.centre) / self.scale
        along = (standard @ self.components.T) ** 2
        rest = np.maximum((standard**2).sum(1) - along.sum(1), 0)
        return np.sqrt((along / self.variances[:-1]).sum(1) + rest / self.variances[-1])

    def far(self, features: np.ndarray) -> np.ndarray:
        return self.distance(features) > self.limit[0]

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})


def _limit(distances: np.ndarray) -> float:
    from scipy.special import stdtrit

    m = len(distances)
    rank = math.ceil((m + 1) * (1 - FLAGGED))
    if rank <= m:
        return float(np.sort(distances)[rank - 1])
    if m < 2:
        return math.inf
    # Too few to see the tail: take a log-normal prediction bound.
    logs = np.log(distances + 1e-9)
    bound = logs.mean() + stdtrit(m - 1, 1 - FLAGGED) * logs.std(ddof=1) * math.sqrt(1 + 1 / m)
    return float(np.exp(max(bound, logs.max())))
