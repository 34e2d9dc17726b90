"""The one training loop: time limit, learning rate, checkpoints and early stopping.

Training is cut into rounds. The learning rate and the image size depend on the round alone, and a round ends
after its steps or its share of the time. So a run fits its limit on any machine, and the steps that each
round came to are enough to repeat it exactly.
"""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from hilum.clock import Deadline
from hilum.errors import HilumError
from hilum.progress import progress
from hilum.recipes.schema import Schedule
from hilum.training.history import History
from hilum.training.session import Session

ROUNDS = 24
WARM_UP_STEPS = 20
CHECKPOINT_SECONDS = 10
IMAGES_FOR_EACH_CHECKED = 3  # training images between two checks, for each image that a check looks at
CHECK_SAFETY = 1.5  # the last check is allowed this many times what the latest one took
PLATEAU_ROUNDS, PLATEAU_FACTOR = 5, 0.01


class Job:
    """What is particular to one kind of network."""

    module: nn.Module  # everything that has weights worth saving
    optimizers: list[Optimizer]  # a group of parameters may have a `speed`, which multiplies its learning rate
    check_cost = 0  # images that one check looks at
    keep_best = False  # end on the weights of the lowest `val_loss`, those at the start included

    def step(self, rows: np.ndarray, done: float) -> dict[str, Tensor]:
        """Learn from one batch, `done` of the way through; return the losses."""
        raise NotImplementedError

    def check(self) -> dict[str, Any]:
        return {}


def optimizer_for(parameters: Iterable[nn.Parameter], schedule: Schedule) -> Optimizer:
    live = [p for p in parameters if p.requires_grad]
    rate, decay = schedule.rate, schedule.weight_decay
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(live, rate, schedule.momentum, weight_decay=decay)
    kind = torch.optim.AdamW if schedule.optimizer == "adamw" else torch.optim.Adam
    betas = (float(schedule.momentum), 0.999 if schedule.momentum else 0.99)
    return kind(live, rate, betas, weight_decay=decay, fused=True)


def planned_steps(schedule: Schedule, images: int) -> int:
    steps = math.ceil(schedule.epochs * max(1.0, images / schedule.batch))
    return min(steps, schedule.max_steps or steps)


def run(name: str, job: Job, rows: np.ndarray, schedule: Schedule, session: Session, until: Deadline) -> History:
    """Train `job` on batches drawn from `rows`, from its last checkpoint if there is one."""
    return _Loop(name, job, rows, schedule, session, until).run()


def _steps_in_each_round(schedule: Schedule, images: int) -> list[int]:
    steps, rounds = planned_steps(schedule, images), ROUNDS
    if schedule.patience:  # it is counted in epochs, so each epoch is a round
        rounds = math.ceil(steps / max(1.0, images / schedule.batch))
    ends = np.linspace(0, steps, min(steps, rounds) + 1).round()
    return np.diff(ends).astype(int).tolist()


class _Loop:
    def __init__(
        self, name: str, job: Job, rows: np.ndarray, schedule: Schedule, session: Session, until: Deadline
    ) -> None:
        self.name, self.job, self.rows, self.schedule, self.session = name, job, rows, schedule, session
        self.machine, self.until = session.machine, until
        self.history = History(planned=planned_steps(schedule, len(rows)), kept_best=job.keep_best)
        self.limits = session.steps.get(name, _steps_in_each_round(schedule, len(rows)))
        self.best: dict[str, Tensor] = {}
        self.losses: dict[str, list[float]] = defaultdict(list)  # since the last check
        self.step_seconds = self.check_seconds = 0.0
        self.shuffled = lru_cache(2)(lambda epoch: np.random.default_rng([session.seed, epoch]).permutation(rows))

    def run(self) -> History:
        history, rounds = self.history, len(self.limits)
        self.restore()
        if self.job.keep_best and not history.points:
            self.check()
        start, first_round = time.monotonic(), len(history.steps)
        saved_at = start
        with progress(f"Training {self.name}", rounds - first_round) as report:
            for index in range(first_round, rounds):
                # The rounds that are left share the time evenly, less what the last check will take.
                seconds = self.until.at - CHECK_SAFETY * self.check_seconds - start
                ends = start + seconds * (index + 1 - first_round) / (rounds - first_round)
                self.train_round(index, ends, lambda rounds_done: report(rounds_done - first_round))
                if self.check_is_due(is_last=index == rounds - 1):
                    self.check()
                if history.stopped_early:
                    history.steps += [0] * (rounds - len(history.steps))
                finished = len(history.steps) == rounds
                if finished or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    self.save()
                    saved_at = time.monotonic()
                if finished:
                    break
        if self.best:
            self.job.module.load_state_dict(self.best)
        self.job.module.eval()
        self.session.steps[self.name] = history.steps
        return history

    def train_round(self, index: int, ends: float, report: Callable[[float], None]) -> None:
        self.machine.seed(self.session.seed, self.name, index, self.machine.rank)
        steps_before, taken, began = sum(self.history.steps), 0, time.monotonic()

        def has_time() -> bool:
            is_first_step = steps_before + taken == 0  # which is always taken
            return is_first_step or time.monotonic() + self.step_seconds < ends

        while taken < self.limits[index] and self.machine.once(has_time):
            step_began = time.monotonic()
            self.train_step(index, steps_before + taken)
            taken += 1
            self.step_seconds = time.monotonic() - step_began
            share_of_time = (step_began - began) / max(ends - began, 1e-9)
            report(index + max(taken / self.limits[index], share_of_time))
        self.history.steps.append(taken)
        self.machine.average(self.job.module.buffers())

    def train_step(self, index: int, step: int) -> None:
        for optimizer in self.job.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.schedule.rate * self.rate_factor(index, step) * group.get("speed", 1)
        rows = self.machine.mine(self.batch_for(step))
        for key, loss in self.job.step(rows, index / len(self.limits)).items():
            self.losses[key].append(loss.item())
            if not math.isfinite(self.losses[key][-1]):
                raise HilumError(
                    f"Training of {self.name} diverged at step {step + 1}; "
                    f"lower the learning rate, now {self.schedule.rate:g}, with the recipe's `rate` key."
                )

    def batch_for(self, step: int) -> np.ndarray:
        """The epochs follow each other as one long list, so a batch depends on its step alone."""
        places = range(step * self.schedule.batch, (step + 1) * self.schedule.batch)
        return np.array([self.shuffled(place // len(self.rows))[place % len(self.rows)] for place in places])

    def check_is_due(self, is_last: bool) -> bool:
        """This goes by counts and not by the clock, so that a replay makes the same checks."""
        checked_at = self.history.points[-1]["images"] if self.history.points else 0
        images_since = sum(self.history.steps) * self.schedule.batch - checked_at
        return images_since > 0 and (is_last or images_since >= IMAGES_FOR_EACH_CHECKED * self.job.check_cost)

    def rate_factor(self, index: int, step: int) -> float:
        if self.schedule.decay == "cosine":
            fall = (1 + math.cos(math.pi * (index + 0.5) / len(self.limits))) / 2
            return min(1.0, (step + 1) / WARM_UP_STEPS) * fall
        if self.schedule.decay == "plateau":
            return PLATEAU_FACTOR ** (self.checks_since_best() // PLATEAU_ROUNDS)
        return 1.0

    def checks_since_best(self) -> int:
        losses = [point["val_loss"] for point in self.history.points if "val_loss" in point]
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0

    def check(self) -> None:
        began = time.monotonic()
        point = {key: float(np.mean(values)) for key, values in self.losses.items()}
        self.losses.clear()
        images = sum(self.history.steps) * self.schedule.batch
        self.history.points.append({"images": images, **point, **self.job.check()})
        if self.job.keep_best and not self.checks_since_best():
            self.best = copy.deepcopy(self.job.module.state_dict())
        self.history.stopped_early = 0 < self.schedule.patience <= self.checks_since_best()
        self.check_seconds = time.monotonic() - began

    def save(self) -> None:
        unfinished = len(self.history.steps) < len(self.limits)
        state = {
            "module": self.job.module.state_dict() if unfinished or not self.best else self.best,
            "optimizers": [optimizer.state_dict() for optimizer in self.job.optimizers if unfinished],
            "best": self.best if unfinished else {},
            "history": vars(self.history),
        }
        with self.session.checkpoint(f"{self.name}.pt") as file:
            try:
                if file:
                    torch.save(state, file)
            except RuntimeError as error:  # torch wraps a full disk in an error of its own
                raise (error.__context__ or error) from None

    def restore(self) -> None:
        state = self.session.restored(f"{self.name}.pt", lambda path: torch.load(path, "cpu", weights_only=True))
        if state:
            self.job.module.load_state_dict(state["module"])
            for optimizer, saved in zip(self.job.optimizers, state["optimizers"], strict=False):
                optimizer.load_state_dict(saved)
            self.best = state["best"]
            vars(self.history).update(state["history"])
