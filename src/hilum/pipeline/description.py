"""Who was scored and how, in totals and fixed words: the content of description.json, which `manuscript` reads."""

from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from platform import python_version
from typing import Any

import numpy as np

from hilum.anatomy.view import REFUSALS
from hilum.data import Skipped
from hilum.data.choosing import SEVERAL_FINDINGS, UNCERTAIN
from hilum.data.classes import NOT_CHOSEN, SEVERAL_CLASSES
from hilum.data.merging import DIFFERENT_LABELS, NO_FILE, NO_LABEL, NO_MAJORITY
from hilum.data.reading import CONFLICT
from hilum.data.splits import LEAKS
from hilum.evaluation.groups import FEWEST_PATIENTS, QUARTILES
from hilum.evaluation.task import UNKNOWN
from hilum.pipeline.cohort import LATERAL_OF_PATIENT, Cohort
from hilum.pipeline.local_films import SAME_IMAGE, SAME_PATIENT, SYNTHETIC, UNKNOWN_CLASS

LIBRARIES = ("hilum", "numpy", "scipy", "scikit-learn", "onnxruntime")
# A reason for leaving a film out can quote its name or its header, so only these words are passed on.
CAUSES = {
    "No image file": [NO_FILE],
    "Not an upright frontal chest radiograph": [*REFUSALS.values(), LATERAL_OF_PATIENT],
    "No label, or an uncertain one": [NO_LABEL, UNCERTAIN],
    "Conflicting labels": [DIFFERENT_LABELS, NO_MAJORITY, CONFLICT],
    "Not of exactly one class under study": [NOT_CHOSEN, UNKNOWN_CLASS, SEVERAL_CLASSES, SEVERAL_FINDINGS],
    "Image or patient seen in development": [SAME_IMAGE, SAME_PATIENT],
    "Patient or near-copy also in the test set": [LEAKS],
    "Synthetic image": [SYNTHETIC],
}
CAUSE_OF = {reason: cause for cause, reasons in CAUSES.items() for reason in reasons}
USUAL_VALUES = {"sex": ("F", "M"), "view": ("PA", "AP")}


def describe(
    cohort: Cohort, uses: Sequence[tuple[str, int]], parts: Mapping[str, np.ndarray], uses_torch: bool
) -> dict[str, Any]:
    """`parts` has the rows of each part of the cohort, such as those that trained and those that were scored."""
    lost = Counter(_cause(item) for item in cohort.dataset.skipped if item.kind != "ignored")
    libraries = (*LIBRARIES, "torch") if uses_torch else LIBRARIES
    return {
        "software": {"Python": python_version(), **{name: version(name) for name in libraries}},
        "left_out": dict(lost.most_common()),
        "usable": len(cohort),
        "uses": {use: abs(number) for use, number in uses},
        "parts": {name: _characteristics(cohort, rows) for name, rows in parts.items() if len(rows)},
    }


def _cause(item: Skipped) -> str:
    if "not a radiograph" in item.reason:
        return "Another modality"
    return CAUSE_OF.get(item.reason, "Unreadable file" if item.kind == "unusable" else "Other reasons")


def _characteristics(cohort: Cohort, rows: np.ndarray) -> dict[str, Any]:
    """A column of Table 1. All but `patients` and `sites` counts images, since a patient's age and label can change."""
    table, has = cohort.dataset.table.iloc[rows], cohort.task.indicators(cohort.targets[rows])
    ages = table["age"].dropna()
    enough_ages = table["group"][ages.index].nunique() >= FEWEST_PATIENTS  # or the quartiles would be someone's age
    facts: dict[str, Any] = {
        "images": len(rows),
        "patients": int(table["group"].nunique()),
        "sites": len(set(table["site"]) - {""}),
        "labels": dict(zip(cohort.task.names, (has == 1).sum(0).tolist(), strict=True)),
        "unknown_labels": dict(zip(cohort.task.names, (has == UNKNOWN).sum(0).tolist(), strict=True)),
        "age": {"images": len(ages), "quartiles": np.quantile(ages, QUARTILES).tolist() if enough_ages else []},
    }
    for column, usual in USUAL_VALUES.items():
        first_words = table[column].str.partition(" ")[0]  # AP SUPINE is AP
        values = first_words.where(first_words.isin([*usual, ""]), "other").replace("", "unknown")
        facts[column] = {value: int((values == value).sum()) for value in (*usual, "other", "unknown")}
    return facts
