"""PNG, JPEG, TIFF and the other forms that Pillow reads, known by their content."""

import io
import warnings
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from hilum.errors import Unreadable
from hilum.images import limits
from hilum.images.colour import array_colour, image_colour
from hilum.images.geometry import UPRIGHT, Turn
from hilum.images.grey import to_grey
from hilum.images.marks import PICTURE_MARK
from hilum.images.picture import Picture
from hilum.images.resizing import reduction
from hilum.images.synthetic import MARK

# Named, so that no file reaches the decoders that start other programs.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000")
SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
BITS_PER_SAMPLE, PHOTOMETRIC, WHITE_IS_ZERO = 258, 262, 0
PNG_DEPTH = 24  # the byte of the file that holds it
DAMAGED = "the image is cut short or damaged"
EXIF_TURNS = {
    2: Turn(flip_horizontally=True),
    3: Turn(flip_vertically=True, flip_horizontally=True),
    4: Turn(flip_vertically=True),
    5: Turn(transpose=True),
    6: Turn(transpose=True, flip_horizontally=True),
    7: Turn(transpose=True, flip_vertically=True, flip_horizontally=True),
    8: Turn(transpose=True, flip_vertically=True),
}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our own limit is lower


def raster_picture(data: bytes, side: int | None, full_size: bool = False) -> Picture:
    """A JPEG is decoded no larger than `side` needs, which is much faster, unless `full_size` is asked for."""
    image = _open(data)
    if image.format in ("JPEG", "MPO"):
        step = 1 if full_size else reduction(image.size, side)
        if image.mode == "RGB":
            with suppress(OSError):  # a rare JPEG stores RGB, and cannot be decoded as YCbCr
                return _jpeg_picture(image, "YCbCr", step)
            return _jpeg_picture(_open(data), "RGB", step)
        return _jpeg_picture(image, "L", step)
    deep = _deep_colour(image, data)
    if deep is not None:
        return _described(image, to_grey(deep), array_colour(deep))
    return image_picture(image)


def image_picture(image: Image.Image) -> Picture:
    limits.check_dimensions(*image.size)
    return _described(image, _grey_values(image), image_colour(image))


def _jpeg_picture(image: Image.Image, mode: str, step: int) -> Picture:
    width, height = image.size
    image.draft(mode, (width // step, height // step))
    return replace(_described(image, _grey_values(image), image_colour(image)), size=(width, height))


def _described(image: Image.Image, values: np.ndarray, colour: np.ndarray | None) -> Picture:
    """The pixels with what the file says about them."""
    key, mark = PICTURE_MARK
    return Picture(
        values,
        (values.shape[1], values.shape[0]),
        colour,
        exif_turn=_exif_turn(image),
        synthetic=MARK in image.info,
        own=image.info.get(key) == mark,
    )


def _exif_turn(image: Image.Image) -> Turn:
    if image.format == "TIFF":  # Pillow turns these as it loads them
        return UPRIGHT
    try:
        return EXIF_TURNS.get(int(image.getexif().get(ExifTags.Base.Orientation, 1)), UPRIGHT)
    except (SyntaxError, ValueError, TypeError, OSError):  # damaged EXIF beside sound pixels
        return UPRIGHT


def _open(data: bytes) -> Image.Image:
    """Read the header only, and refuse what is not one picture of a sensible size."""
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise Unreadable(limits.TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        raise Unreadable(_what_it_is(data)) from error
    limits.check_dimensions(*image.size)
    if image.format != "MPO" and getattr(image, "is_animated", False):  # MPO: a camera's JPEG with a preview
        size = image.size
        image.seek(1)
        if image.size == size:  # a smaller second page is a thumbnail
            raise Unreadable("holds several pages or frames, not one radiograph")
        image.seek(0)
    return image


def _deep_colour(image: Image.Image, data: bytes) -> np.ndarray | None:
    """Pillow keeps only the high byte of 16-bit colour, which leaves a 12-bit picture 16 grey levels."""
    tags = getattr(image, "tag_v2", {})
    bits = data[PNG_DEPTH] if image.format == "PNG" else np.max(tags.get(BITS_PER_SAMPLE, 8))
    if bits != 16 or image.mode not in ("RGB", "RGBA", "LA"):
        return None
    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise Unreadable(DAMAGED)
    if values.ndim == 2:
        return values
    return cv2.cvtColor(values, cv2.COLOR_BGRA2RGBA if values.shape[2] == 4 else cv2.COLOR_BGR2RGB)


def _grey_values(image: Image.Image) -> np.ndarray:
    """Grey values at the depth that they were stored in."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        # Pillow inverts only the 8-bit kind.
        inverted = getattr(image, "tag_v2", {}).get(PHOTOMETRIC) == WHITE_IS_ZERO
        return -values.astype(np.float32) if inverted else values
    if not image.has_transparency_data:
        return np.asarray(image if image.mode == "L" else image.convert("L"))
    colour = image if image.mode == "RGBA" else image.convert("RGBA")
    return cv2.multiply(np.asarray(colour.convert("L")), np.asarray(colour.getchannel("A")), scale=1 / 255)


def _what_it_is(data: bytes) -> str:
    if data.startswith(SIGNATURES):
        return DAMAGED
    if data.lstrip()[:1] == b"<":
        return "a web page or XML, not an image (a failed download?)"
    if data.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not an image; run git lfs pull"
    if data.startswith(b"PK\3\4"):
        return "a zip or an office document, not an image"
    return "not an image in a known format"
