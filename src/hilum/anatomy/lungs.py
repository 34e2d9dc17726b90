"""Finding the lungs, and noticing when that has failed."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from hilum.anatomy.graph import WEIGHTS, Graph, resized
from hilum.errors import HilumError, Unreadable
from hilum.images import read_film, read_mask
from hilum.stack import Stack

SHIPPED = WEIGHTS / "lungs.onnx"
MASK_SIDE = 128
IMPLAUSIBLE = "the lungs could not be outlined, so a standard crop was used"


class LungFinder:
    """A mask is uint8: the probability of lung, so that it stays smooth when enlarged."""

    def __init__(self, source: str | Path = "") -> None:
        path = Path(source or SHIPPED).expanduser()
        self.path = path / SHIPPED.name if path.is_dir() else path
        self.graph = Graph(self.path)
        if self.graph.outputs != ["lungs"]:
            raise HilumError(f"{self.path} is not a lung model; give the folder that train-lungs wrote.")

    def masks(self, films: np.ndarray, side: int = MASK_SIDE) -> np.ndarray:
        chances = (127.5 * (np.tanh(self.graph.run_grey(films)[:, 0] / 2) + 1) + 0.5).astype(np.uint8)
        chances[films.min((1, 2)) == films.max((1, 2))] = 0  # on a blank it would draw an average chest
        return np.stack([resized(_tidy(mask), side) for mask in chances])

    def overlap(self, films: Sequence[Path], masks: Sequence[Path]) -> np.ndarray:
        """Dice and IoU, (n, 2), against each true mask at its own size."""
        scores = []
        for path, mask in zip(films, masks, strict=True):
            film = read_film(path)
            truth = read_mask(mask, film, None) > 127
            found = enlarged(self.masks(film.pixels[None], self.graph.side)[0], *truth.shape) > 0
            both, either = (truth & found).sum(), max(1, (truth | found).sum())
            scores.append((2 * both / (either + both), both / either))
        return np.array(scores)


def enlarged(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    """The mask as 0 or 255 at a film's size."""
    return cv2.threshold(cv2.resize(mask, (width, height)), 127, 255, cv2.THRESH_BINARY)[1]


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """The contours of the two largest pieces, largest first."""
    found, _ = cv2.findContours((mask > 127).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return sorted(found, key=cv2.contourArea, reverse=True)[:2]


def _tidy(mask: np.ndarray) -> np.ndarray:
    """Drop specks and fill holes."""
    inside = cv2.drawContours(np.zeros_like(mask), outlines(mask), -1, 255, cv2.FILLED)
    near = cv2.dilate(inside, np.ones((5, 5), np.uint8))
    return np.maximum(np.minimum(mask, near), cv2.erode(inside, np.ones((3, 3), np.uint8)))


def plausible(mask: np.ndarray) -> bool:
    """Two lungs side by side, of like size, that the model is sure of."""
    pieces = outlines(mask)
    if len(pieces) < 2:
        return False
    larger, smaller = (cv2.contourArea(piece) / mask.size for piece in pieces)
    (x1, y1, w1, h1), (x2, y2, w2, h2) = (cv2.boundingRect(piece) for piece in pieces)
    apart = abs(x1 + w1 / 2 - x2 - w2 / 2) > max(w1, w2) / 2
    level = min(y1 + h1, y2 + h2) - max(y1, y2) > min(h1, h2) / 2
    doubtful = np.count_nonzero((mask > 50) & (mask < 205)) / np.count_nonzero(mask > 127)
    return bool(0.03 < larger + smaller < 0.75 and smaller > larger / 5 and apart and level and doubtful < 0.45)


def standard_mask() -> np.ndarray:
    """Where the lungs lie on a well-centred film."""
    mask = np.zeros((MASK_SIDE, MASK_SIDE), np.uint8)
    for across, tilt in ((39, 10), (89, -10)):
        cv2.ellipse(mask, (across, 59), (22, 46), tilt, 0, 360, 255, cv2.FILLED)
    return mask


def usable(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The masks with each implausible one replaced by the standard one, and which were plausible."""
    good = np.array([plausible(mask) for mask in masks])
    return np.where(good[:, None, None], masks, standard_mask()), good


def read_pairs(films: Sequence[Path], masks: Sequence[Path], side: int) -> Stack:
    """Rows of (2, side, side): a film and its mask."""
    pairs = Stack((2, side, side))
    for path, mask in zip(films, masks, strict=True):
        try:
            film = read_film(path)
            pairs.extend(np.stack([resized(film.pixels, side), resized(read_mask(mask, film), side)])[None])
        except Unreadable as error:
            raise HilumError(f"{path} or its mask cannot be read ({error}); mend or remove it.") from error
    return pairs
