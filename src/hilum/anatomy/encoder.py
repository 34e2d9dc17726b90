"""Hilum's chest encoder: from a preprocessed film to a short vector that says what its lungs look like."""

import json
from pathlib import Path

import numpy as np

from hilum.anatomy.graph import WEIGHTS, Graph

SHIPPED = WEIGHTS / "encoder.onnx"


class ChestEncoder:
    """The first features are the logits of the findings that it was taught. The rest describe the chest in general.

    docs/model-card.md says how it was trained.
    """

    def __init__(self, path: Path = SHIPPED) -> None:
        self.path = path
        self.graph = Graph(path)
        self.findings: list[str] = json.loads(self.graph.session.get_modelmeta().custom_metadata_map["findings"])
        self.width: int = self.graph.session.get_outputs()[0].shape[1]

    def features(self, inputs: np.ndarray) -> np.ndarray:
        """(n, width)"""
        return self.graph.run(inputs, ["features"])[0]

    def features_and_cells(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, and how much each cell of the picture adds to each: (n, width, grid, grid)."""
        features, cells = self.graph.run(inputs, ["features", "cells"])
        return features, cells
