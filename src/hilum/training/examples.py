"""The pictures that a trainer can be shown, by row, with their labels."""

from collections.abc import Callable

import numpy as np

from hilum.evaluation.groups import even_sample
from hilum.evaluation.task import Task
from hilum.stack import Stack

NO_ROWS = np.zeros(0, int)


class Examples:
    """Row i is film i of the cohort, which is preprocessed when it is asked for. Made-up pictures are appended."""

    def __init__(
        self,
        preprocess: Callable[[np.ndarray], np.ndarray],
        task: Task,
        targets: np.ndarray,
        groups: np.ndarray,
        sites: np.ndarray,
        synthetic: np.ndarray,
    ) -> None:
        self.task = task
        self.targets = targets  # (n, questions)
        self.strata = task.strata(targets)  # (n,): the class, or with findings a stratum
        self.groups = np.array(groups)  # patients
        self.sites = np.array(sites)  # numbered from 0
        self.synthetic = synthetic
        self.copies: dict[tuple[int, int], int] = {}  # a row and which augmented copy of it → the copy's row
        self._preprocess, self._films = preprocess, len(targets)
        self._added = Stack(preprocess(np.arange(1)).shape[1:])

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        inputs = np.empty((len(rows), *self._added.shape), np.uint8)
        is_film = rows < self._films
        inputs[is_film] = self._preprocess(rows[is_film])
        inputs[~is_film] = self._added.take(rows[~is_film] - self._films)
        return inputs

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """How many of these rows each class has."""
        return np.bincount(self.strata[rows], minlength=len(self.task.names))

    def real(self, rows: np.ndarray) -> np.ndarray:
        return rows[~self.synthetic[rows]]

    def sample(self, rows: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
        """At most `most` of these rows, taken from the classes in turn."""
        return rows[even_sample(self.strata[rows], most, random)]

    def without_patients_of(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return rows[~np.isin(self.groups[rows], self.groups[others])]

    def add(self, inputs: np.ndarray, labels: np.ndarray, made_from: np.ndarray | None = None) -> np.ndarray:
        """Append made-up pictures and return their rows. One made from a real row takes its patient and site."""
        first, unknown = len(self.strata), np.full(len(labels), -1)
        self._added.extend(inputs)
        self.strata = np.append(self.strata, labels)
        self.targets = np.concatenate([self.targets, labels[:, None]])
        self.groups = np.append(self.groups, unknown if made_from is None else self.groups[made_from])
        self.sites = np.append(self.sites, unknown if made_from is None else self.sites[made_from])
        self.synthetic = np.append(self.synthetic, np.ones(len(labels), bool))
        return np.arange(first, len(self.strata))
