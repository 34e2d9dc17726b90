"""A folder with one picture for each input. Only Hilum's own, unchanged pictures of that kind are ever replaced."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from hilum.errors import HilumError
from hilum.files import Location, check_writable, fitted_name, write_bytes
from hilum.images import Input
from hilum.images.marks import PICTURE_HEAD, is_own_picture
from hilum.outputs.stamps import Kind, Stamp, stamped, untouched_stamp

NUMBERED_NAME = re.compile(r"(.*)-\d+\.png")


class PictureFolder:
    """Call `check` before the work, `write` or `clear` for each input by its index, and `clear_repeats` at the end."""

    def __init__(self, folder: Location, kind: Kind, inputs: Sequence[Input]) -> None:
        self.folder = Path(folder).expanduser()
        self.kind = kind
        self._stems = [_stem(item.name) for item in inputs]
        self._numbers = _numbers(self._stems)
        self._paths = [
            self.folder / fitted_name(stem, f"-{number}.png" if number > 1 else ".png")
            for stem, number in zip(self._stems, self._numbers, strict=True)
        ]
        self._given = {os.path.realpath(item.name) for item in inputs if not item.in_folder}

    def check(self) -> None:
        """Stop if a file is in the way, or if the folder cannot be written."""
        for path in self._paths:
            self._check_free(path)
        check_writable(self._paths[0])

    def write(self, index: int, pixels: np.ndarray) -> Path:
        path = self._paths[index]
        data = stamped(pixels, Stamp(self.kind, numbered=self._numbers[index] > 1))
        self._check_free(path)  # again, since the user may have edited it in the meantime
        write_bytes(path, data)
        return path

    def exists(self, index: int) -> bool:
        return self._paths[index].is_file()

    def holds(self, index: int, pixels: np.ndarray) -> bool:
        """Whether the input's picture is there already, with these pixels."""
        if not self._is_replaceable(self._paths[index]):
            return False
        with Image.open(self._paths[index]) as image:
            return np.array_equal(np.asarray(image), pixels)

    def clear(self, index: int) -> None:
        """This input has no picture, so an earlier film's must not stay under its name."""
        if self._is_replaceable(self._paths[index]):
            self._paths[index].unlink()

    def clear_repeats(self) -> None:
        """Remove an earlier `<stem>-2.png` that would now pass for a second picture of the new `<stem>`."""
        stems = {_key(stem) for stem in self._stems}
        current = {_key(path.name) for path in self._paths}
        for path in self.folder.glob("*-*.png"):
            name = NUMBERED_NAME.fullmatch(path.name)
            if not name or _key(name[1]) not in stems or _key(path.name) in current:
                continue
            if untouched_stamp(path) == Stamp(self.kind, numbered=True) and self._is_replaceable(path):
                path.unlink()

    def _is_replaceable(self, path: Path) -> bool:
        stamp = untouched_stamp(path)
        return stamp is not None and stamp.kind == self.kind and os.path.realpath(path) not in self._given

    def _check_free(self, path: Path) -> None:
        if os.path.lexists(path) and not self._is_replaceable(path):
            raise HilumError(f"{_described(path)} would be overwritten; choose another folder for the {self.kind}s.")


def _described(path: Path) -> str:
    if stamp := untouched_stamp(path):
        return f"The {stamp.kind} {path}"
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as file:
            if is_own_picture(file.read(PICTURE_HEAD)):
                return f"{path} has been edited, and"
    return str(path)


def _stem(name: str) -> str:
    """A DICOM named after its UID, such as 1.2.840.7, has no suffix to drop."""
    path = Path(name)
    return path.name if path.suffix[1:].isdigit() else path.stem


def _key(name: str) -> str:
    """Names that Windows or macOS take for one file get one key."""
    return unicodedata.normalize("NFC", name).casefold()


def _numbers(stems: Sequence[str]) -> list[int]:
    """1 for the first of each stem, then 2, 3 and so on. A number that would give another input's name is skipped."""
    keys = [_key(stem) for stem in stems]
    taken = set(keys)
    latest = Counter[str]()
    numbers = []
    for key in keys:
        latest[key] += 1
        while latest[key] > 1 and f"{key}-{latest[key]}" in taken:
            latest[key] += 1
        numbers.append(latest[key])
    return numbers
