"""The films whose answers the page has been given, so that `saw_model` stays true after a reload or a restart."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from hilum.errors import HilumError


class Seen:
    """A file with one line for each such film. The line is a digest of the film's path."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._digests = set(path.read_text("ascii", "replace").split()) if path.exists() else set()

    def __contains__(self, film: str) -> bool:
        return _digest(film) in self._digests

    def add(self, films: Iterable[str]) -> None:
        new = set(map(_digest, films)) - self._digests
        if not new:
            return
        try:
            with self._path.open("a", encoding="ascii") as file:
                file.write("".join(f"\n{digest}" for digest in new))
        except OSError as error:
            raise HilumError(
                f"{self._path.parent} cannot be written ({error.strerror}), so no review can be saved; "
                "check its rights and the disk."
            ) from error
        self._digests |= new


def _digest(film: str) -> str:
    return hashlib.sha256(film.encode()).hexdigest()[:16]
