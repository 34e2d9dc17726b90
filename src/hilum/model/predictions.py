"""One film's prediction, and a table of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hilum.files import csv_text


@dataclass(frozen=True)
class Prediction:
    """`ok` and `uncertain` come with a label and probabilities; all but `ok` come with a reason."""

    file: str
    status: Literal["ok", "uncertain", "rejected", "unreadable"]
    label: str = ""  # the class; or the findings that are present, joined by `|`
    reason: str = ""
    probabilities: dict[str, float] = field(default_factory=dict)
    # With `heatmaps=True`. The maps are squares that stretch over the whole film.
    heat: np.ndarray | None = field(default=None, repr=False, compare=False)  # 0 to 1, for the label
    lungs: np.ndarray | None = field(default=None, repr=False, compare=False)  # uint8, lung above 127
    heat_in_lungs: float | None = None
    # With findings: those that are uncertain; and with `heatmaps=True`, a map for every finding.
    uncertain: list[str] = field(default_factory=list)
    heats: dict[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)


def predictions_csv(predictions: Iterable[Prediction], classes: Sequence[str], findings: bool = False) -> str:
    header = ["file", "status", "label", "reason", *(f"p_{name}" for name in classes)]
    if findings:
        header.append("uncertain")
    rows = []
    for one in predictions:
        row: list[object] = [one.file, one.status, one.label, one.reason]
        row += [one.probabilities.get(name, "") for name in classes]
        if findings:
            row.append("|".join(one.uncertain))
        rows.append(row)
    return csv_text(header, rows)
