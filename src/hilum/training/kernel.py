"""Fitting a kernel head: weighted ridge regression on the labels, through a limited number of landmarks."""

import math
import warnings

import numpy as np
import scipy.linalg
import torch
from torch import Tensor
from torch.nn import functional as F

from hilum.evaluation.groups import even_sample
from hilum.nets.heads import KernelHead
from hilum.recipes.schema import Fit

OWN_SHARE = 0.7  # of a landmark comes from one film, and the rest from its neighbours
NEIGHBOURS = 2
FEWEST_CANDIDATES = 200  # films among which the neighbours are looked for
LOGIT_SCALE = 6.0  # makes the logits about right before calibration
JITTER = 1e-5  # is added to the diagonal, to keep the system solvable
BLOCK = 2048  # rows at a time


def fit_kernel(
    head: KernelHead, features: Tensor, labels: np.ndarray, groups: np.ndarray, weights: np.ndarray, fit: Fit
) -> None:
    """Time is linear in the rows. `features` may be gigabytes, so it is standardised in place."""
    device = head.centre.device
    x = features.sub_(head.centre.cpu()).div_(head.spread.cpu())
    # The kernel has unit width, so the features are scaled to a typical length of one.
    typical_length = max(1e-6, x.norm(dim=1).square().mean().sqrt().item())
    head.spread *= typical_length
    x /= typical_length
    head.landmarks = _landmarks(x, labels, groups, fit.anchors)
    head.landmark_bias = -head.landmarks.square().sum(1) / 2

    classes = len(head.offset)
    targets = LOGIT_SCALE * (F.one_hot(torch.from_numpy(labels), classes).numpy() - 1 / classes)
    offset = np.average(targets, 0, weights)
    coefficients = _solve_ridge(head, x, targets - offset, weights, fit.penalty)
    head.coefficients = torch.tensor(coefficients).float().contiguous()
    head.offset = torch.tensor(offset).float()
    head.to(device)


def _solve_ridge(head: KernelHead, x: Tensor, targets: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """Solve (KᵀWK + λM) c = KᵀWy, where K is the kernel from rows to landmarks, and M that among the landmarks.

    The matrix is large and symmetric, so one triangle of it is built and solved, in place.
    """
    count = len(head.landmarks)
    matrix = np.empty((count, count))
    for rows in _blocks(count):
        matrix[rows] = head.kernel(head.landmarks[rows]).numpy()
    matrix = matrix.T  # BLAS works in column order
    matrix *= penalty / weights.sum() ** 0.5
    matrix[np.diag_indices_from(matrix)] += JITTER

    right_side = np.zeros((count, targets.shape[1]))
    root_weights = np.sqrt(weights)[:, None]
    for rows in _blocks(len(x)):
        weighted = (head.kernel(x[rows]).numpy() * root_weights[rows]).T
        matrix = scipy.linalg.blas.dsyrk(1, weighted, 1, matrix, overwrite_c=True)
        right_side = scipy.linalg.blas.dgemm(1, weighted, root_weights[rows] * targets[rows], 1, right_side)
    # Similar films give similar landmarks, so the matrix is often ill-conditioned. That does the fit no harm.
    with warnings.catch_warnings(action="ignore", category=scipy.linalg.LinAlgWarning):
        return scipy.linalg.solve(matrix, right_side, overwrite_a=True, check_finite=False, assume_a="sym")


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, count, BLOCK)]


def _landmarks(x: Tensor, labels: np.ndarray, groups: np.ndarray, count: int) -> Tensor:
    """Each blends a film with the nearest films of other patients, so that no landmark is one patient's features."""
    chosen = even_sample(labels, count, np.random.default_rng(0))
    candidates = even_sample(labels, max(count, FEWEST_CANDIDATES), np.random.default_rng(0))
    candidate_features = x[candidates]
    landmarks = []
    for rows in np.array_split(chosen, math.ceil(len(chosen) / BLOCK)):
        same_patient = torch.from_numpy(groups[rows, None] == groups[candidates])
        distances = torch.cdist(x[rows], candidate_features).masked_fill_(same_patient, np.inf)
        nearest = distances.topk(NEIGHBOURS, largest=False).indices
        landmarks.append(torch.lerp(candidate_features[nearest].mean(1), x[rows], OWN_SHARE))
    return torch.cat(landmarks)
