"""The reviews file: a label sheet with one row for each reviewed film."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from hilum.errors import HilumError
from hilum.files import cell_text, csv_text, printable, replacing
from hilum.web.review.paths import path_speller

COLUMNS = ("file", "label", "reader", "saw_model", "note", "given_label", "reviewed_at")
HEADER = ",".join(COLUMNS)
# What came with a film goes on with it, or training could put one patient on both sides of a split.
COLUMN_OF_ROLE = {
    **{role: role for role in ("patient", "site", "split", "view", "modality", "scanner", "age", "sex", "accession")},
    "study": "study_uid",
}

Cells = dict[str, str]  # by column


class ReviewSheet:
    """`rows` holds the cells of each film, by its full path. Rows of other films and added columns are kept."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: dict[str, Cells] = {}
        self._columns = list(COLUMNS)
        self._full_path = path_speller(path.parent)
        self._stamp: tuple[int, ...] | None = None

    def reread(self) -> bool:
        """Take in what another program has changed, and say whether there was any."""
        stamp = self._stamp_on_disk()
        if stamp is None or stamp == self._stamp:
            return False  # a file that was moved away comes back whole with the next review
        try:
            self._columns, self.rows = self._parsed(self.path.read_bytes())
        except OSError as error:
            raise HilumError(f"{self.path} cannot be read ({error.strerror}); check its rights.") from error
        self._stamp = stamp
        return True

    def cell_for(self, path: str) -> str:
        """Films below the sheet's folder are named from there, so that the two can be moved together."""
        return path.removeprefix(self._full_path(""))

    def write(self, rows: dict[str, Cells]) -> None:
        """When this returns, the rows are on the disk. When it raises, the file and `rows` are as they were."""
        text = sheet_text(self._columns, rows.values())
        try:
            with replacing(self.path) as scratch:
                scratch.touch(mode=0o600)  # it holds paths beside diagnoses
                with scratch.open("wb") as file:
                    file.write(printable(text).encode())
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            raise HilumError(
                f"The review was not saved, because {self.path.name} cannot be written ({error.strerror}); "
                "close it in other programs, and check its rights and the disk."
            ) from error
        _sync_folder(self.path.parent)
        self.rows, self._stamp = rows, self._stamp_on_disk()

    def _stamp_on_disk(self) -> tuple[int, ...] | None:
        try:
            facts = self.path.stat()
        except FileNotFoundError:
            return None
        return facts.st_ino, facts.st_size, facts.st_mtime_ns

    def _parsed(self, data: bytes) -> tuple[list[str], dict[str, Cells]]:
        mend = "mend it, or choose a new file for --reviews"
        try:
            lines = [line for line in csv.reader(io.StringIO(data.decode("utf-8-sig"), ""), strict=True) if any(line)]
            header, *body = lines if data else [list(COLUMNS)]
        except (ValueError, csv.Error):
            header, body = [], []
        if tuple(header[: len(COLUMNS)]) != COLUMNS or len(set(header)) < len(header):
            raise HilumError(
                f"{self.path} is not a reviews file as Hilum writes it, and was left as it is; "
                "choose a new file for --reviews."
            )
        rows = {}
        for number, line in enumerate(body, 2):
            if not line[0] or len(line) > len(header):
                raise HilumError(f"Row {number} of {self.path} has no file, or more cells than the header; {mend}.")
            cells = dict.fromkeys(header, "") | dict(zip(header, map(cell_text, line), strict=False))
            path = self._full_path(cells["file"])
            if path in rows:
                raise HilumError(f"Row {number} of {self.path} is a second review of one film; {mend}.")
            rows[path] = cells
        return header, rows


def carried_cells(facts: Mapping[str, str]) -> Cells:
    return {column: facts[role] for role, column in COLUMN_OF_ROLE.items() if facts.get(role)}


def sheet_text(columns: Iterable[str], rows: Iterable[Cells]) -> str:
    """The given columns, and then any others that the rows have."""
    rows = list(rows)
    header = list(dict.fromkeys([*columns, *(column for row in rows for column in row)]))
    return csv_text(header, ([row.get(column, "") for column in header] for row in rows))


def _sync_folder(folder: Path) -> None:
    """Without this, a power cut could undo the renaming."""
    with suppress(OSError):  # Windows and some shared drives cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
