"""What each decoder hands to the reader."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hilum.images.film import Header
from hilum.images.geometry import UPRIGHT, Turn
from hilum.images.grey import to_bytes


@dataclass(frozen=True, eq=False)
class Picture:
    """A file's pixels as they are stored: not yet trimmed, turned or resized."""

    values: np.ndarray  # grey, of any depth, (rows, columns)
    size: tuple[int, int]  # width and height in the file; a JPEG's `values` may be decoded smaller
    colour: np.ndarray | None = None  # RGB bytes at the size of `values`, unless the picture is grey
    header: Header = field(default_factory=Header)
    exif_turn: Turn = UPRIGHT  # viewers apply this one, so it is part of how the file looks
    patient_turn: Turn = UPRIGHT  # viewers do not apply this one
    synthetic: bool = False
    own: bool = False  # a heat map, overlay or mask that Hilum drew
    unclipped: Callable[[], np.ndarray] | None = None  # `values`, with the detail that a DICOM's window cuts off

    @cached_property
    def grey(self) -> np.ndarray:
        """`values` as bytes, over the range in use."""
        return to_bytes(self.values)
