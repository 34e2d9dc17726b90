"""Framed pictures with their labels, and the ways of evening out their classes."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from hilum.evaluation.groups import even_sample
from hilum.recipes.schema import Augment
from hilum.stack import Stack
from hilum.training.augment import augment
from hilum.training.machine import Machine, as_bytes

CLASSICAL = Augment(rotate=12, zoom=0.1, shift=0.05, brightness=0.1, contrast=0.2, tone=0.3, noise=0.02)


class Examples:
    """Row i is row i of the data set, which `frame` makes a picture of when asked. Copies and samples are appended."""

    def __init__(
        self, frame: Callable[[np.ndarray], np.ndarray], labels: np.ndarray, groups: np.ndarray, synthetic: np.ndarray
    ) -> None:
        self.frame, self.labels, self.groups, self.synthetic = frame, labels, groups, synthetic
        self.films, self.added = len(labels), Stack(frame(np.arange(1)).shape[1:])
        self.classes = int(labels.max()) + 1
        self.copies: dict[tuple[int, int], int] = {}  # a row and which copy of it → the copy's row

    def framed(self, rows: np.ndarray) -> np.ndarray:
        own, pictures = rows < self.films, np.empty((len(rows), *self.added.shape), np.uint8)
        pictures[own], pictures[~own] = self.frame(rows[own]), self.added.take(rows[~own] - self.films)
        return pictures

    def counts(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels[rows], minlength=self.classes)

    def real(self, rows: np.ndarray) -> np.ndarray:
        return rows[~self.synthetic[rows]]

    def sample(self, rows: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
        return rows[even_sample(self.labels[rows], most, random)]

    def add(self, framed: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Append made-up pictures, and return their rows."""
        first = len(self.labels)
        self.added.extend(framed)
        self.labels, self.groups = np.append(self.labels, labels), np.append(self.groups, groups)
        self.synthetic = np.append(self.synthetic, np.ones(len(labels), bool))
        return np.arange(first, len(self.labels))

    def shortfall(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """Rows to repeat so that every class is as large as the largest."""
        random, counts = np.random.default_rng(seed), self.counts(rows)
        own = [random.permutation(rows[self.labels[rows] == label]) for label in np.flatnonzero(counts)]
        return np.concatenate([np.resize(members, counts.max() - len(members)) for members in own])

    def altered(self, rows: np.ndarray, machine: Machine, seed: int) -> np.ndarray:
        """The rows of a classically augmented copy of each row. Copies are made once, and then reused."""
        turns: Counter[int] = Counter()
        keys = []
        for row in rows.tolist():
            turns[row] += 1
            keys.append((row, turns[row]))
        new = [key for key in keys if key not in self.copies]
        for start in range(0, len(new), 64):
            part = np.array([row for row, _ in new[start : start + 64]])
            machine.seed(seed, "classical", new[start])
            copies = as_bytes(augment(machine.tensor(self.framed(part)), CLASSICAL))
            added = self.add(copies, self.labels[part], self.groups[part])
            self.copies.update(zip(new[start : start + 64], added.tolist(), strict=True))
        return np.array([self.copies[key] for key in keys], int)
