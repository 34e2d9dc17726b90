"""Text for the terminal."""

import re
from collections import Counter
from collections.abc import Sequence

from hilum.commands.shared.result import Result
from hilum.progress import is_main_process


def plain(text: str) -> str:
    """A file or class name must not steer the terminal. A minus sign becomes the hyphen that any terminal has."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", text).replace("−", "-")


def say(*lines: str) -> None:
    if is_main_process():
        print("\n".join(map(plain, lines)))


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def say_result(result: Result) -> None:
    where = f"Report: {result.report}" if result.report.exists() else f"Saved in {result.folder}"
    say(*result.summary, where)


def tally(statuses: Sequence[str]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in Counter(statuses).most_common())
