"""Sheets with a column for each finding, whose cells say present, absent or uncertain."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from hilum.data.labels import NO_FINDING, is_no_finding, is_unlabelled, label_key


class Mark(Enum):
    PRESENT = auto()
    ABSENT = auto()
    UNCERTAIN = auto()
    BLANK = auto()


MARKS = {
    **dict.fromkeys(("1", "yes", "y", "true", "present", "positive", "pos", "x", "+"), Mark.PRESENT),
    **dict.fromkeys(("0", "no", "n", "false", "absent", "negative", "neg", "-"), Mark.ABSENT),
    **dict.fromkeys(("-1", "uncertain", "unsure", "u", "na"), Mark.UNCERTAIN),
    "": Mark.BLANK,
}
# Numbers about the row, which are all 0 or 1 in a small enough sheet.
BOOKKEEPING = {"", "index", "id", "class id", "fold", "unnamed: 0"}


@dataclass(frozen=True)
class Reading:
    """What a row says. A finding that it does not mention is absent."""

    present: tuple[str, ...] = ()
    uncertain: tuple[str, ...] = ()


def mark_of(cell: str) -> Mark | None:
    """None for a cell that is no verdict."""
    return MARKS.get(label_key(cell), Mark.UNCERTAIN if is_unlabelled(cell) else None)


def find_finding_columns(header: Sequence[str], rows: list[list[str]], taken: Collection[int]) -> list[int]:
    """The columns without a role that hold nothing but verdicts."""
    free = [index for index, name in enumerate(header) if index not in taken and label_key(name) not in BOOKKEEPING]
    return [index for index in free if all(map(mark_of, {row[index] for row in rows}))]


def first_odd_row(rows: list[list[str]], index: int) -> int | None:
    """The first row without a verdict, in a column that otherwise holds verdicts."""
    odd = [number for number, row in enumerate(rows) if mark_of(row[index]) is None]
    verdicts = sum(mark_of(row[index]) in (Mark.PRESENT, Mark.ABSENT) for row in rows)
    few_odd = len(odd) <= max(1, verdicts / 20)
    return odd[0] if odd and verdicts > len(odd) and few_odd else None


def read_findings(header: Sequence[str], rows: list[list[str]], columns: list[int]) -> list[Reading | None]:
    """Each row's reading, or None where it has not been filled in."""
    names = [header[index].replace("|", "/") for index in columns]
    gap_columns = _where_blanks_are_gaps(header, rows, columns)
    with_gaps = {name for name, index in zip(names, columns, strict=True) if index in gap_columns}
    normal = next((name for name in names if is_no_finding(name)), NO_FINDING)
    readings: list[Reading | None] = []
    for row in rows:
        verdicts = {name: mark_of(row[index]) for name, index in zip(names, columns, strict=True)}
        present = tuple(name for name, mark in verdicts.items() if mark is Mark.PRESENT)
        unknown = {name for name, mark in verdicts.items() if mark is Mark.UNCERTAIN}
        if normal not in present:
            unknown |= {name for name in with_gaps if verdicts[name] is Mark.BLANK}
        uncertain = tuple(name for name in names if name in unknown and name != normal)
        if with_gaps and set(verdicts.values()) == {Mark.BLANK}:
            readings.append(None)
        elif present or uncertain or verdicts.get(normal, Mark.BLANK) is not Mark.BLANK:
            readings.append(Reading(present, uncertain))
        else:
            readings.append(Reading((normal,)))
    return readings


def follows_chexpert(header: Sequence[str], rows: list[list[str]], columns: list[int]) -> bool:
    """Whether a blank in these columns is a finding that the report does not mention, rather than a gap."""
    written = [{label_key(row[index]) for index in columns} for row in rows]
    mostly_with_blanks = sum("" in row for row in written) > len(rows) / 2
    has_normal = len(columns) > 1 and any(is_no_finding(header[index]) for index in columns)
    return mostly_with_blanks and (has_normal or {"1", "0", "-1"} <= set[str]().union(*written))


def _where_blanks_are_gaps(header: Sequence[str], rows: list[list[str]], columns: list[int]) -> set[int]:
    """The columns that spell out their zeros, so that a blank in them is a label that nobody gave.

    There are none in a sheet like CheXpert's, which writes a 0 only where the report denies the finding.
    """
    marks = {index: {mark_of(cell) for cell in {row[index] for row in rows}} for index in columns}
    used = [index for index in columns if marks[index] != {Mark.BLANK}]
    begun = [row for row in rows if any(row[index] for index in used)]
    if len(used) == 1:
        relies_on_blanks = follows_chexpert(header, rows, used)
    else:
        rows_with_blanks = sum(not all(row[index] for index in used) for row in begun)
        columns_with_blanks = sum(not all(row[index] for row in begun) for index in used)
        relies_on_blanks = rows_with_blanks > len(begun) / 2 and columns_with_blanks > len(used) / 2
    return set() if relies_on_blanks else {index for index in used if Mark.ABSENT in marks[index]}
