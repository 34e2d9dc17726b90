"""The file at a path that a sheet spells out in full, when the disk has nothing of exactly that name."""

import os
from contextlib import suppress
from pathlib import Path

from hilum.data.listing import tidy
from hilum.errors import HilumError
from hilum.files import printable
from hilum.images.sources import Entry, list_files
from hilum.images.zips import is_zip


class PathFinder:
    """A path may lead into a zip. It may also have lost a double space, since a sheet's cells are tidied."""

    def __init__(self) -> None:
        self._contents: dict[Path, dict[str, Path | Entry]] = {}

    def find(self, path: Path) -> Path | Entry | None:
        """A file on the disk, or an entry of a zip."""
        found = self._inside(path.parent).get(path.name)
        return None if isinstance(found, Path) and not found.is_file() else found

    def _inside(self, folder: Path) -> dict[str, Path | Entry]:
        """What a folder holds, by the names that cells would give it."""
        if folder not in self._contents:
            self._contents[folder] = {}
            with suppress(OSError, ValueError, HilumError):
                self._list(folder)
        return self._contents[folder]

    def _list(self, folder: Path) -> None:
        exists = folder == folder.parent or os.path.lexists(folder)
        real = folder if exists else self._inside(folder.parent).get(folder.name)
        if not isinstance(real, Path):
            return
        if is_zip(real):
            for entry in list_files(real):
                *folders, name = map(_as_in_a_cell, entry.parts)
                self._contents.setdefault(folder.joinpath(*folders), {})[name] = entry
        else:
            self._contents[folder] = {_as_in_a_cell(child.name): child for child in real.iterdir()}


def _as_in_a_cell(name: str) -> str:
    return tidy(printable(name))
