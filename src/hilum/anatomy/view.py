"""The view check: is this an upright frontal chest film?"""

from pathlib import Path

import numpy as np

from hilum.anatomy.graph import WEIGHTS, Graph
from hilum.errors import HilumError

SHIPPED = WEIGHTS / "view.onnx"
VIEWS = ("frontal", "lateral", "other", "negative", "rotated")
REFUSALS = {
    "frontal": "",
    "lateral": "a lateral view, not a frontal chest",
    "other": "not a chest X-ray (a CT slice, another body part, a photograph or a blank)",
    "negative": "a negative: bone is dark, so the image needs inverting",
    "rotated": "a chest on its side or upside down: the image needs rotating",
}


class ViewCheck:
    def __init__(self, source: str | Path = "") -> None:
        self.path = Path(source or SHIPPED).expanduser()
        self.graph = Graph(self.path)
        if self.graph.outputs != ["view"]:
            raise HilumError(f"{self.path} is not a view model; build one with scripts/build_view.py.")

    def views(self, films: np.ndarray) -> list[str]:
        logits = self.graph.run_grey(films)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        # Frontal must outweigh all else together: a lateral negative splits its vote.
        best = np.where(odds[:, 0] > odds[:, 1:].sum(1), 0, 1 + odds[:, 1:].argmax(1))
        return [VIEWS[index] for index in best]
