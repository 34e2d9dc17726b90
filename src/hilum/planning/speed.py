"""Timing PyTorch networks on this machine. Only plans with such a network import this."""

import time

import numpy as np

from hilum.nets.classifier import Classifier
from hilum.nets.registry import RANDOM
from hilum.planning.plan import Plan
from hilum.recipes.schema import GAN_BALANCES, Recipe
from hilum.stack import Stack
from hilum.synthesis.topup import samples_wanted
from hilum.synthesis.trainer import GanJob
from hilum.training.features import films_a_second
from hilum.training.loop import planned_steps
from hilum.training.machine import Machine
from hilum.training.session import Session

TRAINING_COST = 3  # a step costs about this many forward passes

_measured: dict[str, float] = {}  # by network, so that the arms of a comparison get the same plan


def network_speed(recipe: Recipe, machine: Machine) -> float:
    """Films a second through the recipe's backbone, forward, in all processes together."""
    untrained = recipe.changed({"weights": RANDOM, "net.hidden": []})
    key = repr((untrained.backbone, untrained.image.size, untrained.net))
    if key not in _measured:
        alone = machine.once(lambda: films_a_second(machine.place(Classifier(untrained, 2)), machine))
        _measured[key] = alone * machine.processes
    return _measured[key]


def seconds_for_full_schedule(plan: Plan, counts: np.ndarray, films: Stack, session: Session) -> float:
    """For one fit on classes of these sizes, if nothing stops early."""
    seconds = 0.0
    if plan.balance in GAN_BALANCES:
        sizes = counts if plan.gan.per_class else [counts.sum()]
        seconds += sum(planned_steps(plan.gan, size) for size in sizes) * _gan_step_seconds(plan, films, session)
        counts = counts + samples_wanted(counts, plan.gan)
    if not plan.frozen:
        shown = planned_steps(plan.fit, counts.sum()) * plan.fit.batch
        seconds += TRAINING_COST * shown / network_speed(plan, session.machine)
    return seconds


def _gan_step_seconds(plan: Plan, films: Stack, session: Session) -> float:
    job = GanJob(films, np.zeros(len(films), np.int64), 1, plan.gan, session)
    rows = np.arange(plan.gan.batch) % len(films)
    job.step(rows, 0)  # the first step is slower than the rest
    start = time.perf_counter()
    job.step(rows, 0)
    return time.perf_counter() - start
