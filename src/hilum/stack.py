"""Many equal-sized arrays in a scratch file, so that memory does not grow with their number."""

import copy
import math
import tempfile
import threading
import weakref
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


class Stack:
    """Plain reads, not a memory map, whose pages would count against the process."""

    IN_MEMORY = 128 << 20

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike = np.uint8) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._bytes = math.prod(shape) * self.dtype.itemsize
        self._file = tempfile.SpooledTemporaryFile(self.IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        self._rows: list[int] = []
        weakref.finalize(self._lock, self._file.close)  # selections share the lock, and so the file

    def __len__(self) -> int:
        return len(self._rows)

    def extend(self, images: np.ndarray) -> None:
        """Append a batch of shape (n, *shape)."""
        if images.dtype != self.dtype or images.shape[1:] != self.shape:
            raise ValueError(f"expected {self.dtype} rows of {self.shape}, got {images.dtype} {images.shape[1:]}")
        with self._lock:
            first = self._file.seek(0, 2) // self._bytes
            self._file.write(images.tobytes())
            self._rows.extend(range(first, first + len(images)))

    def take(self, indices: ArrayLike) -> np.ndarray:
        wanted = np.asarray(indices, dtype=np.int64)
        images = np.empty((len(wanted), *self.shape), self.dtype)
        with self._lock:
            for image, index in zip(images, wanted, strict=True):
                self._file.seek(self._rows[index] * self._bytes)
                self._file.readinto(image.data)
        return images

    def batches(self, size: int) -> Iterator[np.ndarray]:
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))

    def select(self, indices: ArrayLike) -> "Stack":
        """A stack of these rows, without copying them. Extending it leaves this one as it is."""
        chosen = copy.copy(self)
        chosen._rows = [self._rows[index] for index in np.asarray(indices, dtype=np.int64)]
        return chosen
