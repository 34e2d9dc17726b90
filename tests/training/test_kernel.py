import numpy as np
import torch

from hilum.evaluation.task import Task
from hilum.nets.heads import KernelHead
from hilum.recipes.schema import Fit
from hilum.training import kernel
from hilum.training.heads import fit_head


def test_a_head_fitted_in_blocks_solves_the_ridge_problem(monkeypatch):
    monkeypatch.setattr(kernel, "BLOCK", 16)
    random, labels = np.random.default_rng(0), np.arange(90) % 3
    features = torch.tensor(random.normal(size=(90, 12)) + np.eye(3, 12)[labels]).float()
    head, weights = KernelHead(12, 3), random.uniform(0.5, 2, 90)
    fit_head(
        head, features.clone(), Task(("a", "b", "c")), labels[:, None], np.arange(90), weights[:, None], Fit(anchors=40)
    )

    near, among = (head.kernel(x).double().numpy() for x in (head.standard(features), head.landmarks))
    misses = head(features).numpy() - kernel.LOGIT_SCALE * (np.eye(3)[labels] - 1 / 3)
    gradient = near.T @ (weights[:, None] * misses) + among @ head.coefficients.numpy() / weights.sum() ** 0.5
    assert len(head.landmarks) == 40 and np.abs(gradient).max() < 1e-2
    assert torch.cdist(head.landmarks, head.standard(features)).min() > 0.01  # no landmark is a patient
