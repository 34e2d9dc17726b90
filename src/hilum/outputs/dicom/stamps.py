"""DICOM files that show whether anyone has changed them since Hilum wrote them.

The checksum lies in the preamble, the first 128 bytes, which the standard leaves to the writer and readers ignore.
"""

import hashlib
import io
from pathlib import Path

import pydicom

PREAMBLE_BYTES = 128
PREFIX = b"hilum-checksum "


def stamped(dataset: pydicom.Dataset) -> bytes:
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    body = file.getvalue()[PREAMBLE_BYTES:]
    return _preamble(body) + body


def untouched_uid(path: Path) -> str | None:
    """The SOP instance UID of a file that is still as Hilum wrote it; None for any other file."""
    if path.is_symlink() or not path.is_file():
        return None
    data = path.read_bytes()
    if data[:PREAMBLE_BYTES] != _preamble(data[PREAMBLE_BYTES:]):
        return None
    return str(pydicom.dcmread(io.BytesIO(data), stop_before_pixels=True).SOPInstanceUID)


def _preamble(body: bytes) -> bytes:
    return (PREFIX + hashlib.sha256(body).hexdigest().encode()).ljust(PREAMBLE_BYTES, b"\0")
