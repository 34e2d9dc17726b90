"""Moving a saved model's head towards a few local films, but only as far as held-out films support."""

import numpy as np

from hilum.data.stratified import stratified_group_split
from hilum.evaluation.decision import log_softmax
from hilum.evaluation.task import UNKNOWN, Task
from hilum.model.linear import LinearHead
from hilum.training.linear_head import fit_linear_head

FOLDS = 4
REACH = 1.5  # the prior's deviation for the correction to a film's logit
USUAL_SPREAD = 2.0  # about that of calibrated logits, which the model's own are scaled to
MOST_FEATURES = 256  # more are first reduced to this many principal components
STANDARD_ERRORS = 1.5  # by which the held-out loss must fall


def supported_correction(
    task: Task, logits: np.ndarray, features: np.ndarray, targets: np.ndarray, groups: np.ndarray
) -> tuple[LinearHead | None, np.ndarray]:
    """A head to add to the model's, or None; and each film's logits as they would be for a new patient.

    The correction is set against a shift of the logits alone, which calibration would give anyway.
    """
    scale = USUAL_SPREAD / (logits.std(0) if task.findings else logits.std(0).mean()).clip(1e-6)
    offsets, weights = (logits - logits.mean(0)) * scale, _balanced_weights(targets)
    axes = _principal_axes(features)
    reduced = features @ axes
    with_features, bias_only = np.full(axes.shape[1], REACH), np.zeros(axes.shape[1])

    def fit(rows: np.ndarray, spreads: np.ndarray) -> LinearHead:
        return fit_linear_head(task, reduced[rows], targets[rows], weights[rows], spreads, offsets[rows])

    strata, one_site = task.strata(targets), np.zeros(len(targets), int)
    folds = stratified_group_split(groups, strata, one_site, [1 / FOLDS] * FOLDS, np.random.default_rng(0))
    corrected, shifted = np.zeros(logits.shape), np.zeros(logits.shape)
    for held_out in (folds == fold for fold in np.unique(folds)):
        corrected[held_out] = fit(~held_out, with_features).logits(reduced[held_out])
        shifted[held_out] = fit(~held_out, bias_only).logits(reduced[held_out])

    gains = weights * (
        _log_likelihoods(task, offsets + corrected, targets) - _log_likelihoods(task, offsets + shifted, targets)
    )
    by_patient = np.stack([np.bincount(np.unique(groups, return_inverse=True)[1], gain) for gain in gains.T], 1)
    standard_error = by_patient.std(0, ddof=1) * np.sqrt(len(by_patient))
    supported = by_patient.sum(0) > STANDARD_ERRORS * standard_error  # for each question
    if not supported.any():
        return None, logits
    head = fit(np.ones(len(targets), bool), with_features)
    # Back to the model's own scale, and to nothing for a question whose correction is not supported.
    to_model = np.where(supported, 1 / scale, 0)
    return LinearHead(axes @ head.weights * to_model, head.bias * to_model), logits + corrected * to_model


def _principal_axes(features: np.ndarray) -> np.ndarray:
    """(features, axes), along which the films together have a spread of 1. No label is looked at."""
    spread = features.std(0)
    spread = spread + spread.mean() + 1e-9  # halfway to standardised, which keeps a nearly silent feature quiet
    standard = (features - features.mean(0)) / spread
    axes = np.eye(len(spread))
    if len(spread) > MOST_FEATURES:
        axes = np.linalg.eigh(standard.T @ standard)[1][:, -MOST_FEATURES:]
    return axes / spread[:, None] / np.sqrt((standard @ axes).var(0).sum() + 1e-12)


def _balanced_weights(targets: np.ndarray) -> np.ndarray:
    weights = np.zeros(targets.shape)
    for weight, truth in zip(weights.T, targets.T, strict=True):
        known = truth != UNKNOWN
        counts = np.bincount(truth[known])
        weight[known] = known.sum() / (np.count_nonzero(counts) * counts[truth[known]])
    return weights


def _log_likelihoods(task: Task, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(n, questions)"""
    by_question = zip(task.logits_by_question(logits), targets.T, strict=True)
    return np.stack([log_softmax(own)[np.arange(len(truth)), truth] for own, truth in by_question], 1)
