"""Fitting a PyTorch classifier's head on fixed features."""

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
from hilum.evaluation.task import Task
from hilum.nets.heads import DenseHead, Head, KernelHead
from hilum.recipes.schema import Fit
from hilum.training.examples import Examples
from hilum.training.kernel import fit_kernel

DENSE_BATCH, DENSE_RATE, DENSE_WEIGHT_DECAY = 128, 1e-3, 0.05
DENSE_EPOCHS, FEWEST_DENSE_STEPS, MOST_DENSE_STEPS = 20, 100, 2000
LABEL_SMOOTHING = 0.1  # a hidden layer soon fits every film, and this keeps it learning from them
WARM_UP_EPOCHS, FEWEST_WARM_UP_STEPS, WARM_UP_RATE = 8, 40, 1e-4  # for dense layers that fine-tuning goes on to train
INVERSE_PENALTY = 30  # scikit-learn's C for one feature; divided by their number, it suits every backbone


def weighted_loss(task: Task, logits: Tensor, targets: np.ndarray, weights: np.ndarray, smoothing: float = 0) -> Tensor:
    """The task's cross-entropy. An unknown label has a weight of 0, so any value can stand in for it."""
    truth = torch.from_numpy(targets.clip(0)).to(logits.device)
    if task.findings:
        smoothed = truth.to(logits.dtype) * (1 - smoothing) + smoothing / 2
        losses = F.binary_cross_entropy_with_logits(logits, smoothed, reduction="none")
    else:
        losses = F.cross_entropy(logits, truth[:, 0], reduction="none", label_smoothing=smoothing)[:, None]
    return (losses * torch.from_numpy(weights).to(losses)).mean()


def fit_head_on(
    head: Head, features: np.ndarray, examples: Examples, rows: np.ndarray, weights: np.ndarray, fit: Fit
) -> None:
    """`features` holds one or more views of `rows`, one after the other."""
    views = len(features) // len(rows)
    targets, groups = np.tile(examples.targets[rows], (views, 1)), np.tile(examples.groups[rows], views)
    # Copies and further views bring no new evidence, so the weights sum to the number of different films.
    weights = np.tile(weights, (views, 1))
    weights = weights * len(np.unique(examples.real(rows))) / weights.sum(0).clip(1e-12)
    fit_head(head, torch.from_numpy(features), examples.task, targets, groups, weights, fit)


def fit_head(
    head: Head, features: Tensor, task: Task, targets: np.ndarray, groups: np.ndarray, weights: np.ndarray, fit: Fit
) -> None:
    """`features` may be gigabytes, so a kernel head overwrites it."""
    spread = features.std(0, correction=0)
    head.centre.copy_(features.mean(0))
    head.spread.copy_(spread + 0.1 * spread.mean() + 1e-6)  # so that a silent feature is not blown up
    if isinstance(head, KernelHead):
        fit_kernel(head, features, targets[:, 0], groups, weights[:, 0], fit)
    elif isinstance(head, DenseHead) and head.hidden:
        _fit_dense(head, features, task, targets, weights, fit)
    elif isinstance(head, DenseHead):
        _fit_linear(head, features, targets, weights, fit)


def _fit_linear(head: DenseHead, features: Tensor, targets: np.ndarray, weights: np.ndarray, fit: Fit) -> None:
    standard, slopes, offsets = head.standard(features).numpy(), [], []
    for truth, weight in zip(targets.T, weights.T, strict=True):
        if len(np.unique(truth[weight > 0])) < 2:  # a rare finding can be missing from a part of the data
            slopes.append(np.zeros((1, standard.shape[1])))
            offsets.append(np.zeros(1))
            continue
        model = LogisticRegression(C=INVERSE_PENALTY / (fit.penalty * standard.shape[1]), tol=1e-3, max_iter=200)
        with warnings.catch_warnings(action="ignore"):
            model.fit(standard, truth.clip(0), sample_weight=weight)
        slopes.append(model.coef_)
        offsets.append(model.intercept_)
    slope, offset = torch.from_numpy(np.concatenate(slopes)), torch.from_numpy(np.concatenate(offsets))
    if len(slope) < head.last.out_features:  # scikit-learn gives two classes as one unit
        slope, offset = torch.cat([-slope, slope]) / 2, torch.cat([-offset, offset]) / 2
    head.last.load_state_dict({"weight": slope, "bias": offset})


def _fit_dense(head: Head, features: Tensor, task: Task, targets: np.ndarray, weights: np.ndarray, fit: Fit) -> None:
    """Rows are drawn by their weight, so that a batch holds the rare classes too."""
    if fit.mode == "frozen":
        steps = int(np.clip(DENSE_EPOCHS * len(features) / DENSE_BATCH, FEWEST_DENSE_STEPS, MOST_DENSE_STEPS))
        rates, decay = DENSE_RATE * (1 + np.cos(np.linspace(0, np.pi, steps))) / 2, DENSE_WEIGHT_DECAY * fit.penalty
        smoothing = LABEL_SMOOTHING
    else:
        steps = max(FEWEST_WARM_UP_STEPS, WARM_UP_EPOCHS * len(features) // DENSE_BATCH)
        rates, decay = np.full(steps, WARM_UP_RATE), 0
        smoothing = 0
    optimizer = torch.optim.AdamW(head.train().parameters(), weight_decay=decay, fused=True)
    chances = weights.mean(1)
    for rate in rates.tolist():
        optimizer.param_groups[0]["lr"] = rate
        rows = torch.multinomial(torch.from_numpy(chances), DENSE_BATCH, replacement=True).numpy()
        logits = head(features[rows].to(head.centre.device))
        optimizer.zero_grad()
        weighted_loss(task, logits, targets[rows], weights[rows] / chances[rows, None], smoothing).backward()
        optimizer.step()
    head.eval().zero_grad()


def fit_trees(features: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int) -> bytes:
    """XGBoost's model as JSON. It runs in a process of its own, away from torch's OpenMP runtime."""
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder) / "features.npz", Path(folder) / "trees.json"
        np.savez(data, features=features, labels=labels, weights=weights / weights.mean(), seed=seed)
        done = subprocess.run([sys.executable, "-P", "-m", "hilum.training.boost", data, model], capture_output=True)
        if done.returncode:
            last_lines = done.stderr.decode(errors="replace").strip().splitlines() or ["no message"]
            raise HilumError(f"XGBoost failed ({last_lines[-1]}); on macOS, run `brew install libomp`.")
        return model.read_bytes()
