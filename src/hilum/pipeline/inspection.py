"""What `inspect` does: the pipeline's first stages and the audit, with no training."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hilum.anatomy.lungs import LungFinder
from hilum.anatomy.region import portrait
from hilum.anatomy.view import ViewCheck
from hilum.evaluation.audit import audit
from hilum.files import write_json
from hilum.options import DataOptions
from hilum.pipeline.cohort import Cohort, examine, read, task_of
from hilum.recipes.schema import Recipe
from hilum.words import count

SHEET_FILMS, SHEET_SIDE = 32, 128  # of a contact sheet
SIZES_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Inspection:
    cohort: Cohort
    summary: dict[str, Any]


def inspect(options: DataOptions, recipe: Recipe) -> Inspection:
    dataset = read(options, min_classes=1)
    view = ViewCheck(recipe.view_model) if recipe.view_check else None
    cohort = examine(dataset, task_of(dataset), LungFinder(recipe.lung_model), view)
    return Inspection(cohort, _summary(cohort, recipe.seed))


def write(inspection: Inspection, folder: Path, data_name: str) -> list[str]:
    from hilum.report.inspection import write_inspection  # `inspect --json` need not wait for matplotlib

    cohort = inspection.cohort
    having = cohort.task.indicators(cohort.targets).T == 1
    sheets = {
        name: _contact_sheet(cohort, np.flatnonzero(rows)) for name, rows in zip(cohort.task.names, having, strict=True)
    }
    write_inspection(folder, inspection.summary, sheets, about={"Data": data_name})
    write_json(folder / "inspect.json", inspection.summary)
    return []


def _summary(cohort: Cohort, seed: int) -> dict[str, Any]:
    dataset, table = cohort.dataset, cohort.dataset.table
    notes = [*dataset.notes, dataset.grouping] if dataset.grouping else list(dataset.notes)
    if cohort.synthetic.any():
        notes.append(
            f"{cohort.synthetic.sum():,} images are marked as synthetic: they can train, but are never scored."
        )
    if not cohort.outlined.all():
        notes.append(f"The lungs could not be outlined in {count(int((~cohort.outlined).sum()), 'image')}.")
    return {
        "classes": cohort.counts(),
        "findings": cohort.task.findings,
        "images": len(cohort),
        "patients": int(table["patient"].nunique()),
        "patients_known": dataset.patients_known,
        "sites": dict(Counter(table["site"][table["site"] != ""]).most_common()),
        "splits": dict(Counter(table["split"][table["split"] != ""])),
        "views": dict(Counter(table["view"].replace("", "not stated")).most_common()),
        "sizes": _sizes(table),
        "duplicates": dataset.duplicates,
        "conflicts": dataset.conflicts,
        "leaks": dataset.leaks,
        "skipped": [{"file": item.file, "reason": item.reason, "label": item.label} for item in dataset.skipped],
        "notes": notes,
        "audit": audit(cohort.for_audit(), seed=seed),
    }


def _sizes(table: pd.DataFrame) -> dict[str, int]:
    sizes = Counter(f"{width} × {height}" for width, height in zip(table["width"], table["height"], strict=True))
    commonest = dict(sizes.most_common(SIZES_SHOWN))
    if rest := len(table) - sum(commonest.values()):
        commonest[f"others, {table['width'].min()} to {table['width'].max()} wide"] = rest
    return commonest


def _contact_sheet(cohort: Cohort, rows: np.ndarray) -> list[np.ndarray]:
    shown = np.random.default_rng(0).permutation(rows)[:SHEET_FILMS]
    pairs = zip(cohort.dataset.pixels.take(shown), cohort.masks.take(shown), strict=True)
    return [portrait(film, mask, SHEET_SIDE) for film, mask in pairs]
