import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from hilum.nets.heads import KernelHead
from hilum.recipes.schema import Fit
from hilum.training import kernel
from hilum.training.heads import fit_head
from hilum.training.known import Known


def test_a_head_fitted_in_blocks_solves_the_ridge_problem(monkeypatch):
    monkeypatch.setattr(kernel, "BLOCK", 16)
    random, labels = np.random.default_rng(0), np.arange(90) % 3
    features = torch.tensor(random.normal(size=(90, 12)) + np.eye(3, 12)[labels]).float()
    head, weights = KernelHead(12, 3), random.uniform(0.5, 2, 90)
    fit_head(head, features.clone(), labels, np.arange(90), weights, Fit(anchors=40))

    near, among = (head.nearness(x).double().numpy() for x in (head.standard(features), head.anchors))
    misses = head(features).numpy() - kernel.LOGIT_SCALE * (np.eye(3)[labels] - 1 / 3)
    slope = near.T @ (weights[:, None] * misses) + among @ head.votes.numpy() / weights.sum() ** 0.5
    assert len(head.anchors) == 40 and np.abs(slope).max() < 1e-2
    assert torch.cdist(head.anchors, head.standard(features)).min() > 0.01  # no anchor is a patient


@given(st.lists(st.tuples(st.lists(st.integers(0, 9), unique=True, min_size=1), st.integers(0, 1)), min_size=1))
def test_known_features_are_the_last_ones_put(puts):
    known, expected = Known(3), {}
    for turn, (rows, view) in enumerate(puts):
        values = [[row, view, turn] for row in rows]
        known.put(np.array(rows), view, torch.tensor(values).float())
        expected |= {(row, view): value for row, value in zip(rows, values, strict=True)}
    for view in (0, 1):
        held = [row for row, own in expected if own == view]
        assert known.take(np.array(held), [view]).tolist() == [expected[row, view] for row in held]
        assert known.missing(np.arange(10), view).tolist() == sorted(set(range(10)) - set(held))
