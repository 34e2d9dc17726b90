"""Fitting a head on fixed features."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional as F

from hilum.errors import HilumError
from hilum.nets.heads import DenseHead, Head, KernelHead
from hilum.recipes.schema import Fit
from hilum.training.kernel import fit_kernel

DENSE_STEPS, DENSE_BATCH, DENSE_RATE = 40, 128, 1e-4


def fit_head(
    head: Head, features: Tensor, labels: np.ndarray, groups: np.ndarray, weights: np.ndarray, fit: Fit
) -> None:
    """`weights` has one entry a row, and sums to the number of different films. `features` is used up."""
    spread = features.std(0, correction=0)
    head.centre.copy_(features.mean(0))
    head.spread.copy_(spread + 0.1 * spread.mean() + 1e-6)  # so that a silent feature is not blown up
    if isinstance(head, KernelHead):
        fit_kernel(head, features, labels, groups, weights, fit)
    elif isinstance(head, DenseHead) and head.hidden:
        _fit_dense(head, features, labels, weights)
    elif isinstance(head, DenseHead):
        _fit_linear(head, features, labels, weights, fit)


def _fit_linear(head: DenseHead, features: Tensor, labels: np.ndarray, weights: np.ndarray, fit: Fit) -> None:
    # Divided by the number of features, so that one penalty suits every backbone.
    model = LogisticRegression(C=30 / (fit.penalty * features.shape[1]), tol=1e-3, max_iter=200)
    with warnings.catch_warnings(action="ignore"):
        model.fit(head.standard(features).numpy(), labels, sample_weight=weights)
    slope, offset = torch.from_numpy(model.coef_), torch.from_numpy(model.intercept_)
    if len(slope) < head.last.out_features:  # two classes come as one unit
        slope, offset = torch.cat([-slope, slope]) / 2, torch.cat([-offset, offset]) / 2
    head.last.load_state_dict({"weight": slope, "bias": offset})


def _fit_dense(head: Head, features: Tensor, labels: np.ndarray, weights: np.ndarray) -> None:
    optimizer, device = (torch.optim.Adam(head.train().parameters(), DENSE_RATE, fused=True), head.centre.device)
    for _ in range(DENSE_STEPS):
        rows = torch.multinomial(torch.from_numpy(weights), DENSE_BATCH, replacement=True)
        optimizer.zero_grad()
        F.cross_entropy(head(features[rows].to(device)), torch.from_numpy(labels)[rows].to(device)).backward()
        optimizer.step()
    head.eval().zero_grad()


def fit_trees(features: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int) -> bytes:
    """XGBoost's model as JSON. It runs in a process of its own, away from torch's OpenMP runtime."""
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder) / "features.npz", Path(folder) / "trees.json"
        np.savez(data, features=features, labels=labels, weights=weights / weights.mean(), seed=seed)
        done = subprocess.run([sys.executable, "-P", "-m", "hilum.training.boost", data, model], capture_output=True)
        if done.returncode:
            cause = (done.stderr.decode(errors="replace").strip().splitlines() or ["no message"])[-1]
            raise HilumError(f"XGBoost failed ({cause}); on macOS, run `brew install libomp`.")
        return model.read_bytes()
