"""int8 weights and activations, kept only where the answers stay the same."""

import copy
import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from scipy.special import softmax
from torch import Tensor, nn

from hilum.anatomy.graph import Graph
from hilum.model.network import Network
from hilum.nets.classifier import Classifier
from hilum.training.export import classifier_graph, to_onnx

RANGED = 48  # training films that set the ranges
FEWEST_CHECKED, MOST_CHECKED = 100, 300
SAME_LABELS = 0.99
MEAN_SHIFT = 0.02  # of a probability
FAITHFUL = 0.25  # error in a feature, against its spread; ResNet18 gives half that, and EfficientNet over three times


class Int8:
    """A classifier's backbone in int8. `films` are framed training films."""

    def __init__(self, net: Classifier, films: np.ndarray) -> None:
        self.films = films
        plain = to_onnx(_Features(net), torch.ones(2, 3, net.size, net.size), ["features"])
        self.graph = Graph(_quantized(plain, films))
        # Most of the rounding's effect is the same for every film, and can be taken off.
        self.drift = (self.graph.run(films)[0] - Graph(plain).run(films)[0]).mean(0)

    @torch.no_grad()
    def stands_for(self, net: Classifier) -> bool:
        """Whether films differ from each other here much as they do in `net`."""
        exact = torch.cat([net.eval().features(part / 255) for part in torch.from_numpy(self.films).split(8)])
        error, spread = self.features(self.films) - exact, exact.std(0)
        return bool((error.std(0) / (spread + 0.1 * spread.mean() + 1e-12)).square().mean() < FAITHFUL**2)

    def features(self, framed: np.ndarray) -> Tensor:
        return torch.from_numpy(self.graph.run(framed)[0] - self.drift)

    def checked(self, net: Classifier, plain: bytes, held_out: np.ndarray) -> tuple[bytes | None, str]:
        """`net` in int8, or None if that answers `held_out` unlike its `plain` graph; and what was found."""
        small = _quantized(classifier_graph(net, torch.from_numpy(self.drift)), self.films)
        before, after = (softmax(Network(each).run(held_out)[0], axis=1) for each in (plain, small))
        same, shift = int((before.argmax(1) == after.argmax(1)).sum()), np.abs(before - after).mean()
        found = f"kept the label of {same} of {len(held_out)} validation images and moved probabilities by {shift:.3f}"
        if same < SAME_LABELS * len(held_out) or shift > MEAN_SHIFT:
            return None, f"The network was left in floating point: int8 {found}."
        return small, f"The network was quantised to int8, which {found}; calibration and all scores came after that."


@torch.no_grad()
def rounded(net: Classifier) -> Classifier:
    """A copy with the weights that int8 will have, so that a head fitted on either form suits the other."""
    twin = copy.deepcopy(net)
    for layer in twin.backbones.modules():
        if isinstance(layer, nn.Conv2d):
            step = layer.weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-20) / 127
            layer.weight.div_(step).round_().mul_(step)
    return twin


class _Features(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, framed: Tensor) -> Tensor:
        return self.classifier.features(framed)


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
