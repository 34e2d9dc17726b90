"""Fitting a linear head on fixed features: weighted logistic regression, for classes or for findings."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from threadpoolctl import ThreadpoolController

from hilum.evaluation.decision import log_softmax
from hilum.evaluation.task import Task
from hilum.model.linear import LinearHead

BIAS_SPREAD = 10.0  # of the prior on each bias: wide, but it keeps a missing class from running off to infinity
MOST_ITERATIONS = 200


# NumPy and SciPy each have a pool of BLAS threads. The search alternates between them, and they would slow each other.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def fit_linear_head(
    task: Task,
    features: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    spreads: np.ndarray,
    offsets: np.ndarray | None = None,
) -> LinearHead:
    """The likeliest head under normal priors on its weights.

    `spreads` has the prior's deviation for each feature, so a small one keeps the head from leaning on that
    feature. `weights` is (n, questions), in films. `offsets` are logits to which the head's own are added.
    """
    centre = features.mean(0)
    # In these units every prior is a standard normal. The last column stands for the bias.
    scaled = np.column_stack([(features - centre) * spreads, np.full(len(features), BIAS_SPREAD)])
    truth = task.indicators(targets) == 1
    start_logits = np.zeros(truth.shape) if offsets is None else offsets

    # The search runs in units in which the loss is about equally curved every way, and so ends in a few steps.
    curvature = 0.2 * (scaled.T * weights.mean(1)) @ scaled + np.eye(scaled.shape[1])
    to_weights = np.linalg.inv(np.linalg.cholesky(curvature)).T
    rotated, prior = scaled @ to_weights, to_weights.T @ to_weights

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        point = flat.reshape(-1, truth.shape[1])
        logits = start_logits + rotated @ point
        if task.findings:
            log_likelihoods, probabilities = log_expit(np.where(truth, logits, -logits)), expit(logits)
        else:
            logs = log_softmax(logits)
            log_likelihoods, probabilities = logs * truth, np.exp(logs)
        pull = prior @ point
        loss = (point * pull).sum() / 2 - (weights * log_likelihoods).sum()
        return loss, (rotated.T @ (weights * (probabilities - truth)) + pull).ravel()

    start = np.zeros(scaled.shape[1] * truth.shape[1])
    options = {"maxiter": MOST_ITERATIONS, "gtol": 1e-3}
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    fitted = to_weights @ best.reshape(-1, truth.shape[1])
    slopes = fitted[:-1] * spreads[:, None]
    bias = BIAS_SPREAD * fitted[-1] - centre @ slopes
    return LinearHead(slopes.astype(np.float32), bias.astype(np.float32))
