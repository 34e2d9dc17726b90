"""Tables as LaTeX and CSV, and figures as PDF and TIFF."""

import io
import re
from pathlib import Path

from PIL import Image

from hilum.files import csv_text, replacing, write_bytes, write_text
from hilum.report.drawing import PRINT_DPI, Plot
from hilum.report.tables import Cell, PValue, Score, Table, lines_of

LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the end of a row, a bracket or a star would be read as its option
    "]": "{]}",
    "*": "{*}",
    "−": "$-$",
    "–": "--",
    "’": "'",
}
ENDS = {"value": "", "low": ", low", "high": ", high"}


def write_figure(folder: Path, stem: str, plot: Plot) -> bytes:
    """Returns the picture as PNG, for the Word file."""
    pdf, png = plot.for_print()
    write_bytes(folder / f"{stem}.pdf", pdf)
    with replacing(folder / f"{stem}.tiff") as scratch:
        Image.open(io.BytesIO(png)).convert("RGB").save(
            scratch, "TIFF", dpi=(PRINT_DPI, PRINT_DPI), compression="tiff_lzw"
        )
    return png


def write_table(folder: Path, stem: str, caption: str, table: Table) -> None:
    write_text(folder / f"{stem}.tex", _as_latex(stem, caption, table))
    write_text(folder / f"{stem}.csv", _as_csv(table))


def without_controls(text: str) -> str:
    """Control characters, which a class name can hold, are valid in neither XML nor LaTeX."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)


def _as_latex(stem: str, caption: str, table: Table) -> str:
    def text(words: str) -> str:
        return without_controls(words).translate(str.maketrans(LATEX)).replace(r" \%", r"~\%")

    def row(cells: list[Cell]) -> str:
        lines = map(lines_of, cells)
        return (
            " & ".join(
                text(value) + (rf"\newline {{\scriptsize {text(span)}}}" if span else "") for value, span in lines
            )
            + r" \\"
        )

    columns = [
        rf">{{\raggedright\arraybackslash}}p{{\dimexpr {0.99 * share:.3f}\linewidth-2\tabcolsep}}"
        for share in table.widths()
    ]
    lines = [
        r"% Needs \usepackage{array,booktabs,longtable}",
        r"{\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{longtable}}{{{''.join(columns)}}}",
        rf"\caption{{{text(caption)}}}\label{{{stem}}} \\",
        *(
            line
            for end in ("endfirsthead", "endhead")
            for line in (r"\toprule", row(list(table.header)), r"\midrule", f"\\{end}")
        ),
        *(row(list(cells)) for cells in table.rows),
        r"\bottomrule",
        r"\end{longtable}}",
    ]
    return "\n".join(lines) + "\n"


def _as_csv(table: Table) -> str:
    """Scores stay numbers, as in metrics.json, and each end of an interval has a column."""
    has_scores = [any(isinstance(row[column], Score) for row in table.rows) for column in range(len(table.header))]

    def numbers(cell: Cell, with_ends: bool) -> list[object]:
        if isinstance(cell, Score):
            return [cell.score[end] for end in ENDS]
        value = cell.p if isinstance(cell, PValue) else cell
        return [None if value == "–" else value, *([None, None] if with_ends else [])]

    header = []
    for column, title in enumerate(table.header):
        # A table can have several P values, each for the column before it.
        name = f"{table.header[column - 1]}, P" if title == "P" else title
        header += [name + suffix for suffix in ENDS.values()] if has_scores[column] else [name]
    rows = [[number for pair in zip(row, has_scores, strict=True) for number in numbers(*pair)] for row in table.rows]
    return csv_text(header, rows)
