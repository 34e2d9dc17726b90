"""A sheet of human readers' answers, with a row or a column for each reader, matched to the data's films."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hilum.data.columns import RARER_NAMES, READER_WORD, columns_named, find_columns, plain
from hilum.data.finding_columns import mark_of
from hilum.data.grids import Grid, file_grids, frame_grid
from hilum.data.join import files_of_rows
from hilum.data.labels import findings_in, is_no_finding, is_unlabelled
from hilum.data.listing import Candidate, Listing
from hilum.data.merging import merge_rows
from hilum.data.names import FileFinder
from hilum.data.options import Options
from hilum.data.sheets import Sheet, body_of, sheet_of
from hilum.data.sources import Data
from hilum.errors import HilumError
from hilum.images.sources import Entry

UNNAMED = "Reader"
NOTE = re.compile(r"|notes?|comments?")  # such a column may quote a class, but is no reader

IsLabel = Callable[[str], bool]  # whether a text names one of the model's classes or findings


class ReadersSheet:
    """It is read at once, so that a fault in it shows before any film is decoded."""

    def __init__(self, source: Data, options: Options, is_label: IsLabel) -> None:
        if isinstance(source, pd.DataFrame):
            name, self._home, grid = "The readers' table", Path(), frame_grid(source)
        else:
            path = Path(source).expanduser()
            name, self._home, grid = path.name, path.parent, file_grids(path, options.columns)[0]
        # The columns that the user named are those of the data, and apply here only where they fit.
        self._options = replace(options, several_sources=True)
        if readers := _reader_columns(name, grid, options, is_label):
            grid = _row_for_each_reader(name, grid, readers)
            self._options = replace(self._options, columns=options.columns | {"reader": "Read by", "label": "Read as"})
        self.sheet: Sheet = sheet_of(name, grid, self._options)

    def by_reader(self, files: Sequence[Entry]) -> dict[str, list[Candidate]]:
        """Each reader's one answer for each of these files that they read."""
        finder = FileFinder(self.sheet, self._home, self._options.images, among=files)
        matches = files_of_rows(self.sheet, finder, Listing())
        if not any(matches):
            raise HilumError(
                f"No row of {self.sheet.name} matches a film of the data; name the films as the data does."
            )
        listings: dict[str, Listing] = defaultdict(Listing)
        for row, entries in zip(self.sheet.rows, matches, strict=True):
            reader = row["reader"] or UNNAMED
            facts = row.cells | {"reader": reader}
            listings[reader].candidates += [
                Candidate(entry, row["label"], facts, uncertain=row.uncertain, complete=row.complete)
                for entry in entries
            ]
        for listing in listings.values():
            merge_rows(listing, self._options.named)
        return {
            reader: [read for read in listing.candidates if not read.conflict] for reader, listing in listings.items()
        }


def _reader_columns(name: str, grid: Grid, options: Options, is_label: IsLabel) -> list[int]:
    """The columns that each hold one reader's answers. There are none in a sheet that has a row for each reader."""
    header, _, body = body_of(name, grid)
    roles = find_columns(
        header, {role: cell for role, cell in options.columns.items() if columns_named(header, cell)}, name
    )
    free = [
        index for index, title in enumerate(header) if index not in roles.values() and not NOTE.fullmatch(plain(title))
    ]
    if any(is_label(header[index]) for index in free):  # a column for each finding
        return []

    def holds_answers(index: int) -> bool:
        cells = [row[index] for row in body if not is_unlabelled(row[index])]
        is_titled_so = READER_WORD.search(header[index]) is not None
        labels = sum(any(map(is_label, findings_in(cell))) for cell in cells)
        if cells and all(map(mark_of, cells)):
            # Beside a label column, a column of yes and no could as well say who smokes.
            return is_titled_so or "label" not in roles
        normal = sum(is_no_finding(cell) and not is_label(cell) for cell in cells)
        return labels > 0 and (is_titled_so or labels + normal > len(cells) / 2)

    columns = [index for index in free if holds_answers(index)]
    naming_readers = [index for index in free if RARER_NAMES["reader"].fullmatch(plain(header[index]))]
    # One column called `radiologist` holds either names or answers. Beside a label column, 0 and 1 are names.
    for index in naming_readers:
        if index not in columns or ("label" in roles and all(row[index].isdigit() for row in body)):
            return []
    return [] if "reader" in roles else columns


def _row_for_each_reader(name: str, grid: Grid, readers: list[int]) -> Grid:
    header, lines, body = body_of(name, grid)
    shared = [index for index in range(len(header)) if index not in readers]
    rows = [(0, [*(header[index] for index in shared), "Read by", "Read as"])]
    for line, cells in zip(lines, body, strict=True):
        rows += [(line, [*(cells[index] for index in shared), header[reader], cells[reader]]) for reader in readers]
    return Grid(rows)
