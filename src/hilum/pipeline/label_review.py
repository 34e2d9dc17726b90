"""label-review.csv: a run's own films, with those whose label is most likely wrong first."""

from pathlib import Path

import numpy as np

from hilum.evaluation.review_order import SUSPECTS_FILE, most_suspect_first
from hilum.files import csv_text, write_text
from hilum.pipeline.cohort import Cohort
from hilum.pipeline.fold import FoldModel
from hilum.pipeline.fold_result import FoldResult


def write(folder: Path, cohort: Cohort, result: FoldResult, model: FoldModel | None = None) -> None:
    """The films that `result` scored, and any others that `model` has an out-of-fold prediction for."""
    probabilities = np.full((len(cohort), len(cohort.task.names)), np.nan)
    if model:
        rows, logits = model.out_of_fold
        probabilities[rows] = model.calibration.probabilities(logits)
    probabilities[result.rows] = result.probabilities

    suspects = most_suspect_first(cohort.task, probabilities, cohort.targets)
    films = cohort.dataset.table.iloc[suspects.rows][["file", "label"]]
    table = films.assign(label_probability=suspects.probabilities, alternative=suspects.alternatives)
    write_text(folder / SUSPECTS_FILE, csv_text(list(table.columns), table.itertuples(index=False)))
