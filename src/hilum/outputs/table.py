"""The table of `predict --csv`. It replaces an earlier one only if nothing of the user's would be lost."""

import csv
import hashlib
import io
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hilum.errors import HilumError
from hilum.files import Location, check_writable, csv_text, fitted_name, write_bytes

HEADER = b"file,status,label,reason,"
HEATMAP = "heatmap"
DICOM_COLUMNS = (
    "study_instance_uid",
    "series_instance_uid",
    "sop_instance_uid",
    "accession_number",
    "dicom_heatmap",
    "dicom_report",
    "dicom_note",
)
RECORD = re.compile(rb"hilum-table sha256 [0-9a-f]{64}\n")


class Table:
    """Call `check` before the work, and `write` after it.

    A hidden record beside the table holds the checksum of what Hilum wrote. A table without a record, such as one
    from Hilum 0.2, is known to be unchanged only if the new answers are the very same.
    """

    def __init__(self, path: Location) -> None:
        self.path = Path(path).expanduser()
        self._real = Path(os.path.realpath(self.path))
        self._record = self._real.with_name(fitted_name(f".{self._real.name}", ".hilum"))
        self._is_stream = self.path.is_fifo() or self.path.is_char_device()  # such as /dev/stdout

    def is_at(self, name: str) -> bool:
        """Whether an input of this name is the table itself."""
        return Path(name).name in (self.path.name, self._real.name) and Path(os.path.realpath(name)) == self._real

    def check(self, files: Sequence[str]) -> None:
        """Stop if the table cannot be written, or if it is already clear that the user has changed it."""
        if self._is_stream:
            return
        check_writable(self.path)
        earlier = self._earlier()
        if not earlier or self._recorded() == _record_of(earlier):
            return
        if not earlier.startswith(HEADER):
            raise HilumError(f"{self.path} holds something other than predictions; choose another name for --csv.")
        if self._recorded():
            raise HilumError(f"{self.path} has been changed since Hilum wrote it; choose another name for --csv.")
        if not _could_be_table_of(earlier, files):
            raise HilumError(
                f"{self.path} has been changed, or holds the answers for other films; choose another name for --csv."
            )

    def write(self, text: str, last_columns: Mapping[str, Sequence[str]]) -> None:
        """Write the predictions in `text`, followed by `last_columns`: a cell for each row, by the column's name."""
        plain = _encoded(text)
        data = _encoded(_with_columns(text, last_columns)) if last_columns else plain
        if self._is_stream:
            self.path.write_bytes(data)
            return
        earlier = self._earlier()
        if earlier not in (b"", plain, data) and self._recorded() != _record_of(earlier):
            spare = self._spare_path()
            write_bytes(spare, data)
            raise HilumError(f"{self.path} may hold changes of yours and was kept; the new answers are in {spare}.")
        if self._recorded():
            self._record.unlink()  # first, so that an interruption leaves no record that calls the table changed
        write_bytes(self.path, data)
        if not os.path.lexists(self._record):
            write_bytes(self._record, _record_of(data))

    def _earlier(self) -> bytes:
        return self.path.read_bytes() if self.path.is_file() else b""

    def _recorded(self) -> bytes | None:
        record = self._record.read_bytes() if self._record.is_file() else b""
        return record if RECORD.fullmatch(record) else None

    def _spare_path(self) -> Path:
        names = (fitted_name(self.path.stem, f"-{number}.csv") for number in itertools.count(2))
        return next(path for path in map(self.path.with_name, names) if not os.path.lexists(path))


def _record_of(data: bytes) -> bytes:
    return f"hilum-table sha256 {hashlib.sha256(data).hexdigest()}\n".encode()


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _rows(text: str) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text, newline="")))


def _with_columns(text: str, columns: Mapping[str, Sequence[str]]) -> str:
    header, *rows = _rows(text)
    return csv_text([*header, *columns], ([*row, *cells] for row, *cells in zip(rows, *columns.values(), strict=True)))


def _could_be_table_of(data: bytes, files: Sequence[str]) -> bool:
    """Whether a table has only Hilum's columns, and rows for just these files, in order."""
    try:
        rows = _rows(data.decode())
    except (UnicodeError, csv.Error):
        return False
    later_columns = rows[0][HEADER.count(b",") :]
    if not all(column.startswith("p_") or column in (HEATMAP, "uncertain", *DICOM_COLUMNS) for column in later_columns):
        return False
    first_column = _encoded(csv_text(["file"], ([file] for file in files)))
    return [row[:1] for row in rows] == _rows(first_column.decode())
