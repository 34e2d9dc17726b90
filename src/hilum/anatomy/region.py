"""From a film and its lung mask to what the classifier is shown. Training and prediction both use this."""

from dataclasses import dataclass

import cv2
import numpy as np

from hilum.anatomy.graph import resized

MARGIN = 0.04  # of the lungs' extent, on each side of the crop
WIDENING = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))  # a hard edge near the lung reads as a finding


def lung_box(mask: np.ndarray) -> tuple[float, float, float, float]:
    """Left, top, right and bottom, as shares of the frame."""
    x, y, width, height = np.array(cv2.boundingRect((mask > 127).view(np.uint8))) / len(mask)
    left, top = max(0.0, x - MARGIN * width), max(0.0, y - MARGIN * height)
    return left, top, min(1.0, x + (1 + MARGIN) * width), min(1.0, y + (1 + MARGIN) * height)


def crop(image: np.ndarray, box: tuple[float, float, float, float], side: int) -> np.ndarray:
    height, width = image.shape
    left, top, right, bottom = (round(at) for at in np.multiply(box, (width, height, width, height)))
    return resized(image[top : max(bottom, top + 1), left : max(right, left + 1)], side)


def chest(mask: np.ndarray) -> np.ndarray:
    """Both lungs and all between them, a little widened: no corner, where markers and names are."""
    hull = cv2.convexHull(cv2.findNonZero((mask > 127).view(np.uint8)))
    filled = cv2.fillConvexPoly(np.zeros_like(mask), hull, 255)
    return cv2.blur(cv2.dilate(filled, WIDENING), (7, 7))


def portrait(film: np.ndarray, mask: np.ndarray, side: int) -> np.ndarray:
    """The lung region alone, for reports: burnt-in names lie outside it."""
    box = lung_box(mask)
    return (crop(film, box, side) * (crop(chest(mask), box, side) / 255)).astype(np.uint8)


@dataclass(frozen=True)
class Preprocessing:
    """The recipe keys that say how a film becomes a network's input."""

    size: int
    read_size: int
    region: str
    crop: bool
    mask: str
    median: int

    @property
    def needs_lungs(self) -> bool:
        return self.region != "whole"

    def box(self, mask: np.ndarray) -> tuple[float, float, float, float]:
        return lung_box(mask) if self.region == "lungs" and self.crop else (0, 0, 1, 1)

    def apply(self, films: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """A network's inputs, uint8 (n, 3, size, size).

        Channel 0 is the picture, 1 is where to measure its brightness, and 2 is what of it to show.
        """
        inputs = np.full((len(films), 3, self.size, self.size), 255, np.uint8)
        for (picture, measured, shown), film, mask in zip(inputs, films, masks, strict=True):
            box = self.box(mask)
            picture[:] = crop(film, box, self.size)
            if self.median:
                picture[:] = cv2.medianBlur(picture, self.median)
            if self.region == "no-lungs":
                widened = cv2.dilate(mask, np.ones((3, 3), np.uint8))
                measured[:] = shown[:] = 255 - crop(widened, box, self.size)
            elif self.region == "lungs":
                measured[:] = crop(mask, box, self.size)
                if self.mask == "lungs":
                    shown[:] = measured
                elif self.mask == "chest":
                    shown[:] = crop(chest(mask), box, self.size)
        return inputs

    def heat_on_film(self, heat: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """A heat map of the network's input, laid back over the whole film at the mask's size, from 0 to 1."""
        left, top, right, bottom = (round(at * len(mask)) for at in self.box(mask))
        whole = np.zeros(mask.shape, np.float32)
        size = (right - left, bottom - top)
        whole[top:bottom, left:right] = cv2.resize(heat.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
        # The network's cells overlap what it was not shown; no heat is drawn there.
        if self.region == "lungs" and self.mask != "none":
            shown = chest(mask) if self.mask == "chest" else cv2.dilate(mask, WIDENING)
            whole *= shown / 255
        return whole.clip(0) / max(float(whole.max()), 1e-12)
