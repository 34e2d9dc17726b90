"""Does a GAN help? 40 COVID and 360 normal films, five draws, scored on the rest: python benchmarks/scarce.py DATA

It calls what `hilum compare` calls for one fold, so that all draws share the features of the scored films.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from hilum import recipes
from hilum.clock import Deadline
from hilum.data import Fold
from hilum.training.loop import Session
from hilum.workflows.auto import GAN_STEPS
from hilum.workflows.compare import BALANCES
from hilum.workflows.plan import split
from hilum.workflows.procedure import Procedure, learner_for
from hilum.workflows.study import Request, study_for

network = {"backbone": "resnet18", "head": "kernel", "mode": "frozen", "depth": 4, "stages": 3, "bands": 2}
recipe = recipes.load("auto", network | {"gan.max_steps": GAN_STEPS})
study = study_for(Request(Path(sys.argv[1]) / "radiography", "COVID,Normal").load(), recipe)
labels, groups, folds = study.labels, study.groups, []
for draw in range(5):
    random = np.random.default_rng(draw)
    rows = np.sort(
        np.concatenate([random.permutation(np.flatnonzero(labels == c))[:n] for c, n in enumerate((40, 360))])
    )
    parts = split(study.dataset.without(~np.isin(np.arange(len(labels)), rows), ""), recipe).final
    # The films whose group is a multiple of seven chose the method, and are not scored.
    rest = np.flatnonzero(~np.isin(groups, groups[rows]) & (groups % 7 > 0))
    folds.append(Fold(f"draw{draw}", rows[parts.train], rows[parts.val], rows[parts.calibration], rest))

learner, scores = learner_for(study, recipe, Session()), {}
for arm in BALANCES["balance"]:
    procedure = Procedure(recipe.changed({"balance": arm}), study, learner, 0, arm=True)
    answers = [procedure.held_out(fold, Deadline()) for fold in folds]
    scores[arm] = np.array([100 * balanced_accuracy_score(labels[a.rows], a.predicted) for a in answers])
    auc = np.mean([roc_auc_score(labels[a.rows], a.probabilities[:, 1]) for a in answers])
    print(f"{arm}: balanced accuracy {scores[arm].mean():.1f} % {scores[arm].round(1)}, AUC {auc:.3f}", flush=True)
gain = scores["gan"] - scores["weights"]
print(f"gan against weights: {gain.mean():+.1f} points, standard error {gain.std(ddof=1) / 5**0.5:.1f}")
