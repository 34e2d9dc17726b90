"""From a network's logits to calibrated probabilities, a label, and the flag `uncertain`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

USUAL_COVERAGE, HIGH_COVERAGE, LEAST_COVERAGE = 0.95, 0.985, 0.8
PLENTY = 200  # calibration images of every class that HIGH_COVERAGE takes
DOUBT = 1e-4  # mixed into every answer, since no calibration set can vouch for certainty


@dataclass(frozen=True)
class Decision:
    """Holds no image's data beyond a few cut-offs. Logits are (n, k), and tuples have one entry a class."""

    temperature: float
    bias: tuple[float, ...]  # added to logits / temperature, gives log-odds for equally common classes
    prevalence: tuple[float, ...]  # the class shares that the probabilities assume
    floors: tuple[float, ...]  # a class is in the conformal set when its evidence reaches its floor
    coverage: float  # how often the set is meant to hold the true class, for each class
    guaranteed: bool  # whether every class had enough calibration images for that coverage
    counts: tuple[int, ...]  # calibration images
    positive: int | None = None
    sensitivity: float | None = None  # what `threshold` was chosen to reach
    threshold: float | None = None  # on the positive class's probability at the stored prevalence
    balanced: bool = False  # without a threshold: label as if all classes were equally common

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        truth: np.ndarray,
        *,
        trained_prior: Sequence[float] | np.ndarray,
        prevalence: Sequence[float] | np.ndarray,
        positive: int | None = None,
        sensitivity: float | None = None,
        balanced: bool = False,
        coverage: float | None = None,
    ) -> Self:
        """Calibrate on held-out images.

        `trained_prior` is the class shares that the network in effect trained on, and `prevalence` those
        of the real data. `sensitivity` takes two classes, `positive` and a calibration image of that class;
        without them `threshold` stays None.
        """
        shares = _shares(prevalence)
        logits, truth = np.asarray(logits, float).reshape(-1, len(shares)), np.asarray(truth, int)
        counts = np.bincount(truth, minlength=len(shares))
        shift = -np.log(_shares(trained_prior))
        temperature, bias = _calibrate(logits + shift, truth, counts, shares)
        fewest = int(counts.min())
        if coverage is None:
            possible = min(max(fewest / (fewest + 1), LEAST_COVERAGE), USUAL_COVERAGE)
            coverage = HIGH_COVERAGE if fewest >= PLENTY else possible
        decision = cls(
            temperature=temperature,
            bias=tuple((bias + shift / temperature).tolist()),
            prevalence=tuple(shares.tolist()),
            floors=(),
            coverage=float(coverage),
            guaranteed=_rank(fewest, coverage) > 0,
            counts=tuple(counts.tolist()),
            positive=None if positive is None else int(positive),
            balanced=bool(balanced),
        )
        evidence = decision.evidence(logits)
        floors = tuple(_floor(evidence[truth == c, c], coverage, len(shares)) for c in range(len(shares)))
        decision = replace(decision, floors=floors)
        if sensitivity is None or positive is None or len(shares) != 2 or not counts[positive]:
            return decision
        threshold = _threshold(decision.probabilities(logits)[:, positive], truth == positive, sensitivity)
        return replace(decision, sensitivity=float(sensitivity), threshold=threshold)

    def evidence(self, logits: np.ndarray) -> np.ndarray:
        """The probabilities if all classes were equally common."""
        scaled = np.asarray(logits, float) / self.temperature + self.bias
        return (1 - DOUBT) * np.exp(_log_softmax(scaled)) + DOUBT / len(self.bias)

    def probabilities(self, logits: np.ndarray, prevalence: np.ndarray | None = None) -> np.ndarray:
        """At the stored prevalence or another, which has a share for each class."""
        weighted = self.evidence(logits) * (self.prevalence if prevalence is None else prevalence)
        return weighted / weighted.sum(1, keepdims=True)

    def labels(self, logits: np.ndarray) -> np.ndarray:
        if self.threshold is not None and self.positive is not None:
            reached = self.probabilities(logits)[:, self.positive] >= self.threshold
            return np.where(reached, self.positive, 1 - self.positive)
        return (self.evidence(logits) if self.balanced else self.probabilities(logits)).argmax(1)

    def uncertain(self, logits: np.ndarray) -> np.ndarray:
        """Whether the conformal set is anything but the label alone."""
        members = self.evidence(logits) >= self.floors
        return (members != np.eye(len(self.floors), dtype=bool)[self.labels(logits)]).any(1)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        return cls(**fields)


def _calibrate(
    logits: np.ndarray, truth: np.ndarray, counts: np.ndarray, prevalence: np.ndarray
) -> tuple[float, np.ndarray]:
    """The temperature and bias that make logits into log-odds for equally common classes."""
    from scipy.optimize import minimize

    k = len(counts)
    if not len(truth):
        return 1.0, np.zeros(k)
    logits = logits - logits.mean(1, keepdims=True)
    offset = np.log(counts + prevalence)  # the calibration images' own class mix, which is not to be learnt
    # Platt's targets: n images of a class support a confidence of (n + 1) / (n + 2), and no more.
    spare = 1 / (counts[truth, None] + 2)
    targets = np.where(np.eye(k, dtype=bool)[truth], 1 - spare, spare / (k - 1))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = logits * np.exp(-point[0])
        logs = _log_softmax(scaled + point[1:] + offset)
        residual = np.exp(logs) - targets
        stiffness = np.r_[0.25, np.ones(k)]  # normal priors: temperature near 1, bias near 0
        slope = np.r_[-(residual * scaled).sum(), residual.sum(0)] + stiffness * point
        return -(targets * logs).sum() + stiffness @ point**2 / 2, slope

    start = np.r_[np.log(max(logits.std(), 1.0)), np.zeros(k)]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-7, 14)] + [(-20, 20)] * k).x
    return float(np.exp(best[0])), best[1:]


def _rank(count: int, share: float) -> int:
    """A new value reaches the rank-th lowest of `count` with at least this probability; 0 if none does."""
    return min(count, math.floor((count + 1) * (1 - share) + 1e-9))


def _floor(evidence: np.ndarray, coverage: float, classes: int) -> float:
    if rank := _rank(len(evidence), coverage):
        # A hair lower, so that the rounding of another batch size cannot flip a tie.
        return float(np.sort(evidence)[rank - 1] * (1 - 1e-9))
    # The guarantee would need the class in every set. Keep it wherever it is at all plausible instead.
    return float(evidence.min(initial=0.5 / classes))


def _threshold(probability: np.ndarray, wanted: np.ndarray, sensitivity: float) -> float:
    needed = np.sort(probability[wanted])[max(_rank(int(wanted.sum()), sensitivity), 1) - 1]
    # Going halfway down to the next negative finds more positives at no known cost.
    lower = probability[~wanted & (probability < needed)]
    return float((needed + lower.max()) / 2 if len(lower) else needed * (1 - 1e-9))


def _shares(amounts: Sequence[float] | np.ndarray) -> np.ndarray:
    shares = np.maximum(np.asarray(amounts, float), 1e-9)
    return shares / shares.sum()


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
