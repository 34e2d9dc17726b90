"""Fitting a kernel head: weighted ridge regression on the labels, through a limited number of anchors."""

import timeit
import warnings
from functools import cache

import numpy as np
import scipy.linalg
import torch
from torch import Tensor
from torch.nn import functional as F

from hilum.evaluation.groups import even_sample
from hilum.nets.heads import KernelHead
from hilum.recipes.schema import Fit

OWN_SHARE = 0.7  # of an anchor
LOGIT_SCALE = 6.0  # about right before calibration
FEWEST_NEIGHBOURS = 200
BLOCK = 2048  # rows


def fit_kernel(
    head: KernelHead, features: Tensor, labels: np.ndarray, groups: np.ndarray, weights: np.ndarray, fit: Fit
) -> None:
    """Time is linear in the rows. `features` may be gigabytes, so it is standardised in place."""
    device, x = head.centre.device, features.sub_(head.centre.cpu()).div_(head.spread.cpu())
    width = max(1e-6, x.norm(dim=1).square().mean().sqrt().item())
    head.spread *= width
    x /= width
    head.anchors = _anchors(x, labels, groups, fit.anchors)
    head.lengths = -head.anchors.square().sum(1) / 2
    targets = LOGIT_SCALE * (F.one_hot(torch.from_numpy(labels), len(head.offset)).numpy() - 1 / len(head.offset))
    offset, roots = np.average(targets, 0, weights), np.sqrt(weights)[:, None]

    # The system is symmetric and large: one triangle of it is built and solved, in place.
    system, wanted = np.empty((len(head.anchors),) * 2), np.zeros((len(head.anchors), len(offset)))
    for start in range(0, len(system), BLOCK):
        system[start : start + BLOCK] = head.nearness(head.anchors[start : start + BLOCK]).numpy()
    system = system.T  # in the order that BLAS works in
    system *= fit.penalty / weights.sum() ** 0.5
    system[np.diag_indices_from(system)] += 1e-5
    for rows in (slice(start, start + BLOCK) for start in range(0, len(x), BLOCK)):
        near = (head.nearness(x[rows]).numpy() * roots[rows]).T
        system = scipy.linalg.blas.dsyrk(1, near, 1, system, overwrite_c=True)
        wanted = scipy.linalg.blas.dgemm(1, near, roots[rows] * (targets[rows] - offset), 1, wanted)
    with warnings.catch_warnings(action="ignore", category=scipy.linalg.LinAlgWarning):  # alike films, alike anchors
        votes = scipy.linalg.solve(system, wanted, overwrite_a=True, check_finite=False, assume_a="sym")
    head.votes, head.offset = torch.tensor(votes).float().contiguous(), torch.tensor(offset).float()
    head.to(device)


def _anchors(x: Tensor, labels: np.ndarray, groups: np.ndarray, count: int) -> Tensor:
    """Each blends a film with the two nearest of other patients, so that the model holds no one's features."""
    own, pool = (even_sample(labels, n, np.random.default_rng(0)) for n in (count, max(count, FEWEST_NEIGHBOURS)))
    others, anchors = x[pool], []
    for rows in np.array_split(own, -(-len(own) // BLOCK)):
        apart = torch.cdist(x[rows], others).masked_fill_(torch.from_numpy(groups[rows, None] == groups[pool]), np.inf)
        anchors.append(torch.lerp(others[apart.topk(2, largest=False).indices].mean(1), x[rows], OWN_SHARE))
    return torch.cat(anchors)


def fitting_seconds(rows: int, anchors: int, features: int, speed: float | None = None) -> float:
    """About how long `fit_kernel` takes at `speed` operations a second. It always runs on the processor."""
    m = min(rows, anchors)
    return (rows * m * (2 * features + 2 * m) + m * m * (4 * features + m)) / (speed or operations_a_second())


@cache
def operations_a_second() -> float:
    """In a product of large single-precision matrices, less what goes on the steps between such products."""
    square = torch.ones(1024, 1024)
    return 0.8 * 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=3))
