"""From one question's logits to calibrated probabilities, a label, and the flag `uncertain`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

USUAL_COVERAGE, HIGH_COVERAGE, LEAST_COVERAGE = 0.95, 0.985, 0.8
PLENTY = 200  # calibration patients of every class that HIGH_COVERAGE takes
DOUBT = 1e-4  # mixed into every answer, since no calibration set can vouch for certainty
HAIR = 1e-6  # thresholds are lowered by this share, so that the rounding of another batch size cannot flip a tie


@dataclass(frozen=True)
class Decision:
    """Holds no image's data beyond a few thresholds. Logits are (n, k), and tuples have one entry a class."""

    temperature: float
    bias: tuple[float, ...]  # added to logits / temperature, gives log-odds for equally common classes
    prevalence: tuple[float, ...]  # the class shares that the probabilities assume
    conformal_thresholds: tuple[float, ...]  # a class is in the conformal set when its evidence reaches its own
    coverage: float  # the share of each class's calibration patients that its threshold was set to keep
    counts: tuple[int, ...]  # calibration images
    patients: tuple[int, ...] = ()  # and their patients, which format 1 did not record
    positive: int | None = None
    sensitivity: float | None = None  # what was asked of `threshold`
    threshold: float | None = None  # on the positive class's probability at the stored prevalence
    balanced: bool = False  # without a threshold: label as if all classes were equally common

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        truth: np.ndarray,
        groups: np.ndarray | None = None,
        *,
        trained_prior: Sequence[float] | np.ndarray,
        prevalence: Sequence[float] | np.ndarray,
        positive: int | None = None,
        sensitivity: float | None = None,
        balanced: bool = False,
        coverage: float | None = None,
    ) -> Self:
        """Calibrate on held-out images. `groups` are their patients, each of whom counts once in a threshold.

        `trained_prior` is the class shares that the network in effect trained on, and `prevalence` those
        of the real data. `sensitivity` takes two classes, `positive` and a calibration image of that class;
        without them `threshold` stays None.
        """
        shares = _shares(prevalence)
        classes = range(len(shares))
        logits, truth = np.asarray(logits, float).reshape(-1, len(shares)), np.asarray(truth, int)
        groups = np.arange(len(truth)) if groups is None else groups
        counts = np.bincount(truth, minlength=len(shares))
        patients = [len(np.unique(groups[truth == c])) for c in classes]

        undo_prior = -np.log(_shares(trained_prior))
        temperature, bias = _calibrate(logits + undo_prior, truth, counts, shares)
        decision = cls(
            temperature=temperature,
            bias=tuple((bias + undo_prior / temperature).tolist()),
            prevalence=tuple(shares.tolist()),
            conformal_thresholds=(),
            coverage=float(coverage or _usual_coverage(min(patients))),
            counts=tuple(counts.tolist()),
            patients=tuple(patients),
            positive=None if positive is None else int(positive),
            balanced=bool(balanced),
        )

        evidence, thresholds = decision.evidence(logits), []
        for c in classes:
            own = evidence[truth == c, c]
            threshold = _reached_by(decision.coverage, own, groups[truth == c])
            if threshold is None:  # too few patients, so the class stays in the set wherever it is at all plausible
                threshold = float(own.min(initial=0.5 / len(shares)))
            thresholds.append(threshold * (1 - HAIR))
        decision = replace(decision, conformal_thresholds=tuple(thresholds))

        if sensitivity is None or positive is None or len(shares) != 2 or not counts[positive]:
            return decision
        probability = decision.probabilities(logits)[:, positive]
        threshold = _threshold_for(sensitivity, probability, truth == positive, groups)
        return replace(decision, sensitivity=float(sensitivity), threshold=threshold)

    @property
    def supported_sensitivity(self) -> float | None:
        """What the threshold can be expected to reach: a new patient may score below all n calibration ones."""
        if self.sensitivity is None or self.positive is None:
            return None
        patients = (self.patients or self.counts)[self.positive]
        return min(self.sensitivity, patients / (patients + 1))

    def evidence(self, logits: np.ndarray) -> np.ndarray:
        """The probabilities if all classes were equally common."""
        scaled = np.asarray(logits, float) / self.temperature + self.bias
        return (1 - DOUBT) * np.exp(log_softmax(scaled)) + DOUBT / len(self.bias)

    def probabilities(self, logits: np.ndarray, prevalence: np.ndarray | None = None) -> np.ndarray:
        """At the stored prevalence or another, which has a share for each class."""
        weighted = self.evidence(logits) * (self.prevalence if prevalence is None else prevalence)
        return weighted / weighted.sum(1, keepdims=True)

    def labels(self, logits: np.ndarray) -> np.ndarray:
        if self.threshold is not None and self.positive is not None:
            reached = self.probabilities(logits)[:, self.positive] >= self.threshold
            return np.where(reached, self.positive, 1 - self.positive)
        if self.balanced:
            return self.evidence(logits).argmax(1)
        return self.probabilities(logits).argmax(1)

    def operating_threshold(self, prevalence: np.ndarray | None = None) -> float | None:
        """With two classes: the positive one's probability from which it is the label, by whichever rule."""
        if self.positive is None or len(self.bias) != 2:
            return None
        at_stored = self.prevalence[self.positive] if self.balanced else 0.5
        if self.threshold is not None:
            at_stored = self.threshold
        if prevalence is None:
            return at_stored
        both = np.where(np.arange(2) == self.positive, at_stored, 1 - at_stored) * prevalence / self.prevalence
        return float(both[self.positive] / both.sum())

    def uncertain(self, logits: np.ndarray) -> np.ndarray:
        """Whether the conformal set is anything but the label alone."""
        in_set = self.evidence(logits) >= self.conformal_thresholds
        is_label = self.labels(logits)[:, None] == np.arange(len(self.bias))
        return (in_set != is_label).any(1)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        return cls(**fields)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy has one, but prediction would then wait for SciPy to load."""
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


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
    stiffness = np.r_[0.25, np.ones(k)]  # of normal priors that keep the temperature near 1 and the bias near 0

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        log_temperature, bias = point[0], point[1:]
        scaled = logits * np.exp(-log_temperature)
        logs = log_softmax(scaled + bias + offset)
        residual = np.exp(logs) - targets
        gradient = np.r_[-(residual * scaled).sum(), residual.sum(0)] + stiffness * point
        return -(targets * logs).sum() + stiffness @ point**2 / 2, gradient

    start = np.r_[np.log(max(logits.std(), 1.0)), np.zeros(k)]
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=[(-7, 14)] + [(-20, 20)] * k).x
    return float(np.exp(best[0])), best[1:]


def _usual_coverage(fewest_patients: int) -> float:
    if fewest_patients >= PLENTY:
        return HIGH_COVERAGE
    supported = fewest_patients / (fewest_patients + 1)
    return float(np.clip(supported, LEAST_COVERAGE, USUAL_COVERAGE))


def _reached_by(share: float, values: np.ndarray, groups: np.ndarray) -> float | None:
    """The highest threshold that a new patient's film reaches with a chance of at least `share`.

    Each patient has a weight of 1, shared among their films, and the new patient counts as one who falls
    short. With too few patients, no threshold will do.
    """
    _, patient, films = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(values)
    weights = 1 / films[patient[order]]
    falling_short = 1 + np.cumsum(weights) - weights
    allowed = falling_short <= (1 - share) * (len(films) + 1) + 1e-9
    return float(values[order][allowed][-1]) if allowed.any() else None


def _threshold_for(sensitivity: float, probability: np.ndarray, wanted: np.ndarray, groups: np.ndarray) -> float:
    needed = _reached_by(sensitivity, probability[wanted], groups[wanted])
    if needed is None:
        needed = float(probability[wanted].min())
    # Going halfway down to the next negative finds more positives at no known cost.
    lower = probability[~wanted & (probability < needed)]
    return float((needed + lower.max()) / 2 if len(lower) else needed * (1 - HAIR))


def _shares(amounts: Sequence[float] | np.ndarray) -> np.ndarray:
    shares = np.maximum(np.asarray(amounts, float), 1e-9)
    return shares / shares.sum()
