"""What to look at first: python benchmarks/review_order.py DATA [--final]

The orderings were chosen on the sets that run without --final. With it, other hospitals' films are measured.
Each model is fitted and calibrated as in `train`, but without the audit. The films go through the encoder once.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import sources
from sklearn.metrics import roc_auc_score

from hilum import recipes
from hilum.anatomy.encoder import SHIPPED
from hilum.balancing import TrainingPart
from hilum.data import Fold
from hilum.data.pretraining import seen_in_pretraining
from hilum.evaluation.review_order import most_informative_first, most_suspect_first
from hilum.model.manifest import checksum
from hilum.options import DataOptions
from hilum.pipeline.cohort import examine_for_training, read, task_of
from hilum.pipeline.fold import train_fold
from hilum.pipeline.splitting import split
from hilum.planning.budget import Budget
from hilum.planning.plan import preprocessing_of
from hilum.planning.planner import Workload, make_plan
from hilum.training.session import Session
from hilum.training.trainer import trainer_for

DRAWS = 20
PLANTED, REVIEWED = 0.05, 0.15  # shares of the films
LABELS = np.arange(40, 201, 20)  # the sizes at which the model is trained again
FIRST_OF_EACH = 5  # of each class or finding among the first labels, without which no model can be trained
TESTED = 1 / 3  # of the patients
CALIBRATING = 1 / 5  # of the labelled patients. In a small set they train the head too.


class Trials:
    """One set of films, on which models are trained with any labels and any folds."""

    def __init__(self, films, findings=None):
        request = recipes.request("auto", {})
        dataset = read(DataOptions(films, findings=findings))
        self.cohort = examine_for_training(dataset, task_of(dataset), request.recipe)
        self.task, self.targets = self.cohort.task, self.cohort.targets
        self.plan = make_plan(request, Workload(np.inf, len(self.cohort)), Session())
        self.trainer = trainer_for(self.plan, self.cohort.examples(preprocessing_of(self.plan)), Session())

    def with_targets(self, targets):
        dataset = self.cohort.dataset
        table = dataset.table.assign(label=[self.task.label(row) for row in targets])
        by_finding = targets.astype(np.float32) if self.task.findings else None
        return replace(self.cohort, dataset=replace(dataset, table=table, targets=by_finding))

    def probabilities(self, cohort, folds):
        """For each film that a fold tests, and NaN for the others."""
        self.trainer.examples = cohort.examples(preprocessing_of(self.plan))
        probabilities = np.full((len(cohort), len(self.task.names)), np.nan)
        for fold in folds:
            pixels, every_film = cohort.dataset.pixels, np.r_[fold.train, fold.val, fold.calibration]
            part = TrainingPart(fold.name, fold.train, fold.val, False, pixels, self.plan, self.trainer, Session())
            model = train_fold(
                part, fold.calibration, every_film, Budget(), export=False, allow_int8=False, curve=False
            )
            probabilities[fold.test] = model.calibration.probabilities(model.scorer.outputs(fold.test).logits)
        return probabilities


def planted_errors_found(trials, draw):
    """Random films get another class, or one finding switched.

    Returns their share at the top of the list, and the AUC against the true labels, which limits that share.
    """
    random, targets = np.random.default_rng(draw), trials.targets.copy()
    planted = random.choice(len(targets), round(PLANTED * len(targets)), replace=False)
    questions = random.integers(targets.shape[1], size=len(planted))
    options = len(trials.task.questions[0].options)
    targets[planted, questions] = (targets[planted, questions] + random.integers(1, options, len(planted))) % options

    cohort = trials.with_targets(targets)
    folds = split(cohort.dataset, trials.plan.changed({"seed": draw, "folds": 5})).folds
    probabilities = trials.probabilities(cohort, folds)
    top = most_suspect_first(trials.task, probabilities, targets).rows[: round(REVIEWED * len(targets))]
    return np.isin(planted, top).mean(), roc_auc_score(trials.task.indicators(trials.targets), probabilities)


def aucs_as_labels_grow(trials, draw, in_review_order):
    """For each of LABELS. A draw's test patients and first labels are the same in either order."""
    random, groups = np.random.default_rng(draw), trials.cohort.groups
    is_tested = (random.random(groups.max() + 1) < TESTED)[groups]
    calibrates = (random.random(groups.max() + 1) < CALIBRATING)[groups]
    has = trials.task.indicators(trials.targets) == 1
    pool = random.permutation(np.flatnonzero(~is_tested))
    first = np.concatenate([pool[column[pool]][:FIRST_OF_EACH] for column in has.T])
    queue, labelled, aucs = pd.unique(np.r_[first, pool]), pool[:0], []

    for size in LABELS:
        chosen, queue = np.split(queue, [size - len(labelled)])
        labelled = np.r_[labelled, chosen]
        train, calibration = labelled[~calibrates[labelled]], labelled[calibrates[labelled]]
        fold = Fold("draw", train, labelled[:0], calibration, np.r_[np.flatnonzero(is_tested), queue])
        probabilities = trials.probabilities(trials.cohort, [fold])
        aucs.append(roc_auc_score(has[is_tested], probabilities[is_tested]))
        if in_review_order:
            queue = queue[most_informative_first(trials.task, probabilities[queue])]
    return aucs


def labels_to_reach(auc, curve):
    """Where the curve first gets there, by linear interpolation."""
    if curve.max() < auc:
        return f"over {LABELS[-1]}"
    after = int(np.argmax(curve >= auc))
    around = slice(max(after - 1, 0), after + 1)
    return f"{np.interp(auc, curve[around], LABELS[around]):.0f}"


def standard_error(values):
    return np.std(values, ddof=1) / len(values) ** 0.5


def measure(name, films, findings=None):
    trials = Trials(films, findings)
    pretrained = seen_in_pretraining(checksum(SHIPPED), trials.cohort.dataset.signatures).sum()
    print(f"{name}: {len(trials.cohort)} films; the encoder was pretrained on {pretrained}")
    found, aucs = np.transpose([planted_errors_found(trials, draw) for draw in range(DRAWS)])
    print(f"  Cross-validated AUC, trained with the planted errors: {aucs.mean():.3f}")
    print(f"  Planted errors in the first {REVIEWED:.0%}: {np.mean(found):.1%} ± {standard_error(found):.1%}")

    at_random, in_order = (
        np.array([aucs_as_labels_grow(trials, draw, ordered) for draw in range(DRAWS)]) for ordered in (False, True)
    )
    goal, gains = at_random[:, -1].mean(), (in_order - at_random)[:, 1:].mean(1)
    needed, needed_at_random = labels_to_reach(goal, in_order.mean(0)), labels_to_reach(goal, at_random.mean(0))
    print(f"  Labels to reach AUC {goal:.3f}: {needed} in review order, {needed_at_random} at random")
    print(f"  AUC gained, over all sizes: {gains.mean():+.4f} ± {standard_error(gains):.4f}", flush=True)


parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("--final", action="store_true")
arguments = parser.parse_args()
data, findings = arguments.data, "Effusion,Cardiomegaly,Atelectasis"
logging.getLogger("hilum").disabled = True
print(f"Means of {DRAWS} draws, ± their standard errors.")
if arguments.final:
    measure("Shenzhen, tuberculosis", sources.tuberculosis(data, "CHN"))
    measure("Indiana, three findings", sources.indiana(data), findings)
else:
    sizes = {"COVID": 200, "Lung_Opacity": 200, "Normal": 700}
    radiography = pd.concat([sources.radiography(data, label) for label in sizes])
    measure("Radiography Database, three classes", sources.drawn(radiography, sizes, seed=0))
    measure("NIH, three findings", sources.nih(data), findings)
