"""The tasks of hospitals.py with a scarce class: a few positives to learn from, and tests at home and elsewhere."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import sources

from hilum import recipes
from hilum.options import DataOptions
from hilum.pipeline.cohort import Cohort, examine_for_training, read, task_of

POSITIVES = (10, 20, 40)
MOST_NEGATIVES = 160
FEWEST_TESTED = 8  # positives that a draw leaves for the test at home
MOST_OF_A_CLASS = {"yes": 150, "no": 400}  # at each hospital
FINDINGS = ("Effusion", "Cardiomegaly", "Atelectasis")


@dataclass(frozen=True, eq=False)
class ScarceTask:
    name: str
    cohort: Cohort
    home: np.ndarray  # rows
    elsewhere: np.ndarray

    @property
    def truth(self):
        return self.cohort.targets[:, 0] == self.cohort.task.names.index("yes")

    def draw(self, positives, seed):
        """Rows to learn from, and the other patients' rows at home."""
        random = np.random.default_rng([seed, positives])
        having, lacking = (random.permutation(self.home[self.truth[self.home] == has]) for has in (True, False))
        having = having[: min(positives, len(having) - FEWEST_TESTED)]
        train = np.sort(np.concatenate([having, lacking[: min(MOST_NEGATIVES, len(lacking) // 2)]]))
        return train, self.home[~np.isin(self.cohort.groups[self.home], self.cohort.groups[train])]


def scarce_tasks(data, final):
    """Each source gives the half of its patients that `final` names."""
    database = [sources.half(sources.radiography(data, label), final)[:1000] for label in ("COVID", "Normal")]
    outside = [sources.cohen_covid(data), *(own[:120] for own in sources.healthy(data).values())]
    yield _task("COVID", "COVID", sources.unseen(pd.concat(database)), pd.concat(outside), final)
    yield _task("Tuberculosis", "TB", *(sources.tuberculosis(data, prefix) for prefix in ("CHN", "MCU")), final)
    hospitals = {"NIH": sources.nih(data), "Indiana": sources.indiana(data)}
    for home, away in (("NIH", "Indiana"), ("Indiana", "NIH")):
        for finding in FINDINGS:
            yield _task(f"{finding}, {home}", finding, hospitals[home], hospitals[away], final)


def _task(name, positive, home, elsewhere, final):
    tables = []
    for films in (home, elsewhere):
        films = sources.with_or_without(sources.half(films, final), positive)
        tables.append(
            sources.drawn(films.replace({"label": {positive: "yes", "other": "no"}}), MOST_OF_A_CLASS, seed=0)
        )
    dataset = read(DataOptions(pd.concat(tables, ignore_index=True)))
    cohort = examine_for_training(dataset, task_of(dataset, "yes"), recipes.load())
    at_home = cohort.dataset.table["file"].isin(tables[0]["file"]).to_numpy()
    return ScarceTask(name, cohort, np.flatnonzero(at_home), np.flatnonzero(~at_home))


def show_gains(scores, reference):
    """`scores` has a row for each `arm`, `task`, `positives`, `draw` and `test`, with its `auc`."""
    aucs = scores.pivot(index=["task", "positives", "draw", "test"], columns="arm", values="auc")
    gains = aucs.sub(aucs[reference], axis=0)
    by_task = gains.groupby("task").mean()
    table = {"AUC": aucs.mean(), "gain": gains.mean(), "s.e.": by_task.sem(), "worst task": by_task.min()}
    for level in ("positives", "test"):
        table |= dict(gains.groupby(level).mean().iterrows())
    print(pd.DataFrame(table).round(3).to_string())
    print(by_task.round(3).to_string())
