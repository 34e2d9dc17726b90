"""From a network's outputs to predictions. Training's scores and `predict` both come through here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hilum.anatomy.lungs import IMPLAUSIBLE
from hilum.evaluation.decision import Decision
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.evaluation.task import Task
from hilum.model.network import Outputs

FAR = "unlike the films that the model was trained on"
CLOSE = "the evidence does not single out one class"


@dataclass(frozen=True, eq=False)
class Predictions:
    """For several films, row by row."""

    probabilities: np.ndarray  # (n, names)
    labels: np.ndarray  # (n, questions)
    uncertain: np.ndarray  # (n, questions), bool
    reasons: np.ndarray  # (n,): why the film is uncertain, or ""
    leading: np.ndarray  # (n,): the name that a film's one heat map is for: its class, or its clearest finding


@dataclass(frozen=True, eq=False)
class Calibration:
    """All that is fitted after the network: a decision for each question, and what counts as unfamiliar."""

    task: Task
    decisions: Sequence[Decision]
    detector: OutOfDistributionDetector

    def labels(self, logits: np.ndarray) -> np.ndarray:
        return np.stack([decision.labels(own) for decision, own in self._each_question(logits)], 1)

    def probabilities(self, logits: np.ndarray, prevalences: Sequence[np.ndarray | None] | None = None) -> np.ndarray:
        """(n, names). `prevalences` restates them, with the shares of each question's options."""
        questions = zip(self._each_question(logits), prevalences or [None] * len(self.decisions), strict=True)
        return self.task.by_name([decision.probabilities(own, shares) for (decision, own), shares in questions])

    def predict(
        self, outputs: Outputs, lungs_found: np.ndarray, prevalences: Sequence[np.ndarray | None] | None = None
    ) -> Predictions:
        questions = self._each_question(outputs.logits)
        labels = self.labels(outputs.logits)
        unclear = np.stack([decision.uncertain(own) for decision, own in questions], 1)
        far = self.detector.far(outputs.features)
        reasons = np.array([self._reason(*flags) for flags in zip(lungs_found, far, unclear, strict=True)])

        leading = labels[:, 0]
        if self.task.findings:
            evidence = self.task.by_name([decision.evidence(own) for decision, own in questions])
            leading = (labels + evidence).argmax(1)  # one that is present, if any is
        uncertain = unclear | (far | ~lungs_found)[:, None]
        return Predictions(self.probabilities(outputs.logits, prevalences), labels, uncertain, reasons, leading)

    def _each_question(self, logits: np.ndarray) -> list[tuple[Decision, np.ndarray]]:
        return list(zip(self.decisions, self.task.logits_by_question(logits), strict=True))

    def _reason(self, lungs_found: bool, far: bool, unclear: np.ndarray) -> str:
        reasons = []
        if not lungs_found:
            reasons.append(IMPLAUSIBLE)
        if far:
            reasons.append(FAR)
        if unclear.any() and self.task.findings:
            reasons.append("the evidence is unclear for " + ", ".join(np.array(self.task.names)[unclear]))
        elif unclear.any():
            reasons.append(CLOSE)
        return "; ".join(reasons)


def share_inside(heat: np.ndarray, mask: np.ndarray) -> float | None:
    """The share of a whole-film heat map that lies in the lungs; None when there is no heat at all."""
    return float(heat[mask > 127].sum() / heat.sum()) if heat.any() else None
