"""Running an ONNX graph on batches of uint8 pictures."""

import os
from functools import cache
from pathlib import Path

import cv2
import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as the runtime loads
import onnxruntime

from hilum.errors import HilumError
from hilum.threads import CORES

onnxruntime.disable_telemetry_events()

WEIGHTS = Path(__file__).parent / "weights"
OVERFLOW = WEIGHTS / "overflow.onnx"
BATCH = 8  # small enough for the activations to stay in the processor's cache


def resized(image: np.ndarray, side: int) -> np.ndarray:
    shrinking = max(image.shape) > side
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


@cache
def int8_overflows() -> bool:
    """x64 processors without VNNI clip sums of int8 products, which changes a network's answers.

    The runtime's guard against that is three times slower, and it applies it to some sound processors too.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    largest = {"levels": np.full((8, 64), 255, np.uint8), "weights": np.full((64, 16), 127, np.int8)}
    (sums,) = onnxruntime.InferenceSession(OVERFLOW, options, ["CPUExecutionProvider"]).run(None, largest)
    return bool((sums != 64 * 255 * 127).any())


class Graph:
    def __init__(self, source: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = CORES
        # Several graphs and threads take turns, and a spinning idle one would take a core from the next.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.x64quantprecision", str(int(int8_overflows())))
        try:
            self.session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        except Exception as error:  # the runtime's errors share no base class
            name = source if isinstance(source, Path) else "The graph"
            raise HilumError(f"{name} is missing or is not an ONNX model; check the path.") from error
        self.side: int = self.session.get_inputs()[0].shape[-1]
        self.outputs = [output.name for output in self.session.get_outputs()]

    def run(self, pictures: np.ndarray, outputs: list[str] | None = None) -> list[np.ndarray]:
        """`pictures` is uint8, (n, channels, side, side), with n at least 1."""
        parts = [
            self.session.run(outputs, {"image": pictures[start : start + BATCH] * np.float32(1 / 255)})
            for start in range(0, len(pictures), BATCH)
        ]
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def run_grey(self, films: np.ndarray) -> np.ndarray:
        """The first output for grey films of any size."""
        return self.run(np.stack([resized(film, self.side) for film in films])[:, None])[0]
