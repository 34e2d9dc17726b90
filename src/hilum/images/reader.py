"""Any source to a film of the wanted size."""

import os
import warnings
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from PIL import ExifTags, Image

from hilum.errors import Unreadable
from hilum.images import raster
from hilum.images.arrays import array_values
from hilum.images.film import Film, Header
from hilum.images.grey import stretch, to_bytes
from hilum.images.limits import check_dimensions
from hilum.images.sources import Source, Stored, ZipMember, read_bytes
from hilum.images.synthetic import MARK
from hilum.threads import in_threads

# Raise this whenever a file would read differently: it is part of the cache's keys.
VERSION = 1
LONGEST_SIDE = 1024
NO_HEADER = Header()

# EXIF orientation: whether to swap the axes, then the steps along rows and columns.
TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our own limit is lower


def read_film(source: Source, side: int | None = 256) -> Film:
    """Grey pixels squashed to `side` × `side`; or, with `side=None`, in proportion and at most 1024 long."""
    if not isinstance(source, str | os.PathLike | ZipMember | bytes | np.ndarray | Image.Image):
        raise Unreadable(f"a {type(source).__name__} is not a path, bytes, an array or a Pillow image")
    try:
        if isinstance(source, np.ndarray):
            return _from_values(array_values(source), side)
        if isinstance(source, Image.Image):
            check_dimensions(*source.size)
            return _from_image(source, raster.raster_values(source), side)
        return _from_bytes(read_bytes(source), side)
    except Unreadable:
        raise
    except Exception as error:  # decoders raise many kinds on damaged files
        raise Unreadable(raster.DAMAGED) from error


def read_header(source: Stored | bytes) -> Header:
    """The header without the pixels; empty for anything but a readable DICOM file."""
    try:
        data = read_bytes(source)
        if not _is_dicom(data):
            return NO_HEADER
        from hilum.images.dicom import dicom_header

        return dicom_header(data)
    except Exception:  # read_film is what tells the user why
        return NO_HEADER


def read_many(sources: Iterable[Source], side: int | None = 256) -> Iterator[Film | Unreadable]:
    """Each source's film, or why there is none, in order."""

    def attempt(source: Source) -> Film | Unreadable:
        try:
            return read_film(source, side)
        except Unreadable as error:
            return Unreadable(str(error))  # without the traceback, which holds the file's bytes

    return in_threads(attempt, sources)


def _is_dicom(data: bytes) -> bool:
    # Without a preamble, a file starts with a tag of group 2 or 8.
    return data[128:132] == b"DICM" or data[:2] in (b"\2\0", b"\x08\0", b"\0\x08")


def _from_bytes(data: bytes, side: int | None) -> Film:
    if _is_dicom(data):
        from hilum.images.dicom import read_dicom

        values, header = read_dicom(data)
        return _from_values(values, side, header)
    image = raster.open_raster(data)
    if image.format in ("JPEG", "MPO"):
        size = image.size
        step = _step(size, side)
        image.draft("L", (size[0] // step, size[1] // step))  # decodes at 1/step of the size, without colour
        return _from_image(image, raster.raster_values(image), side, size)
    deep = raster.deep_colour_values(image, data)
    return _from_image(image, raster.raster_values(image) if deep is None else deep, side)


def _from_values(values: np.ndarray, side: int | None, header: Header = NO_HEADER) -> Film:
    height, width = values.shape
    return Film(_resized(values, (width, height), side), width, height, header)


def _from_image(image: Image.Image, values: np.ndarray, side: int | None, size: tuple[int, int] | None = None) -> Film:
    width, height = size or (values.shape[1], values.shape[0])
    pixels = _resized(values, (width, height), side)
    if turn := TURNS.get(_orientation(image)):
        swap, rows, columns = turn
        if swap:
            pixels, width, height = pixels.T, height, width
        pixels = np.ascontiguousarray(pixels[::rows, ::columns])
    return Film(pixels, width, height, NO_HEADER, MARK in image.info)


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these as it loads them
        return 1
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, OSError):  # damaged EXIF beside sound pixels
        return 1


def _target(size: tuple[int, int], side: int | None) -> tuple[int, int]:
    if side is not None:
        return side, side
    scale = min(1, LONGEST_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _step(size: tuple[int, int], side: int | None) -> int:
    """The largest of JPEG's reductions that stays above the target."""
    width, height = _target(size, side)
    room = min(size[0] // width, size[1] // height)
    return next((step for step in (8, 4, 2) if step <= room), 1)


def _resized(values: np.ndarray, size: tuple[int, int], side: int | None) -> np.ndarray:
    """`values` has the original's `size`, or was reduced by `_step` as it was decoded."""
    target, step = _target(size, side), _step(size, side)
    pixels = to_bytes(values)
    if target[0] >= size[0] and target[1] >= size[1]:  # nothing can alias, and OpenCV is far faster
        return stretch(cv2.resize(pixels, target, interpolation=cv2.INTER_CUBIC))
    image = Image.fromarray(pixels)
    if step > 1 and image.size == size:  # the same two steps as a JPEG takes, so that the format leaves no trace
        image = image.reduce(step)
    box = (0, 0, size[0] / step, size[1] / step)
    return stretch(np.array(image.resize(target, Image.Resampling.BICUBIC, box)))
