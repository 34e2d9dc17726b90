"""Does `balance=gan` help a scarce class? python benchmarks/scarce.py DATA [--final] [--set KEY=VALUE]...

This calls what `hilum compare` calls, with each draw of a task as one fold.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from scarce_tasks import POSITIVES, scarce_tasks, show_gains
from sklearn.metrics import roc_auc_score

from hilum import recipes
from hilum.data import Fold, SplitPlan
from hilum.pipeline.experiment import run_experiment
from hilum.pipeline.splitting import split
from hilum.planning.budget import Budget
from hilum.planning.plan import preprocessing_of
from hilum.planning.planner import Workload, make_plan
from hilum.training.session import Session
from hilum.training.trainer import trainer_for

parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("--final", action="store_true")
parser.add_argument("--set", action="append", default=[])
parser.add_argument("--arms", nargs="+", default=["weights", "oversample", "classical", "gan"])
parser.add_argument("--positives", nargs="+", type=int, default=POSITIVES)
arguments = parser.parse_args()
settings = dict(item.split("=", 1) for item in arguments.set)


def fold_of(task, positives):
    train, home = task.draw(positives, seed=0)
    dataset = task.cohort.dataset.without(~np.isin(np.arange(len(task.cohort)), train), "")
    parts = split(dataset, recipes.load("auto", {"folds": 2})).final
    test = np.sort(np.concatenate([home, task.elsewhere]))
    return Fold(str(positives), train[parts.train], train[parts.val], train[parts.calibration], test)


def aucs(task):
    cohort, folds = task.cohort, [fold_of(task, positives) for positives in arguments.positives]
    splits, trainer = SplitPlan(cohort.dataset, folds, final=folds[0], description=""), None
    for arm in arguments.arms:
        request = recipes.request("auto", settings | {"balance": arm})
        plan = make_plan(request, Workload(np.inf, len(folds[0].train)), Session())
        trainer = trainer or trainer_for(plan, cohort.examples(preprocessing_of(plan)), Session())
        result = run_experiment(cohort, splits, plan, Session(), Budget(), trainer=trainer, scores_only=True).result
        answers = pd.DataFrame(
            {
                "positives": result.folds.astype(int),
                "test": np.where(np.isin(result.rows, task.home), "home", "elsewhere"),
                "truth": task.truth[result.rows],
                "p": result.probabilities[:, cohort.task.names.index("yes")],
            }
        )
        for (positives, test), own in answers.groupby(["positives", "test"]):
            yield arm, task.name, positives, 0, test, roc_auc_score(own["truth"], own["p"])


logging.getLogger("hilum").disabled = True
found = [row for task in scarce_tasks(arguments.data, arguments.final) for row in aucs(task)]
scores = pd.DataFrame(found, columns=["arm", "task", "positives", "draw", "test", "auc"])
show_gains(scores, reference=scores[scores["arm"] != "gan"].groupby("arm")["auc"].mean().idxmax())
