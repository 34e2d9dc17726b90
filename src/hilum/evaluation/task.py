"""What a model is asked of a film: one of several classes, or which of several findings it shows."""

from dataclasses import dataclass

import numpy as np

UNKNOWN = -1  # in targets: the label is not known, so it is neither learnt nor scored


@dataclass(frozen=True)
class Question:
    """A choice of one option. Each question has its own loss weights, calibration and threshold."""

    options: tuple[str, ...]
    positive: int | None  # the option to detect


@dataclass(frozen=True)
class Task:
    """Classes make one question. Findings make a question each, whose options are absent and present.

    Logits and probabilities have a column for each name. Targets and labels have a column for each question,
    which holds the number of an option.
    """

    names: tuple[str, ...]
    positive: int | None = None  # the class to detect
    findings: bool = False

    @property
    def questions(self) -> list[Question]:
        if self.findings:
            return [Question((f"no {name}", name), positive=1) for name in self.names]
        return [Question(self.names, self.positive)]

    def logits_by_question(self, logits: np.ndarray) -> list[np.ndarray]:
        """(n, names) to one (n, options) for each question."""
        if self.findings:
            return [np.stack([-column, column], 1) / 2 for column in logits.T]
        return [logits]

    def probabilities_by_question(self, probabilities: np.ndarray) -> list[np.ndarray]:
        if self.findings:
            return [np.stack([1 - column, column], 1) for column in probabilities.T]
        return [probabilities]

    def by_name(self, by_question: list[np.ndarray]) -> np.ndarray:
        """One (n, options) for each question, back to (n, names)."""
        if self.findings:
            return np.stack([each[:, 1] for each in by_question], 1)
        return by_question[0]

    def indicators(self, options: np.ndarray) -> np.ndarray:
        """Targets or labels as (n, names): 1 where the name applies, 0 where it does not, or UNKNOWN."""
        if self.findings:
            return options
        return (options == np.arange(len(self.names))).astype(int)

    def label(self, options: np.ndarray) -> str:
        """One film's class, or its findings joined by `|`."""
        applies = self.indicators(options[None])[0] == 1
        return "|".join(name for name, present in zip(self.names, applies, strict=True) if present)

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """A number for each film to spread samples and folds by: its class, or its rarest finding."""
        if not self.findings:
            return targets[:, 0]
        present = targets == 1
        rarest_first = np.argsort(present.sum(0), kind="stable")
        return np.where(present.any(1), 1 + present[:, rarest_first].argmax(1), 0)
