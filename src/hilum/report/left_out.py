"""The files that were left out: grouped for a page, and all of them in left-out.csv."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hilum.files import csv_text, write_text

LeftOutFile = tuple[str, str, str]  # the file, the reason and its label


def write_left_out(folder: Path, skipped: Iterable[LeftOutFile]) -> list[dict[str, Any]]:
    """Write the table, if there is any row for it. Returns the files by reason, commonest first."""
    rows = list(skipped)
    if rows:
        write_text(folder / "left-out.csv", csv_text(["file", "reason", "label"], rows))
    files, labels = defaultdict(list), defaultdict[str, Counter[str]](Counter)
    for file, reason, label in rows:
        files[reason].append(file)
        labels[reason].update([label] if label else [])
    reasons = sorted(files, key=lambda reason: -len(files[reason]))
    return [{"reason": reason, "files": files[reason], "labels": labels[reason]} for reason in reasons]
