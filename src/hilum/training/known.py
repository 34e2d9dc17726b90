"""Features that have been worked out, kept in a scratch file so that memory does not grow with the films."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from hilum.stack import Stack


class Known:
    """By row and view. View 0 is the film as it is, and the others are augmented."""

    def __init__(self, width: int) -> None:
        self._stack = Stack((width,), np.float32)
        self._places: dict[tuple[int, int], int] = {}

    def missing(self, rows: np.ndarray, view: int) -> np.ndarray:
        return np.array(sorted({row for row in rows.tolist() if (row, view) not in self._places}), int)

    def put(self, rows: np.ndarray, view: int, features: Tensor) -> None:
        self._places |= {(row, view): place for place, row in enumerate(rows.tolist(), len(self._stack))}
        self._stack.extend(features.numpy())

    def take(self, rows: np.ndarray, views: Iterable[int]) -> Tensor:
        """All the rows in the first view, then all in the next."""
        return torch.from_numpy(self._stack.take([self._places[row, view] for view in views for row in rows.tolist()]))
