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

    def frame(self, films: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """uint8 (n, 3, size, size): the picture, where to measure its brightness, and what of it to show."""
        framed = np.full((len(films), 3, self.size, self.size), 255, np.uint8)
        for out, film, mask in zip(framed, films, masks, strict=True):
            box = self.box(mask)
            picture = crop(film, box, self.size)
            out[0] = cv2.medianBlur(picture, self.median) if self.median else picture
            if self.region == "no-lungs":
                out[1:] = 255 - crop(cv2.dilate(mask, np.ones((3, 3), np.uint8)), box, self.size)
            elif self.region == "lungs":
                out[1] = crop(mask, box, self.size)
                if self.mask != "none":
                    out[2] = out[1] if self.mask == "lungs" else crop(chest(mask), box, self.size)
        return framed

    def unframe(self, heat: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """A heat map of the framed picture, in 0..1, laid back over the whole film at the mask's size."""
        left, top, right, bottom = (round(at * len(mask)) for at in self.box(mask))
        whole = np.zeros(mask.shape, np.float32)
        whole[top:bottom, left:right] = cv2.resize(heat, (right - left, bottom - top), interpolation=cv2.INTER_CUBIC)
        # The network's cells overlap what it was not shown; no heat is drawn there.
        if self.region == "lungs" and self.mask != "none":
            whole *= (chest(mask) if self.mask == "chest" else cv2.dilate(mask, WIDENING)) / 255
        return whole.clip(0) / max(float(whole.max()), 1e-12)
