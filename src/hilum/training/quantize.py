"""Quantising a fitted PyTorch classifier to int8, which is kept only where the answers stay the same."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from scipy.special import expit, softmax
from torch import Tensor, nn

from hilum.anatomy.graph import Graph
from hilum.model.network import ExportedNetwork
from hilum.nets.classifier import Classifier
from hilum.training.export import classifier_graph, to_onnx

FILMS_FOR_RANGES = 48
FEWEST_CHECKED, MOST_CHECKED = 100, 300
SAME_LABELS = 0.99  # the share of labels that must stay
MEAN_SHIFT = 0.02  # the most that probabilities may move, on average


def checked(net: Classifier, plain: bytes, training: np.ndarray, held_out: np.ndarray) -> tuple[bytes | None, str]:
    """`net` in int8, or None if that answers `held_out` unlike its `plain` graph; and a sentence on what was found."""
    small = in_int8(net, training)
    logits = [ExportedNetwork(graph).run(held_out).logits for graph in (plain, small)]
    if net.independent:
        before, after = map(expit, logits)
        same = int(((before > 0.5) == (after > 0.5)).all(1).sum())
    else:
        before, after = (softmax(each, axis=1) for each in logits)
        same = int((before.argmax(1) == after.argmax(1)).sum())
    shift = np.abs(before - after).mean()
    found = f"kept the label of {same} of {len(held_out)} validation images and moved probabilities by {shift:.3f}"
    if same < SAME_LABELS * len(held_out) or shift > MEAN_SHIFT:
        return None, f"The network was left in floating point: int8 {found}."
    return small, f"The network was quantised to int8, which {found}; calibration and all scores came after that."


def in_int8(net: Classifier, training: np.ndarray) -> bytes:
    """The classifier's graph, with its backbone's ranges set on these preprocessed training films."""
    backbone = to_onnx(_Features(net), torch.ones(2, 3, net.size, net.size), ["features"])
    exact, rounded = (Graph(graph).run(training)[0] for graph in (backbone, _quantized(backbone, training)))
    # Most of the rounding's effect on a feature is the same for every film, and can be taken off.
    drift = torch.from_numpy((rounded - exact).mean(0))
    return _quantized(classifier_graph(net, drift), training)


class _Features(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classifier.features(inputs)


def _quantized(graph: bytes, films: np.ndarray) -> bytes:
    from onnxruntime import quantization  # after Graph's module has turned the runtime's telemetry off

    class Batches(quantization.CalibrationDataReader):
        batches = iter(np.array_split(films * np.float32(1 / 255), max(1, len(films) // 4)))

        def get_next(self) -> dict[str, np.ndarray] | None:
            batch = next(self.batches, None)
            return None if batch is None else {"image": batch}

    model = onnx.load_from_string(graph)
    logging.disable(logging.WARNING)  # it advises a pre-processing step that changes nothing here
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "int8.onnx"
            quantization.quantize_static(
                model,
                path,
                Batches(),
                op_types_to_quantize=["Conv", "Add", "MaxPool", "Relu"],
                nodes_to_quantize=[node.name for node in model.graph.node if "backbones" in node.name],
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
            )
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
