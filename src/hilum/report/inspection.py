"""The report of `inspect`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hilum.files import replacing
from hilum.report.audit import audit_figures
from hilum.report.left_out import write_left_out
from hilum.report.page import write_page
from hilum.report.pictures import sheet

COLUMNS = 8


def write_inspection(
    folder: Path,
    summary: Mapping[str, Any],
    sheets: Mapping[str, Sequence[np.ndarray] | np.ndarray],
    about: Mapping[str, str],
) -> Path:
    """Write report.html and contact-sheets/*.png from class → uint8 crops, and return the report's path.

    `summary` has `classes` (name → images), `images`, `patients`, `skipped` (`file`, `reason`, perhaps `label`) and
    `audit` (or None). It may have `views` and `sizes` (any name → a count or text), `notes` (sentences),
    and `duplicates`, `conflicts` and `leaks` (a count, or a list of files or of lists of files).
    """
    pictures = {name: sheet(crops, COLUMNS) for name, crops in sheets.items() if len(crops)}
    for place, (name, picture) in enumerate(pictures.items(), 1):
        # Numbered, since two classes can differ only in case or in letters that a file name cannot hold.
        stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:40]
        with replacing(folder / "contact-sheets" / f"{place}-{stem}.png") as scratch:
            Image.fromarray(picture).save(scratch, compress_level=1)
    return write_page(
        folder,
        "inspection.html",
        audit_figures(summary.get("audit")),
        about,
        summary=summary,
        skipped=write_left_out(
            folder, ((item["file"], item["reason"], item.get("label", "")) for item in summary["skipped"])
        ),
        sheets=pictures,
    )
