"""A linear layer over features. It holds nothing that belongs to one film."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save


@dataclass(frozen=True, eq=False)
class LinearHead:
    weights: np.ndarray  # (features, names)
    bias: np.ndarray  # (names,)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.bias

    def plus(self, other: "LinearHead | None") -> "LinearHead":
        """The head whose logits are the sum of both heads'."""
        if other is None:
            return self
        return LinearHead(self.weights + other.weights, self.bias + other.bias)

    def to_bytes(self) -> bytes:
        return save({"weights": np.ascontiguousarray(self.weights), "bias": np.ascontiguousarray(self.bias)})

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))
