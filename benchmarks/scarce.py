"""Does a GAN help? python benchmarks/scarce.py DATA [KEY=VALUE]...

Each of five draws has 40 COVID and 360 normal films, and is scored on the rest. This calls what `hilum compare`
calls, with the draws as its folds, so that they all share the features of the scored films.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from hilum import recipes
from hilum.data import Fold, SplitPlan
from hilum.options import DataOptions
from hilum.pipeline.cohort import examine_for_training, read, task_of
from hilum.pipeline.comparison import USUAL_BALANCERS
from hilum.pipeline.experiment import run_experiment
from hilum.pipeline.splitting import split
from hilum.planning.budget import Budget
from hilum.planning.plan import preprocessing_of
from hilum.planning.planner import Workload, make_plan
from hilum.training.session import Session
from hilum.training.trainer import trainer_for

DRAWS, SIZES = 5, (40, 360)
NETWORK = {"backbone": "resnet18", "head": "kernel", "net.depth": 4, "net.stages": 3, "net.bands": 2, "fit.views": 1}
settings = NETWORK | {"gan.max_steps": 250} | dict(item.split("=", 1) for item in sys.argv[2:])

request = recipes.request("auto", settings)
dataset = read(DataOptions(Path(sys.argv[1]) / "radiography", "COVID,Normal"))
cohort = examine_for_training(dataset, task_of(dataset), request.recipe)
labels, groups = cohort.targets[:, 0], cohort.groups


def fold_of(draw):
    random = np.random.default_rng(draw)
    drawn = [random.permutation(np.flatnonzero(labels == label))[:size] for label, size in enumerate(SIZES)]
    rows = np.sort(np.concatenate(drawn))
    parts = split(cohort.dataset.without(~np.isin(np.arange(len(labels)), rows), ""), request.recipe).final
    # The films whose group is a multiple of seven chose the method, and are not scored.
    rest = np.flatnonzero(~np.isin(groups, groups[rows]) & (groups % 7 > 0))
    return Fold(f"draw{draw}", rows[parts.train], rows[parts.val], rows[parts.calibration], rest)


folds = [fold_of(draw) for draw in range(DRAWS)]
splits = SplitPlan(cohort.dataset, folds, final=folds[0], description="")
plan = make_plan(request, Workload(np.inf, sum(SIZES)), Session())
trainer, scores = trainer_for(plan, cohort.examples(preprocessing_of(plan)), Session()), {}
for arm in USUAL_BALANCERS:
    own_plan = plan.changed({"balance": arm})
    result = run_experiment(cohort, splits, own_plan, Session(), Budget(), trainer=trainer, scores_only=True).result
    draws = [result.held_out(cohort).select(np.flatnonzero(result.folds == fold.name)) for fold in folds]
    scores[arm] = np.array([100 * balanced_accuracy_score(held.targets[:, 0], held.labels[:, 0]) for held in draws])
    auc = np.mean([roc_auc_score(held.targets[:, 0], held.probabilities[:, 1]) for held in draws])
    print(f"{arm}: balanced accuracy {scores[arm].mean():.1f} % {scores[arm].round(1)}, AUC {auc:.3f}", flush=True)
gain = scores["gan"] - scores["weights"]
print(f"gan against weights: {gain.mean():+.1f} points, standard error {gain.std(ddof=1) / DRAWS**0.5:.1f}")
