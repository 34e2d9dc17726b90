"""PNG files that say what Hilum drew, and that show whether anyone has changed them since."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, PngImagePlugin

from hilum.images.marks import PICTURE_HEAD, PICTURE_MARK, is_own_picture

Kind = Literal["heat map", "mask", "overlay"]

# The keys of the PNG's text chunks.
KIND = "hilum-picture"
NUMBERED = "hilum-numbered"  # the name ends in a number that Hilum added
CHECKSUM = b"hilum-checksum"
END_BYTES = 12  # a PNG's last chunk, which is always the same


@dataclass(frozen=True)
class Stamp:
    kind: str
    numbered: bool = False


def stamped(pixels: np.ndarray, stamp: Stamp) -> bytes:
    texts = {KIND: stamp.kind}
    if stamp.numbered:
        texts[NUMBERED] = "true"
    return _with_checksum(_png(Image.fromarray(pixels), texts))


def untouched_stamp(path: Path) -> Stamp | None:
    """The stamp of a picture that is still as Hilum wrote it; None for any other file."""
    if path.is_symlink() or not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            if not is_own_picture(file.read(PICTURE_HEAD)):
                return None
        data = path.read_bytes()
        image = Image.open(io.BytesIO(data))
        if KIND in image.info:
            return Stamp(image.info[KIND], NUMBERED in image.info) if _is_intact(data) else None
        # Hilum 0.2 wrote no checksum. Saving the pixels as it did gives the same bytes, unless they were edited.
        if data == _png(image.copy(), {}):
            return Stamp(_kind_in_0_2(image, path))
    except (OSError, ValueError, SyntaxError):  # Pillow's errors for a damaged PNG
        pass
    return None


def _kind_in_0_2(image: Image.Image, path: Path) -> Kind:
    if image.mode == "L":
        return "mask"
    return "overlay" if path.parent.name == "overlays" else "heat map"


def _png(image: Image.Image, texts: dict[str, str]) -> bytes:
    info = PngImagePlugin.PngInfo()
    for key, value in [PICTURE_MARK, *texts.items()]:
        info.add_text(key, value)
    file = io.BytesIO()
    image.save(file, "PNG", pnginfo=info, compress_level=1)
    return file.getvalue()


def _with_checksum(png: bytes) -> bytes:
    """The checksum covers the whole file, since a note in the metadata is the user's work as much as a pixel is."""
    chunk = io.BytesIO()
    PngImagePlugin.putchunk(chunk, b"tEXt", CHECKSUM + b"\0" + hashlib.sha256(png).hexdigest().encode())
    return png[:-END_BYTES] + chunk.getvalue() + png[-END_BYTES:]


def _is_intact(data: bytes) -> bool:
    chunk_bytes = len(_with_checksum(b""))
    without_checksum = data[: -END_BYTES - chunk_bytes] + data[-END_BYTES:]
    return data == _with_checksum(without_checksum)
