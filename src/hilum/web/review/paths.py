"""One spelling for a film's path, so that a sheet's row and a listed film can be matched."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from hilum.files import printable


def path_speller(base: Path = Path()) -> Callable[[str], str]:
    """A function from a path below `base` to the full path. It asks the disk only once for each folder."""

    @cache
    def real_folder(folder: str) -> str:
        return Path(os.path.realpath(base / folder)).as_posix().rstrip("/")

    def full_path(path: str) -> str:
        folder, name = os.path.split(path)
        return printable(f"{real_folder(folder)}/{name}")

    return full_path
