"""Networks to ONNX."""

import copy
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from hilum.errors import HilumError
from hilum.model.network import OUTPUTS
from hilum.nets.classifier import Classifier, Explained

OPSET = 17
FEWEST_HALVED = 257  # values; smaller tensors are mostly biases and constants, which need their precision


@contextmanager
def exporting() -> Iterator[None]:
    """Explain a failure to export a backbone that the user named, or to open its graph."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, HilumError) as error:
        raise HilumError("This backbone cannot be exported to ONNX; choose another.") from error


def to_onnx(module: nn.Module, example: Tensor, outputs: list[str], input_name: str = "image") -> bytes:
    """A graph that takes batches of any length."""
    plain = copy.deepcopy(module).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter takes about one second of the user's time limit, and the newer one about ten.
        torch.onnx.export(
            plain,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=[input_name],
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in [input_name, *outputs]},
            opset_version=OPSET,
            dynamo=False,
        )
    return file.getvalue()


def classifier_graph(net: Classifier, drift: Tensor | None = None) -> bytes:
    """The graph of a saved model, with its features and heat maps."""
    return to_onnx(Explained(net, drift), torch.ones(2, 3, net.size, net.size), OUTPUTS)


def halved(graph: bytes) -> bytes:
    """Store the weights in 16 bits. The runtime widens them again as it loads."""
    model = onnx.load_from_string(graph)
    for weights in model.graph.initializer:
        values, name = numpy_helper.to_array(weights), weights.name
        if values.dtype == np.float32 and values.size >= FEWEST_HALVED:
            weights.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))
    return model.SerializeToString()
