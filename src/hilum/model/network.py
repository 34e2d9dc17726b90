"""The part of a model that turns preprocessed films into logits, features and heat maps."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from hilum.anatomy.encoder import ChestEncoder
from hilum.anatomy.graph import Graph
from hilum.model.linear import LinearHead
from hilum.model.trees import Trees

CLASSIFIER, TREES, ENCODER, HEAD = "classifier.onnx", "trees.json", "encoder.onnx", "head.safetensors"
OUTPUTS = ["logits", "features", "heat"]


class Outputs(NamedTuple):
    logits: np.ndarray  # (n, names)
    features: np.ndarray  # (n, channels)
    heat: np.ndarray | None = None  # (n, names, grid, grid), when it was asked for


class Network(Protocol):
    def run(self, inputs: np.ndarray, heat: bool = False) -> Outputs:
        """`inputs` is uint8 (n, 3, size, size), as `Preprocessing` makes it."""

    def files(self) -> dict[str, bytes]:
        """What the model's folder must hold of it, by file name."""

    def corrected(self, correction: LinearHead) -> "Network":
        """The same, with a linear function of its features added to its logits."""


class EncoderNetwork:
    """Hilum's chest encoder under a linear head."""

    def __init__(self, encoder: ChestEncoder, head: LinearHead) -> None:
        self.encoder, self.head = encoder, head

    def run(self, inputs: np.ndarray, heat: bool = False) -> Outputs:
        if not heat:
            features = self.encoder.features(inputs)
            return Outputs(self.head.logits(features), features)
        features, cells = self.encoder.features_and_cells(inputs)
        # The head is linear, so each cell's share of a logit follows exactly from its share of the features.
        shares = np.einsum("nfyx,fk->nkyx", cells, self.head.weights)
        return Outputs(self.head.logits(features), features, shares.clip(0))

    def files(self) -> dict[str, bytes]:
        return {ENCODER: self.encoder.path.read_bytes(), HEAD: self.head.to_bytes()}

    def corrected(self, correction: LinearHead) -> Network:
        return EncoderNetwork(self.encoder, self.head.plus(correction))


class ExportedNetwork:
    """A PyTorch classifier as one ONNX graph, with XGBoost's trees and `adapt`'s correction if it has them."""

    def __init__(self, graph: Path | bytes, trees: bytes | None = None, correction: LinearHead | None = None) -> None:
        self.source, self.trees_json, self.correction = graph, trees, correction
        self.graph = Graph(graph)
        self.trees = Trees(trees) if trees else None

    def run(self, inputs: np.ndarray, heat: bool = False) -> Outputs:
        logits, features, maps = self.graph.run(inputs, OUTPUTS)
        if self.trees:
            logits = self.trees.logits(features)
        if self.correction:
            logits = logits + self.correction.logits(features)
        return Outputs(logits, features, maps if heat else None)

    def files(self) -> dict[str, bytes]:
        files = {CLASSIFIER: self.source.read_bytes() if isinstance(self.source, Path) else self.source}
        if self.trees_json:
            files[TREES] = self.trees_json
        if self.correction:
            files[HEAD] = self.correction.to_bytes()
        return files

    def corrected(self, correction: LinearHead) -> Network:
        return ExportedNetwork(self.source, self.trees_json, correction.plus(self.correction))


def open_network(folder: Path, files: list[str]) -> Network:
    """`files` are those that the folder's manifest vouches for."""
    if ENCODER in files:
        return EncoderNetwork(ChestEncoder(folder / ENCODER), LinearHead.load(folder / HEAD))
    trees = (folder / TREES).read_bytes() if TREES in files else None
    correction = LinearHead.load(folder / HEAD) if HEAD in files else None
    return ExportedNetwork(folder / CLASSIFIER, trees, correction)
