"""CSV, TSV, xlsx, COVIDx lists and pandas tables to cells of text, from the header down."""

import csv
import gzip
import io
import math
import re
import warnings
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from hilum.data.columns import KEYS, roles_named
from hilum.data.listing import IMAGE_SUFFIXES, tidy
from hilum.errors import HilumError, Unreadable
from hilum.files import cell_text
from hilum.images import limits
from hilum.images.sources import read_bytes

SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".csv.gz", ".tsv.gz", ".txt.gz")
# Those that Excel writes. Nearly any bytes are valid Windows-1252, so it comes last.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
HEADER_WITHIN = 30  # rows
HEADER_ROLES = 2  # a row that names this many roles is surely the header
# COVIDx: `patient file label [source]`, where the patient and the file may hold spaces.
LIST_LINE = re.compile(
    rf"(.+?)\s+(\S+(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))\s+(\S+)(?:\s+(\S+))?", re.IGNORECASE
)

Lines = list[tuple[int, list[str]]]  # the rows that are not blank, each with its line number


@dataclass(frozen=True)
class Grid:
    lines: Lines  # the first is the header
    delimiter: str = ""  # of a text file
    is_list: bool = False  # a COVIDx list, in which only spaces part the patient from the file
    title: str = ""  # of a worksheet


def frame_grid(frame: pd.DataFrame) -> Grid:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    rows = [frame.columns, *frame.itertuples(index=False, name=None)]
    header, *body = [(line, [_text(value) for value in row]) for line, row in enumerate(rows)]
    return Grid([header, *((line, cells) for line, cells in body if any(cells))])


def file_grids(path: Path, columns: Mapping[str, str]) -> list[Grid]:
    """The one grid of a text file, or those of a workbook that may hold labels."""
    try:
        data = read_bytes(path)
    except Unreadable as error:
        raise HilumError(f"{path} cannot be read as a label sheet ({error}); check the path.") from error
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        raise HilumError(f"{path} is one image; give a folder of class folders, a zip or a label sheet.")
    if suffix in (".xls", ".ods"):
        raise HilumError(f"{path.name} is in a format that Hilum does not read; save it as xlsx or CSV.")
    if data.startswith(b"PK\3\4"):
        return _workbook_grids(path.name, data, columns)
    return [_text_grid(path.name, text_of(path.name, data), columns)]


def text_of(name: str, data: bytes) -> str:
    if data.startswith(b"\x1f\x8b"):
        data = _unpacked(name, data)
    # Sheets are full of symbols, so no reading is refused, or preferred, for how much it looks like prose.
    matches = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)
    if not matches:
        raise HilumError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text; save it as 'CSV UTF-8' or as xlsx.")
    return str(min(matches, key=lambda match: ENCODINGS.index(match.encoding)))


def _unpacked(name: str, data: bytes) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise HilumError(f"{name} is damaged or cut short; download or pack it again.") from error
    if len(unpacked) > limits.MAX_FILE_BYTES:
        raise HilumError(f"{name} unpacks to over {limits.MAX_FILE_BYTES // 10**6} MB; keep only the columns in use.")
    return unpacked


def _text_grid(name: str, text: str, columns: Mapping[str, str]) -> Grid:
    lines = io.StringIO(text, newline=None).readlines()
    top = [line for line in lines if line.strip(" \t\n,;")][:HEADER_WITHIN]

    def fit(delimiter: str) -> tuple[int, int]:
        """The roles and the cells of the row that looks most like a header."""
        rows = [[_text(cell) for cell in line.replace('"', "").split(delimiter)] for line in top]
        return max(((len(roles_named(row, columns)), len(row)) for row in rows), default=(0, 0))

    delimiter = max(",;\t|", key=fit)
    list_lines = sum(LIST_LINE.fullmatch(line.strip()) is not None for line in top)
    if fit(delimiter)[0] < HEADER_ROLES and list_lines > len(top) / 2:
        return _list_grid(name, lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: Lines = []
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line:  # only a cell that spans lines can hide a quote that was never closed
                spanned = lines[line - 1 : reader.line_num]
                next(csv.reader(spanned, delimiter=delimiter, skipinitialspace=True, strict=True))
            if any(row := [_text(cell) for cell in cells]):
                rows.append((line, row))
            line = reader.line_num + 1
    except csv.Error as error:
        raise HilumError(f"Line {line} of {name} has a quote that is not closed; mend that line.") from error
    return Grid(_from_header(rows, columns), delimiter)


def _list_grid(name: str, lines: list[str]) -> Grid:
    rows = [(0, ["patient", "file", "label", "site"])]
    for number, line in enumerate(lines, 1):
        if found := LIST_LINE.fullmatch(tidy(line)):
            rows.append((number, list(found.groups(""))))
        elif tidy(line):
            raise HilumError(f"Line {number} of {name} is not 'patient file label [source]'; mend that line.")
    return Grid(rows, is_list=True)


def _workbook_grids(name: str, data: bytes, columns: Mapping[str, str]) -> list[Grid]:
    try:
        grids = [Grid(_from_header(rows, columns), title=title) for title, rows in _worksheets(data) if rows]
    except Exception as error:  # openpyxl raises many kinds on damaged files
        raise HilumError(f"{name} is damaged or is not an xlsx workbook; save it again as xlsx or CSV.") from error
    if not grids:
        raise HilumError(f"{name} is empty; give a sheet with a row for each image.")
    for fewest in (HEADER_ROLES, 1):
        if likely := [grid for grid in grids if len(roles_named(grid.lines[0][1], columns)) >= fewest]:
            return likely
    return grids[:1]


def _worksheets(data: bytes) -> Iterator[tuple[str, Lines]]:
    import openpyxl

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
        for page in openpyxl.load_workbook(io.BytesIO(data), data_only=True).worksheets:
            rows = [[_shown(cell) for cell in row] for row in page.iter_rows(min_row=1, min_col=1)]
            for merged in page.merged_cells.ranges:  # a patient's id written once, down several rows
                for row in rows[merged.min_row : merged.max_row]:
                    row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
            yield page.title, [(line, row) for line, row in enumerate(rows, 1) if any(row)]


def _shown(cell: Any) -> str:
    """The number 7 in the format `000` is the id 007."""
    text = _text(cell.value)
    if text.isdigit() and re.fullmatch("0+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text


def _text(value: object) -> str:
    if not isinstance(value, str):
        if pd.isna(value) is True:
            return ""
        if isinstance(value, float) and value.is_integer():  # a column of whole numbers with gaps
            return str(int(value))
    return cell_text(tidy(str(value)))


def _from_header(rows: Lines, columns: Mapping[str, str]) -> Lines:
    """Drop any titles above the header."""
    top = [cells for _, cells in rows[:HEADER_WITHIN]]
    roles = [roles_named(cells, columns) for cells in top]
    counts = [len(named) for named in roles]
    if max(counts, default=0) >= HEADER_ROLES:
        return rows[counts.index(max(counts)) :]
    # With a column for each finding, the file may be the only role. Failing that, take the first row of several
    # cells, so that an error shows the header and no patient's row.
    wide = [index for index, cells in enumerate(top) if sum(map(bool, cells)) > 1]
    with_key = [index for index in wide if roles[index] & {"file", *KEYS}]
    return rows[(with_key or wide or [0])[0] :]
