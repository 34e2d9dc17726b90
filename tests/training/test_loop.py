import time

import numpy as np
import pytest
import torch

from hilum import HilumError
from hilum.clock import Deadline
from hilum.recipes.schema import Schedule
from hilum.training import loop
from hilum.training.session import Session

SCHEDULE, ROWS = Schedule(rate=0.05, decay="cosine", batch=4, epochs=10), np.arange(24)


class Line(loop.Job):
    """Learns y = 3x through noise."""

    def __init__(self, session, schedule=SCHEDULE, pause=0.0, dies_at=-1):
        torch.manual_seed(0)
        self.module, self.machine, self.pause, self.left = torch.nn.Linear(1, 1), session.machine, pause, dies_at
        self.optimizers = [loop.optimizer_for(self.module.parameters(), schedule)]

    def step(self, rows, done):
        self.left -= 1
        if not self.left:
            raise KeyboardInterrupt
        time.sleep(self.pause)
        x = torch.tensor(rows[:, None] / 24).float()
        loss = (self.module(x) - 3 * x - torch.randn_like(x)).square().mean()
        self.machine.update(loss, self.optimizers[0])
        return {"loss": loss}


def fit(session, until=None, schedule=SCHEDULE, **options):
    job = Line(session, schedule, **options)
    history = loop.run("line", job, ROWS, schedule, session, until or Deadline())
    return job.module.weight.item(), history


def test_the_steps_of_a_shortened_run_repeat_it():
    first = Session()
    weight, history = fit(first, Deadline.after(0.3), pause=0.02)
    assert 0 < sum(history.steps) < history.planned
    assert fit(Session(steps=dict(first.steps)))[0] == weight


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(Session(folder=tmp_path), dies_at=33)
    # It would die again if it began anew.
    assert fit(Session(folder=tmp_path), dies_at=40)[0] == fit(Session())[0]


def test_divergence_names_the_rate():
    with pytest.raises(HilumError, match=r"diverged.*lower the learning rate"):
        fit(Session(), schedule=Schedule(optimizer="sgd", rate=1e6, batch=4))


def test_patience_stops_early_on_the_best_weights():
    session, schedule = Session(), Schedule(rate=0.05, batch=4, epochs=20, patience=2)
    job, seen = Line(session, schedule), []
    job.keep_best = True

    def check():
        seen.append(job.module.weight.item())
        return {"val_loss": abs(len(seen) - 3)}

    job.check = check
    assert loop.run("line", job, ROWS, schedule, session, Deadline()).stopped_early
    assert len(seen) == 5 and job.module.weight.item() == seen[2]
