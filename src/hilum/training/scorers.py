"""Scoring rows through a saved network, just as `predict` does."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hilum.model.network import Network, Outputs
from hilum.threads import batched, in_workers

BATCH = 32


@dataclass(frozen=True)
class NetworkScorer:
    network: Network
    inputs_of: Callable[[np.ndarray], np.ndarray]  # rows → preprocessed pictures

    def outputs(self, rows: np.ndarray) -> Outputs:
        parts = list(in_workers(lambda some: self.run(self.inputs_of(np.array(some))), batched(rows, BATCH)))
        return Outputs(np.concatenate([p.logits for p in parts]), np.concatenate([p.features for p in parts]))

    def run(self, inputs: np.ndarray, heat: bool = False) -> Outputs:
        return self.network.run(inputs, heat)
