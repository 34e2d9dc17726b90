"""Where a film lies in its file: the part that it fills, and the way that it is turned."""

from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    """A part of a picture, in shares of its width and height, so that it fits the picture at any size."""

    left: float
    top: float
    right: float
    bottom: float

    def crop(self, picture: np.ndarray) -> np.ndarray:
        """A view of this part of the picture, at least one pixel large."""
        height, width = picture.shape[:2]
        top = min(round(self.top * height), height - 1)
        left = min(round(self.left * width), width - 1)
        bottom = max(round(self.bottom * height), top + 1)
        right = max(round(self.right * width), left + 1)
        return picture[top:bottom, left:right]

    def turned(self, turn: "Turn") -> "Box":
        """The same part, once the picture has been turned."""
        left, top, right, bottom = self
        if turn.transpose:
            left, top, right, bottom = top, left, bottom, right
        if turn.flip_vertically:
            top, bottom = 1 - bottom, 1 - top
        if turn.flip_horizontally:
            left, right = 1 - right, 1 - left
        return Box(left, top, right, bottom)


class Turn(NamedTuple):
    """One of the eight ways to rotate and mirror a picture. The steps are taken in this order."""

    transpose: bool = False
    flip_vertically: bool = False
    flip_horizontally: bool = False

    def apply(self, picture: np.ndarray) -> np.ndarray:
        if self.transpose:
            picture = picture.swapaxes(0, 1)
        if self.flip_vertically:
            picture = picture[::-1]
        if self.flip_horizontally:
            picture = picture[:, ::-1]
        return picture

    def inverse(self) -> "Turn":
        """The turn that undoes this one."""
        if self.transpose:
            return Turn(True, flip_vertically=self.flip_horizontally, flip_horizontally=self.flip_vertically)
        return self


WHOLE = Box(0.0, 0.0, 1.0, 1.0)
UPRIGHT = Turn()
