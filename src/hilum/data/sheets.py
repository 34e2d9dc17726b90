"""A label sheet's cells to rows of text by role."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

import pandas as pd

from hilum.data.columns import KEPT, KEYS, columns_named, find_columns, guess_columns, plain
from hilum.data.facts import known
from hilum.data.finding_columns import (
    Mark,
    Reading,
    find_finding_columns,
    first_odd_row,
    follows_chexpert,
    mark_of,
    read_findings,
)
from hilum.data.grids import Grid, file_grids, frame_grid
from hilum.data.labels import NO_FINDING, findings_in, is_no_finding, label_key, with_bars
from hilum.data.listing import IMAGE_SUFFIXES, SPLITS, some, split_names
from hilum.data.options import Options
from hilum.errors import HilumError

SCIENTIFIC = re.compile(r"\d(?:[.,](\d+))?e\+(\d+)", re.IGNORECASE)  # how Excel writes a long number
VERDICT_COLUMNS = {"present", "presence", "value"}  # beside a column that names the finding


@dataclass
class Row:
    line: int
    cells: dict[str, str]  # by role
    uncertain: tuple[str, ...] = ()
    complete: bool = False  # it speaks for every finding

    def __getitem__(self, role: str) -> str:
        return self.cells.get(role, "")

    def take(self, reading: Reading) -> None:
        self.cells["label"] = "|".join(reading.present)
        self.uncertain = reading.uncertain
        self.complete = True


@dataclass
class Sheet:
    name: str
    roles: set[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    guessed: set[str] = field(default_factory=set)  # roles whose columns have none of the usual names
    given: set[str] = field(default_factory=set)  # roles whose columns the user named
    finding_columns: list[str] = field(default_factory=list)
    is_list: bool = False
    header: list[str] = field(default_factory=list)


def read_frame(frame: pd.DataFrame, options: Options) -> Sheet:
    return sheet_of("The table", frame_grid(frame), options)


def read_sheet(path: Path, options: Options) -> Sheet:
    sheets, errors = {}, []
    for grid in file_grids(path, options.columns):
        try:
            sheets[grid.title] = sheet_of(path.name, grid, options)
        except HilumError as error:
            errors.append(error)
    if not sheets:
        raise errors[0]
    # A worksheet of yes and no beside the one with a label column is clinical data.
    sheets = {title: sheet for title, sheet in sheets.items() if not sheet.finding_columns} or sheets
    if len(sheets) > 1:
        raise HilumError(f"{path.name} has labels on several worksheets ({', '.join(sheets)}); save one on its own.")
    return next(iter(sheets.values()))


def sheet_of(name: str, grid: Grid, options: Options) -> Sheet:
    header, lines, body = body_of(name, grid)
    columns = options.columns
    if options.several_sources:
        columns = {role: cell for role, cell in columns.items() if role in options.off or columns_named(header, cell)}
    found = find_columns(header, columns, name)
    guessed = guess_columns(header, body, found, options.off, name)
    positions = found | guessed
    kept = {KEPT + column: index for column in options.by for index in columns_named(header, column)[:1]}
    rows = [
        Row(line, {role: cells[index] for role, index in (positions | kept).items()})
        for line, cells in zip(lines, body, strict=True)
    ]
    sheet = Sheet(name, set(positions), rows, guessed=set(guessed), given=set(columns), is_list=grid.is_list)
    sheet.header = header
    _read_labels(sheet, header, body, positions, options)
    if not sheet.roles & {"file", *KEYS}:
        raise HilumError(
            f"{name} has no column of file names, accession numbers, study UIDs or patient ids among "
            f"{some(filter(None, header), 30)}; name one with --column file=NAME, or likewise accession, study "
            "or patient."
        )
    if "patient" in guessed:
        sheet.notes.append(f"The column '{header[guessed['patient']]}' is taken for the patient's id.")
    _restore_long_numbers(sheet, {role: header[index] for role, index in positions.items()})
    if "split" in positions:
        _read_splits(sheet, header[positions["split"]])
    return sheet


def body_of(name: str, grid: Grid) -> tuple[list[str], list[int], list[list[str]]]:
    """The header, and the line numbers and cells of the rows below it, each as long as the header."""
    header = grid.lines[0][1] if grid.lines else []
    if any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in header):
        raise HilumError(f"{name} has no header; add a first row that names the columns, such as file,label.")
    plain_header = [plain(cell) for cell in header]
    lines, body = [], []
    for line, cells in grid.lines[1:]:
        if grid.delimiter and any(cells[len(header) :]):
            raise HilumError(
                f"Line {line} of {name} has more cells than the header; "
                f"put quotes around any that holds {grid.delimiter!r}."
            )
        cells += [""] * (len(header) - len(cells))
        # Sheets that were pasted together repeat their header.
        if not all(plain(cell) == title for cell, title in zip(cells, plain_header, strict=False)):
            lines.append(line)
            body.append(cells)
    if not body:
        raise HilumError(f"{name} has no rows; give a sheet with a header and a row for each image.")
    return header, lines, body


def _read_labels(
    sheet: Sheet, header: list[str], body: list[list[str]], positions: dict[str, int], options: Options
) -> None:
    """Give each row its label, whether the sheet has a label, a list, a row or a column for each finding."""
    marked = find_finding_columns(header, body, positions.values())
    if "label" not in positions and options.may_be_unlabelled and not _any_filled(body, marked):
        for row in sheet.rows:
            row.cells["label"] = ""
        return
    if "label" not in positions:
        _check_finding_columns(sheet, header, body, marked, set(positions.values()), options)
        _read_finding_columns(sheet, header, body, marked)
        return
    barred = with_bars({row["label"] for row in sheet.rows}, options.has_findings)
    for row in sheet.rows:
        row.cells["label"] = barred[row["label"]]
    labels = {label_key(part) for label in barred.values() for part in findings_in(label)}
    verdicts = [index for index in marked if label_key(header[index]) in VERDICT_COLUMNS]
    asked_for = options.named & {label_key(header[index]) for index in marked}
    if "label" in sheet.given and all(map(mark_of, labels)):
        if follows_chexpert(header, body, [*marked, positions["label"]]):
            _read_one_finding(sheet)
    elif verdicts:
        _read_verdict_rows(sheet, [mark_of(cells[verdicts[0]]) for cells in body])
    elif asked_for and asked_for.isdisjoint(labels) and (options.has_findings or options.named.isdisjoint(labels)):
        _read_finding_columns(sheet, header, body, marked)


def _any_filled(body: list[list[str]], columns: list[int]) -> bool:
    return any(row[index] for row in body for index in columns)


def _check_finding_columns(
    sheet: Sheet, header: list[str], body: list[list[str]], marked: list[int], taken: set[int], options: Options
) -> None:
    """Without a label column, columns of 0 and 1 are the labels only if nothing else could be."""
    others = [index for index, name in enumerate(header) if name and index not in taken and index not in marked]
    for index in others:
        if (odd := first_odd_row(body, index)) is not None:
            raise HilumError(
                f"Line {sheet.rows[odd].line} of {sheet.name} has '{body[odd][index][:40]}' under '{header[index]}'; "
                "write 1 for present, 0 for absent or -1 for uncertain."
            )
    has_finding = any(not is_no_finding(header[index]) and any(row[index] for row in body) for index in marked)
    has_normal = any(is_no_finding(header[index]) for index in marked)
    one_hot = len(marked) > 1 and all(sum(mark_of(row[i]) is Mark.PRESENT for i in marked) == 1 for row in body)
    asked_for = options.has_findings or not options.named.isdisjoint(label_key(header[index]) for index in marked)
    if not (has_finding and (asked_for or has_normal or one_hot or not others)):
        or_findings = ", or name the findings' columns with --findings" if has_finding else ""
        raise HilumError(
            f"{sheet.name} has no label column among {some(filter(None, header), 30)}; "
            f"name it with --column label=NAME{or_findings}."
        )


def _read_finding_columns(sheet: Sheet, header: list[str], body: list[list[str]], marked: list[int]) -> None:
    sheet.finding_columns = [header[index] for index in marked]
    sheet.notes.append(f"The labels come from the columns {some(sheet.finding_columns)}.")
    for row, reading in zip(sheet.rows, read_findings(header, body, marked), strict=True):
        row.cells["label"] = ""
        if reading:
            row.take(reading)


def _read_one_finding(sheet: Sheet) -> None:
    """One of CheXpert's columns, named as the label."""
    absent = next((row["label"] for row in sheet.rows if mark_of(row["label"]) is Mark.ABSENT), "0")
    for row in sheet.rows:
        if not row["label"]:
            row.cells["label"] = absent
        elif mark_of(row["label"]) is Mark.UNCERTAIN:
            row.cells["label"] = ""
    sheet.notes.append("In the label column, a blank is taken for absent, and -1 for no label.")


def _read_verdict_rows(sheet: Sheet, marks: list[Mark | None]) -> None:
    """`file,finding,present` has a row for each finding, absent ones too. Join the rows of each film and reader."""
    films = defaultdict(list)
    for row, mark in zip(sheet.rows, marks, strict=True):
        films[tuple(row[role] for role in ("file", "folder", "site", "reader", *KEYS))].append((row, mark))
    if len(films) == len(sheet.rows):
        return  # with one row for each film, the column is about something else
    sheet.finding_columns = sorted({row["label"] for row in sheet.rows} - {""})
    sheet.rows = []
    for rows in films.values():
        present = tuple(row["label"] for row, mark in rows if mark is Mark.PRESENT)
        uncertain = tuple(row["label"] for row, mark in rows if mark is Mark.UNCERTAIN)
        joined = replace(rows[0][0])
        joined.take(Reading(present, uncertain) if present or uncertain else Reading((NO_FINDING,)))
        sheet.rows.append(joined)


def _restore_long_numbers(sheet: Sheet, names: dict[str, str]) -> None:
    """Excel saves the id 123456789012 as 1.23E+11, which makes one person of many."""
    for role in sheet.roles & {"file", *KEYS}:
        for row in sheet.rows:
            found = SCIENTIFIC.fullmatch(row[role])
            if not found:
                continue
            decimals, exponent = len(found[1] or ""), int(found[2])
            if decimals >= exponent:  # every digit is still there
                row.cells[role] = str(int(Decimal(row[role].replace(",", "."))))
            elif role in ("file", "patient") or "file" not in sheet.roles:
                raise HilumError(
                    f"Line {row.line} of {sheet.name} has {row[role]} under '{names[role]}', a long number that Excel "
                    "rounded to scientific notation; export the sheet again with that column formatted as text."
                )
            else:
                row.cells[role] = ""


def _read_splits(sheet: Sheet, column: str) -> None:
    written = {row["split"].casefold() for row in sheet.rows}
    names = split_names(written) | {"calibration": "train", "dev": "val", "": ""}
    odd = [row for row in sheet.rows if known(row["split"]).casefold() not in names]
    if odd and ("split" in sheet.given or written & SPLITS.keys()):
        raise HilumError(
            f"Line {odd[0].line} of {sheet.name} has the split '{odd[0]['split'][:40]}'; "
            "write train, val or test, or pass --column split=none."
        )
    if odd:
        sheet.notes.append(f"The column '{column}' does not say train, val or test, so it is not used as a split.")
    for row in sheet.rows:
        row.cells["split"] = names.get(row["split"].casefold(), "")
