"""From logits to answers. Training's scores and `predict` both come through here."""

from dataclasses import dataclass

import numpy as np

from hilum.anatomy.lungs import IMPLAUSIBLE
from hilum.evaluation.decision import Decision
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector

FAR = "unlike the films that the model was trained on"
CLOSE = "the evidence does not single out one class"


@dataclass(frozen=True)
class Verdicts:
    probabilities: np.ndarray
    labels: np.ndarray
    reasons: list[str]  # why each is uncertain; empty when it is not


def verdicts(
    decision: Decision,
    novelty: OutOfDistributionDetector,
    logits: np.ndarray,
    features: np.ndarray,
    plausible: np.ndarray,
    prevalence: np.ndarray | None = None,
) -> Verdicts:
    flags = np.column_stack([~plausible, novelty.far(features), decision.uncertain(logits)])
    reasons = ["; ".join(why for why, on in zip((IMPLAUSIBLE, FAR, CLOSE), row, strict=True) if on) for row in flags]
    return Verdicts(decision.probabilities(logits, prevalence), decision.labels(logits), reasons)


def share_inside(heat: np.ndarray, mask: np.ndarray) -> float | None:
    """The share of a whole-film heat map that lies in the lungs; None when there is no heat at all."""
    return float(heat[mask > 127].sum() / heat.sum()) if heat.any() else None
