"""The marks by which Hilum knows its own pictures, results and run folders, so that it never takes them for data."""

import json
import re

OWN_PICTURE = "a heat map, overlay or mask that Hilum drew, not a film"
PICTURE_MARK = ("Software", "Hilum")  # a PNG text chunk
PICTURE_HEAD = 4096  # the mark lies within this many bytes of the file's start
DICOM_MANUFACTURER = "Hilum research software"  # a tag survives a trip through a PACS, unlike a file's name
RUN_FILE = "run.json"
RUN_KEY = re.compile(r"[0-9a-f]{32}")


def is_own_picture(head: bytes) -> bool:
    """Whether a file that starts with these bytes carries the mark."""
    text = "\0".join(PICTURE_MARK).encode()
    chunk = len(text).to_bytes(4) + b"tEXt" + text
    return head.startswith(b"\x89PNG") and chunk in head[:PICTURE_HEAD]


def is_dicom(head: bytes) -> bool:
    # Without a preamble, a file starts with a tag of group 2 or 8.
    return head[128:132] == b"DICM" or head[:2] in (b"\2\0", b"\x08\0", b"\0\x08")


def is_own_dicom(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a result of `predict --dicom`."""
    return is_dicom(head) and DICOM_MANUFACTURER.encode() in head[:PICTURE_HEAD]


def is_run_file(data: bytes) -> bool:
    """Whether this `run.json` is Hilum's. Other programs write files of that name too."""
    try:
        state = json.loads(data)
        return isinstance(state["format"], int) and RUN_KEY.fullmatch(state["key"]) is not None
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
