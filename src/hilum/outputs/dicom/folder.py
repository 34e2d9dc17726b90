"""A private folder with one result for each film. Only Hilum's own, unchanged files are ever replaced."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from hilum.errors import HilumError
from hilum.files import Location, check_writable, replacing
from hilum.images.dicom_identity import Identity
from hilum.outputs.dicom.stamps import untouched_uid

NAME_DIGITS = 20
PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600


class ResultPaths(NamedTuple):
    capture: Path
    report: Path


class ResultFolder:
    def __init__(self, folder: Location) -> None:
        self.path = Path(folder).expanduser()

    def paths(self, film: Identity) -> ResultPaths:
        """The names come from the film's UIDs, since an export may call every film IM0001."""
        uids = ascii((film.study, film.series, film.instance))
        stem = hashlib.sha256(uids.encode()).hexdigest()[:NAME_DIGITS]
        return ResultPaths(self.path / f"{stem}-heatmap.dcm", self.path / f"{stem}-report.dcm")

    def check(self, paths: list[Path]) -> None:
        """Stop if a file is in the way, or if the folder cannot be written."""
        for path in paths:
            self._check_free(path)
        if paths:
            check_writable(paths[0])

    def create(self) -> None:
        """A folder that is there already keeps its mode, which is the user's choice."""
        self.path.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)

    def write(self, path: Path, data: bytes) -> None:
        self._check_free(path)  # again, since the user may have edited it in the meantime
        with replacing(path) as scratch:
            scratch.touch(PRIVATE_FILE)
            scratch.write_bytes(data)

    def clear(self, path: Path) -> None:
        if untouched_uid(path):
            path.unlink()

    def _check_free(self, path: Path) -> None:
        if os.path.lexists(path) and not untouched_uid(path):
            raise HilumError(
                f"{path} is not as Hilum wrote it, and would be overwritten; choose another folder for --dicom."
            )
