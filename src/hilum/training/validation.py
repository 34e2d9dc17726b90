"""The two scores that learning curves and early stopping go by."""

import numpy as np
from scipy.stats import rankdata

from hilum.evaluation.decision import log_softmax
from hilum.evaluation.task import UNKNOWN, Task


def balanced_loss(task: Task, logits: np.ndarray, targets: np.ndarray) -> float:
    """Cross-entropy with every option counting the same."""
    losses = []
    for own, truth in zip(task.logits_by_question(logits), targets.T, strict=True):
        logs = log_softmax(own)
        losses += [-logs[truth == option, option].mean() for option in _present(truth)]
    return float(np.mean(losses))


def validation_scores(task: Task, logits: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """`val_loss` and `val_auc`; nothing when the films are all of one class."""
    aucs = []
    for own, truth in zip(task.logits_by_question(logits), targets.T, strict=True):
        known, present = truth != UNKNOWN, _present(truth)
        if len(present) > 1:
            logs = np.nan_to_num(log_softmax(own))
            aucs += [_auc(truth[known] == option, logs[known, option]) for option in present]
    if not aucs:
        return {}
    return {"val_loss": balanced_loss(task, logits, targets), "val_auc": float(np.mean(aucs))}


def _present(truth: np.ndarray) -> np.ndarray:
    return np.unique(truth[truth != UNKNOWN])


def _auc(wanted: np.ndarray, scores: np.ndarray) -> float:
    """From the mean rank, which is many times quicker than building the curve."""
    positives = wanted.sum()
    return float((rankdata(scores)[wanted].mean() - (positives + 1) / 2) / (len(wanted) - positives))
