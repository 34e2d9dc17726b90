"""What a DICOM header says about the picture's layout: the display shutter, and the way the patient lies."""

import cv2
import numpy as np
import pydicom

from hilum.images.dicom_tags import every
from hilum.images.geometry import UPRIGHT, Turn

SMALLEST_OPENING = 0.05  # of the picture; a shutter that leaves less is a placeholder or a mistake
EDGES = ("LeftVertical", "UpperHorizontal", "RightVertical", "LowerHorizontal")


def patient_turn(dataset: pydicom.Dataset) -> Turn:
    """The turn that puts the head at the top and the patient's left on the right, as chests are read.

    PatientOrientation names where the rows run to, and then the columns: Left, Right, Head or Feet.
    """
    directions = [str(value).strip().upper()[:1] for value in every(dataset, "PatientOrientation")]
    match directions:
        case ["L" | "R" as sideways, "H" | "F" as lengthways]:
            transpose = False
        case ["H" | "F" as lengthways, "L" | "R" as sideways]:
            transpose = True
        case _:  # not stated, or a lateral view
            return UPRIGHT
    return Turn(transpose, flip_vertically=lengthways == "H", flip_horizontally=sideways == "R")


def shutter_opening(dataset: pydicom.Dataset) -> np.ndarray | None:
    """True for the pixels that every one of the display shutters leaves visible; None without a sound shutter."""
    visible = None
    for shape in every(dataset, "ShutterShape"):
        try:
            opening = _opening(dataset, str(shape).upper())
        except (ValueError, TypeError, OverflowError, cv2.error):
            continue
        visible = opening if visible is None else visible & opening
    if visible is None or visible.mean() < SMALLEST_OPENING:
        return None
    return visible


def _opening(dataset: pydicom.Dataset, shape: str) -> np.ndarray:
    def positions(*keywords: str) -> list[int]:
        return [int(value) - 1 for keyword in keywords for value in every(dataset, keyword)]  # DICOM counts from 1

    opening = np.zeros((dataset.Rows, dataset.Columns), np.uint8)
    if shape == "RECTANGULAR":
        left, top, right, bottom = positions(*(f"Shutter{edge}Edge" for edge in EDGES))
        cv2.rectangle(opening, (left, top), (right, bottom), 1, cv2.FILLED)
    elif shape == "CIRCULAR":
        row, column = positions("CenterOfCircularShutter")
        (radius,) = every(dataset, "RadiusOfCircularShutter")
        cv2.circle(opening, (column, row), int(radius), 1, cv2.FILLED)
    elif shape == "POLYGONAL":
        corners = np.array(positions("VerticesOfThePolygonalShutter"), np.int32).reshape(-1, 2)
        cv2.fillPoly(opening, [np.ascontiguousarray(corners[:, ::-1])], 1)  # OpenCV takes the column first
    else:
        raise ValueError("not a shape that an image's own shutter can have")
    return opening.view(bool)
