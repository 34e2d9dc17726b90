"""Settling a recipe's open choices from the data, the hardware and the time allowed."""

import time

import numpy as np

from hilum.anatomy.graph import int8_overflows
from hilum.clock import Deadline
from hilum.data import Dataset, SplitPlan, plan_splits
from hilum.nets.backbones import RANDOM
from hilum.nets.classifier import Classifier
from hilum.recipes.schema import Recipe
from hilum.synthesis.topup import wanted
from hilum.synthesis.trainer import GanJob
from hilum.training.features import films_a_second
from hilum.training.kernel import operations_a_second
from hilum.training.learner import Learner
from hilum.training.loop import planned_steps
from hilum.training.machine import Machine
from hilum.workflows.auto import Auto, Speeds
from hilum.workflows.saving import will_quantize


def split(dataset: Dataset, recipe: Recipe, use_supplied_test: bool = True) -> SplitPlan:
    rest = 1 - recipe.split.test
    return plan_splits(
        dataset,
        folds=recipe.folds or None,
        seed=recipe.seed,
        test_share=recipe.split.test,
        val_share=recipe.split.val / rest,
        calibration_share=recipe.split.calibration / rest,
        use_supplied_test=use_supplied_test,
    )


def resolve(recipe: Recipe, splits: SplitPlan, machine: Machine, until: Deadline, exported: bool = True) -> Recipe:
    """The recipe with no `auto` left in it. A model that is not to be `exported` gains nothing from int8."""
    recipe = recipe.changed(gan_for(recipe, machine))
    left, fits = machine.once(lambda: min(until.left, 1e7)), len(splits.folds) + splits.cross_validated
    if recipe.paper and until.limited and not (recipe.steps or recipe.fit.head_first):
        recipe = recipe.changed(_shortened(recipe, left * _speed(recipe, machine) / fits, machine))
    if "auto" not in (recipe.fit.mode, recipe.backbone, recipe.balance, recipe.head):
        return recipe

    speed = _speed(Recipe(backbone="resnet18"), machine)
    cost = None if recipe.backbone == "auto" else speed / _speed(recipe, machine)
    hastened = cost is None and not machine.gpu and will_quantize(recipe, splits.folds[0], splits.cross_validated)
    gain = 3 if exported and hastened and not int8_overflows() else 1
    speeds = machine.once(lambda: Speeds(speed, operations_a_second(), gain, machine.device.type == "cuda"))
    return Auto(recipe, splits, left, speeds).choose(cost)


def _shortened(recipe: Recipe, films: float, machine: Machine) -> dict[str, object]:
    """For a paper's recipe with time to run `films` through its network."""
    return {
        # A few steps at the paper's rate would leave a new head at chance.
        "fit.head_first": int(np.clip(0.15 * films, 32, 1000)),
        "fit.fixed_norm": recipe.backbone != "small-cnn" and recipe.weights != RANDOM,
        # One batch of 128 could take much of a processor's time, and of its memory.
        "fit.batch": recipe.fit.batch if machine.gpu else min(recipe.fit.batch, 16),
        "gan.most": min(recipe.gan.most, max(32, int(0.15 * films))),
    }


def _speed(recipe: Recipe, machine: Machine) -> float:
    def measure() -> float:
        untrained = recipe.changed({"weights": RANDOM, "net.hidden": []})
        return films_a_second(machine.place(Classifier(untrained, 2)), machine) * machine.processes

    return machine.once(measure)


def estimate(recipe: Recipe, splits: SplitPlan, learner: Learner) -> float:
    """Seconds for the full schedule, if nothing stops early."""
    counts, gan, spent = learner.examples.counts(splits.folds[0].train), recipe.gan, 0.0
    if recipe.balance in ("gan", "trial"):
        films = splits.dataset.pixels
        job = GanJob(films, np.zeros(len(films), np.int64), 1, gan, learner.session)
        for _ in range(2):
            start = time.monotonic()
            job.step(np.arange(gan.batch) % len(films), 0)
        steps = sum(planned_steps(gan, count) for count in (counts if gan.per_class else [counts.sum()]))
        spent, counts = steps * (time.monotonic() - start), counts + wanted(counts, gan)
    if not learner.frozen:  # a backward pass costs about two forward ones
        spent += 3 * planned_steps(recipe.fit, counts.sum()) * recipe.fit.batch / learner.speed
    return spent * (len(splits.folds) + splits.cross_validated)


def gan_for(recipe: Recipe, machine: Machine) -> dict[str, object]:
    """On a GPU, auto's GAN draws at 256 px."""
    larger = machine.device.type == "cuda" and recipe.name == "auto" and recipe.gan.size == Recipe().gan.size
    return {"gan.size": 256, "gan.batch": 32 * machine.processes} if larger and not recipe.steps else {}
