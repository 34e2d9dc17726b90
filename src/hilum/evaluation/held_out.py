"""Predictions for films that the model did not learn from, beside the truth. Every score is made from these."""

from dataclasses import dataclass

import numpy as np

from hilum.evaluation.task import UNKNOWN, Task


@dataclass(frozen=True, eq=False)
class HeldOut:
    task: Task
    targets: np.ndarray  # (n, questions)
    probabilities: np.ndarray  # (n, names)
    labels: np.ndarray  # (n, questions): what the model said
    uncertain: np.ndarray  # (n, questions), bool
    groups: np.ndarray  # (n,): patients

    def __len__(self) -> int:
        return len(self.targets)

    def select(self, rows: np.ndarray) -> "HeldOut":
        arrays = (self.targets, self.probabilities, self.labels, self.uncertain, self.groups)
        return HeldOut(self.task, *(array[rows] for array in arrays))

    def questions(self) -> list["HeldOut"]:
        """Each question as a task with classes of its own, over the films whose label for it is known."""
        parts = []
        probabilities = self.task.probabilities_by_question(self.probabilities)
        for index, question in enumerate(self.task.questions):
            targets, labels, uncertain = (array[:, [index]] for array in (self.targets, self.labels, self.uncertain))
            task = Task(question.options, question.positive)
            whole = HeldOut(task, targets, probabilities[index], labels, uncertain, self.groups)
            parts.append(whole.select(targets[:, 0] != UNKNOWN))
        return parts
