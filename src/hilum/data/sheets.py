"""A label sheet's cells to rows of text by role."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

import pandas as pd

from hilum.data.columns import KEPT, KEYS, READER_WORD, columns_named, find_columns, guess_columns, plain, roles_named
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
from hilum.data.ids_above import ID_ABOVE, ids_above, without_dittos
from hilum.data.labels import NO_FINDING, findings_in, is_health, is_no_finding, is_unlabelled, label_key, with_bars
from hilum.data.listing import IMAGE_SUFFIXES, SPLITS, some, split_names
from hilum.data.options import Options
from hilum.errors import HilumError

SCIENTIFIC = re.compile(r"\d(?:[.,](\d+)e\+?|e\+)(\d+)", re.IGNORECASE)  # how spreadsheets write a long number
NUMBERED_FINDING = re.compile(r"findings?\d?")
ABNORMAL = "Abnormal"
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
    is_predictions = _holds_predictions(header)
    if is_predictions and "label" not in columns:
        raise HilumError(
            f"{name} is a table of Hilum's predictions, so its 'label' column holds a model's answers; "
            "name the column with your own labels with --column label=NAME."
        )
    if "label" not in columns:
        header, body = _with_one_list_of_findings(header, body)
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
    if is_predictions and "saw_model" not in options.off:
        for row in rows:
            row.cells.setdefault("saw_model", "yes")  # each label was written beside the model's answer
    if "patient" in positions:
        _read_ids_written_once(sheet)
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


def _read_ids_written_once(sheet: Sheet) -> None:
    """A ditto mark states the id above. A blank only may mean it, so that is kept apart as a hint."""
    ids = without_dittos([row["patient"] for row in sheet.rows])
    films = [tuple(row[role] for role in ("file", "folder", *KEYS) if role != "patient") for row in sheet.rows]
    for row, id, above in zip(sheet.rows, ids, ids_above(ids, films), strict=True):
        row.cells["patient"] = id
        if above:
            row.cells[ID_ABOVE] = above


def _holds_predictions(header: list[str]) -> bool:
    """Whether `predict --csv` wrote this sheet, whatever columns the user has added since."""
    if "predicted" in header:  # a run's own table, whose `label` is the truth
        return False
    return {"file", "status", "label", "reason"} <= set(header) and any(name.startswith("p_") for name in header)


def _with_one_list_of_findings(header: list[str], body: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """Columns called `Finding 1`, `Finding 2` and so on become one that lists them all."""
    numbered = [index for index, name in enumerate(header) if NUMBERED_FINDING.fullmatch(plain(name))]
    if len(numbered) < 2 or not any(plain(header[index])[-1].isdigit() for index in numbered):
        return header, body
    if set(numbered) <= set(find_finding_columns(header, body, taken=())):
        return header, body  # they hold yes and no, so each stands for one finding
    others = [index for index in range(len(header)) if index not in numbered]
    if "label" in roles_named([header[index] for index in others], {}):
        return header, body

    def joined(row: list[str]) -> list[str]:
        findings = [row[index] for index in numbered if not is_unlabelled(row[index])]
        # `none` in a spare column does not deny the finding in the first.
        real = [finding for finding in findings if not is_no_finding(finding)]
        return [*(row[index] for index in others), "|".join(real or findings[:1])]

    return [*(header[index] for index in others), "Findings"], [joined(row) for row in body]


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
    barred = with_bars({row["label"] for row in sheet.rows}, options.has_findings, options.named)
    for row in sheet.rows:
        row.cells["label"] = barred[row["label"]]
    labels = {label_key(part) for label in barred.values() for part in findings_in(label)}
    verdicts = [index for index in marked if label_key(header[index]) in VERDICT_COLUMNS]
    verdicts = verdicts or _verdicts_by_shape(sheet, body, marked)
    asked_for = options.named & {label_key(header[index]) for index in marked}
    if "label" in sheet.given and all(map(mark_of, labels)):
        if follows_chexpert(header, body, [*marked, positions["label"]]):
            _read_one_finding(sheet)
        if is_health(header[positions["label"]]) and not any(map(mark_of, options.named)):
            _read_health_column(sheet, header[positions["label"]])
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
    readers = [header[index] for index in marked if READER_WORD.match(header[index])]
    if len(readers) == len(marked) > 1 and options.named.isdisjoint(map(label_key, readers)):
        raise HilumError(
            f"{sheet.name} has a column for each reader ({some(readers)}); choose one with --column label=NAME, "
            "or give each reader a row of their own and add a reader column."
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
    filled = [header[index] for index in marked if _any_filled(body, [index])]
    sheet.notes.append(f"The labels come from the {'column' if len(filled) == 1 else 'columns'} {some(filled)}.")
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


def _read_health_column(sheet: Sheet, column: str) -> None:
    """Under `Normal`, a 1 is the healthy. Left as a 1, it would be taken for the class to detect."""
    names = {Mark.PRESENT: column, Mark.ABSENT: ABNORMAL}
    for row in sheet.rows:
        row.cells["label"] = names.get(mark_of(row["label"]) or Mark.BLANK, "")
    sheet.notes.append(f"Films that are not marked '{column}' are called '{ABNORMAL}'.")


def _reading_of(row: Row) -> tuple[str, ...]:
    """Equal for the rows that one reader wrote about one film."""
    return tuple(row[role] for role in ("file", "folder", "site", "reader", *KEYS))


def _verdicts_by_shape(sheet: Sheet, body: list[list[str]], marked: list[int]) -> list[int]:
    """Where most films have a row for every finding, the rows only ask. The answers are in a column that varies."""
    findings = {label_key(row["label"]) for row in sheet.rows} - {""}
    if not marked or len(findings) < 2:
        return []
    readings = [_reading_of(row) for row in sheet.rows]
    asked = {(reading, label_key(row["label"])) for reading, row in zip(readings, sheet.rows, strict=True)}
    counts = Counter(reading for reading, _ in asked)
    if sum(count >= len(findings) for count in counts.values()) <= len(counts) / 2:
        return []

    def varies_within_a_film(index: int) -> bool:
        return len({(reading, cells[index]) for reading, cells in zip(readings, body, strict=True)}) > len(counts)

    return list(filter(varies_within_a_film, marked))


def _read_verdict_rows(sheet: Sheet, marks: list[Mark | None]) -> None:
    """`file,finding,present` has a row for each finding, absent ones too. Join the rows of each film and reader."""
    if Mark.ABSENT in marks:  # absence is spelt out, so a blank is a gap
        marks = [Mark.UNCERTAIN if mark is Mark.BLANK else mark for mark in marks]
    films = defaultdict(list)
    for row, mark in zip(sheet.rows, marks, strict=True):
        films[_reading_of(row)].append((row, mark))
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
