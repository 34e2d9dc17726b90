"""`inspect`: what a data set holds, what is wrong with it, and whether it gives its labels away."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hilum.anatomy.lungs import LungFinder
from hilum.anatomy.region import portrait
from hilum.anatomy.view import ViewCheck
from hilum.files import Location, write_json
from hilum.words import count
from hilum.workflows.folder import opened
from hilum.workflows.options import Settings, recipe_for
from hilum.workflows.study import Request, Study, examine

SHEET_FILMS, SHEET_SIDE = 32, 128


def inspect(
    data: Location | pd.DataFrame,
    *,
    out: Location | None = None,
    classes: str | Sequence[str] | None = None,
    settings: Settings | None = None,
    images: Location | None = None,
    columns: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """The content of `inspect --json`. With `out`, also a report there, with a contact sheet for each class."""
    recipe, request = recipe_for("auto", settings), Request(data, classes, images, columns)

    def look() -> tuple[Study, dict[str, Any]]:
        view = ViewCheck(recipe.view_model) if recipe.view_check else None
        study = examine(request.load(min_classes=1), LungFinder(recipe.lung_model), view)
        return study, _summary(study, recipe.seed)

    if out is None:
        return look()[1]
    from hilum.report.inspection import write_inspection

    with opened(Path(out)) as folder:
        folder.claim("inspect")  # it holds nothing that took work, so a later inspection may replace it
        study, summary = look()
        for old in folder.path.glob("contact-sheets/*.png"):
            old.unlink()
        write_inspection(folder.path, summary, {name: _sheet(study, i) for i, name in enumerate(study.dataset.classes)})
        write_json(folder.path / "inspect.json", summary)
        folder.finish()
    return summary


def _summary(study: Study, seed: int) -> dict[str, Any]:
    dataset, table = study.dataset, study.dataset.table
    counts, notes = Counter(table["label"]), list(dataset.notes)
    if study.synthetic.any():
        notes.append(f"{study.synthetic.sum():,} images are marked as synthetic: they can train, but are never scored.")
    if not study.outlined.all():
        notes.append(f"The lungs could not be outlined in {count(int((~study.outlined).sum()), 'image')}.")
    sizes = Counter(f"{width} × {height}" for width, height in zip(table["width"], table["height"], strict=True))
    common = dict(sizes.most_common(5))
    if rest := len(table) - sum(common.values()):
        common[f"others, {table['width'].min()} to {table['width'].max()} wide"] = rest
    return {
        "classes": {name: counts[name] for name in dataset.classes},
        "patients": int(table["patient"].nunique()),
        "patients_known": dataset.patients_known,
        "splits": dict(Counter(table["split"][table["split"] != ""])),
        "views": dict(Counter(table["view"].replace("", "not stated")).most_common()),
        "sizes": common,
        "duplicates": dataset.duplicates,
        "conflicts": dataset.conflicts,
        "leaks": dataset.leaks,
        "skipped": [asdict(item) for item in dataset.skipped],
        "notes": notes,
        "audit": study.audit(seed),
    }


def _sheet(study: Study, label: int) -> list[np.ndarray]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(study.labels == label))[:SHEET_FILMS]
    pairs = zip(study.dataset.pixels.take(rows), study.masks.take(rows), strict=True)
    return [portrait(film, mask, SHEET_SIDE) for film, mask in pairs]
