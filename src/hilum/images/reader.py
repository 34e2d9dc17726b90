"""Any source to a film of the wanted size: decode, trim the margins, resize, turn upright."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from hilum.errors import Unreadable
from hilum.images import limits, raster
from hilum.images.arrays import array_picture
from hilum.images.colour import FALSE_COLOUR, is_false_colour
from hilum.images.film import Film, Header
from hilum.images.geometry import WHOLE, Box
from hilum.images.grey import to_bytes
from hilum.images.levels import Levels, levels_of
from hilum.images.margins import find_film
from hilum.images.marks import OWN_PICTURE, is_dicom
from hilum.images.picture import Picture
from hilum.images.resizing import resized
from hilum.images.sources import Source, Stored, ZipMember, is_open_file, read_bytes
from hilum.threads import in_threads

# Raise this whenever a file would read differently: it is part of the cache's keys.
VERSION = 2
NO_HEADER = Header()


def read_film(source: Source, side: int | None = 256) -> Film:
    """Grey pixels squashed to `side` × `side`; or, with `side=None`, in proportion and at most 1024 long."""
    with _explaining_failure():
        content = _content(source)
        picture = _decode(content, side)
        if picture.own:
            raise Unreadable(OWN_PICTURE)
        kept = _find_film(picture)
        if kept != WHOLE and picture.values.shape[::-1] != picture.size:
            # This JPEG was shrunk as it was decoded, which leaves the film inside the margins too few pixels.
            picture = _decode(content, side, full_size=True)
            kept = _find_film(picture)
        if picture.colour is not None and is_false_colour(kept.crop(picture.colour)):
            raise Unreadable(FALSE_COLOUR)
        pixels = picture.patient_turn.apply(_shown(picture, kept, side))

    width, height = picture.size[::-1] if picture.exif_turn.transpose else picture.size
    return Film(
        np.ascontiguousarray(pixels),
        width,
        height,
        picture.header,
        picture.synthetic,
        kept.turned(picture.exif_turn),
        picture.patient_turn,
    )


def read_whole(source: Source, side: int | None = None) -> np.ndarray:
    """The file in grey as a viewer shows it, margins and all: what `Film.over_file` lays its maps over."""
    with _explaining_failure():
        return np.ascontiguousarray(_shown(_decode(_content(source), side), WHOLE, side))


def read_levels(source: Source) -> Levels:
    """As `read_whole`, at the file's own resolution and depth, for a viewer."""
    with _explaining_failure():
        return levels_of(_decode(_content(source), None, full_size=True))


def read_mask(source: Source, film: Film, side: int | None = 256) -> np.ndarray:
    """A mask that was drawn over a film's file, trimmed and turned as that film was."""
    with _explaining_failure():
        picture = _decode(_content(source), side, full_size=film.kept != WHOLE)
        kept = film.kept.turned(picture.exif_turn.inverse())
        return np.ascontiguousarray(film.turn.apply(_shown(picture, kept, side)))


def read_header(source: Stored | bytes) -> Header:
    """The header without the pixels; empty for anything but a readable DICOM file."""
    try:
        data = read_bytes(source)
        if not is_dicom(data):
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


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # decoders raise many kinds on damaged files
        if limits.is_out_of_memory(error):
            raise Unreadable(limits.OUT_OF_MEMORY) from error
        if isinstance(error, Unreadable):
            raise
        raise Unreadable(raster.DAMAGED) from error


def _content(source: Source) -> bytes | np.ndarray | Image.Image:
    if isinstance(source, np.ndarray | Image.Image):
        return source
    if isinstance(source, str | os.PathLike | ZipMember | bytes | bytearray | memoryview) or is_open_file(source):
        return read_bytes(source)
    raise Unreadable(f"a {type(source).__name__} is not a path, an open file, bytes, an array or a Pillow image")


def _decode(content: bytes | np.ndarray | Image.Image, side: int | None, full_size: bool = False) -> Picture:
    if isinstance(content, np.ndarray):
        return array_picture(content)
    if isinstance(content, Image.Image):
        return raster.image_picture(content)
    if is_dicom(content):
        from hilum.images.dicom import dicom_picture

        return dicom_picture(content)
    return raster.raster_picture(content, side, full_size)


def _find_film(picture: Picture) -> Box:
    if picture.colour is not None:
        return find_film(picture.colour)
    # Bytes are judged as they are, since stretching would turn a grey margin around a pale film black.
    return find_film(picture.values if picture.values.dtype == np.uint8 else picture.grey)


def _shown(picture: Picture, kept: Box, side: int | None) -> np.ndarray:
    """The kept part of the stored pixels, resized, and turned as a viewer would turn it."""
    if kept == WHOLE:
        pixels = resized(picture.grey, picture.size, side)
    else:
        part = to_bytes(np.ascontiguousarray(kept.crop(picture.values)))  # scaled without the margin's white
        pixels = resized(part, (part.shape[1], part.shape[0]), side)
    return picture.exif_turn.apply(pixels)
