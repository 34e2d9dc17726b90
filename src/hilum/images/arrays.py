"""NumPy arrays given through the Python API."""

import numpy as np

from hilum.errors import Unreadable
from hilum.images.colour import array_colour
from hilum.images.grey import to_grey
from hilum.images.limits import check_dimensions
from hilum.images.picture import Picture


def array_picture(array: np.ndarray) -> Picture:
    """One picture, with its channels first or last."""
    if array.dtype.kind not in "uif":
        raise Unreadable(f"an array of {array.dtype} holds no grey values; give integers or floats")
    if array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] > 4:
        array = np.moveaxis(array, 0, -1)
        if not (array == array[..., :1]).all():
            raise Unreadable("an array of three planes may be three films; give them one by one, or colour last")
    if not (array.ndim == 2 or (array.ndim == 3 and 1 <= array.shape[2] <= 4)):
        raise Unreadable(f"an array of shape {array.shape} is not one picture; give (rows, columns[, colour])")
    check_dimensions(array.shape[1], array.shape[0])
    if array.dtype.kind == "f" and (array.min() < 0 or array.max() > 255):
        raise Unreadable("the range of this float array is ambiguous; give 0 to 1, 0 to 255, or integers")
    return Picture(to_grey(array), (array.shape[1], array.shape[0]), array_colour(array))
