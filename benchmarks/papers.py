"""Each paper's own experiment, beside the default: python benchmarks/papers.py DATA [--minutes 30] [RECIPE]...

A paper's arms share its minutes. They learn from the same films, and are scored on the same real ones, at home and at
other hospitals. This calls what `hilum compare` calls, and prints one table in Markdown.
"""

import argparse
import logging
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import paper_data
from sklearn.metrics import roc_auc_score

from hilum import recipes
from hilum.clock import Deadline
from hilum.evaluation.differences import against
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import score
from hilum.options import DataOptions
from hilum.pipeline.cohort import examine_for_training, read, task_of
from hilum.pipeline.experiment import run_experiment
from hilum.pipeline.splitting import split
from hilum.planning.budget import Budget, weight_of_arm
from hilum.planning.plan import preprocessing_of
from hilum.planning.planner import Workload, make_plan
from hilum.synthesis.judge import Judge
from hilum.training.history import steps_by_network
from hilum.training.session import Session
from hilum.training.trainer import trainer_for

JUDGED = 200  # samples, against as many real films of the same classes
WITHOUT, WITH = {"balance": "none"}, {"balance": "gan"}
DEFAULTS = {"`auto`": {}, "`auto`, whole image": {"region": "whole"}}
COLUMNS = (
    *("Experiment", "Arm", "Published, %", "Ours, %", "Gain from the GAN", "KID × 1000", "Elsewhere, AUC"),
    *("Test films", "Steps: GAN; classifier", "Seconds"),
)


@dataclass(frozen=True)
class Scenario:
    recipe: str
    data: str  # a function of paper_data
    classes: tuple[str, ...]
    arms: dict[str, tuple[dict[str, str], str]]  # name → its settings and its published accuracy
    share: float = 1  # of the paper's minutes


def gan_arms(without, with_gan):
    return {"No GAN": (WITHOUT, without), "GAN": (WITH, with_gan)}


TWO, FOUR = ("COVID", "Normal"), ("COVID", "Normal", "pneumonia_bac", "pneumonia_vir")
REGIONS = {
    "Whole": ({"region": "whole"}, "85.8 to 93.8"),
    "Lungs": ({"region": "lungs"}, "91.9 to 93.9"),
    "No lungs": ({"region": "no-lungs"}, ""),
}
# An asterisk marks a figure whose test, by the paper's description, holds or probably holds synthetic images.
SCENARIOS = (
    Scenario("dcgan-vgg16", "few_normals", TWO, gan_arms("94.7", "96.6 *")),
    Scenario("cgan-vgg16", "radiography", TWO, gan_arms("98.2", "99.8 *")),
    Scenario("dcgan-inception-xgboost", "radiography", (*TWO, "Viral Pneumonia"), gan_arms("", "98.9 *")),
    Scenario("gan-transfer", "four_class", FOUR, gan_arms("50.0", "66.7"), 4 / 9),
    Scenario("gan-transfer", "four_class", FOUR[:3], gan_arms("", "81.5"), 3 / 9),
    Scenario("gan-transfer", "four_class", TWO, gan_arms("", "100"), 2 / 9),
    Scenario("unet-inception", "radiography", TWO, REGIONS),
)


@dataclass(frozen=True)
class Outcome:
    home: HeldOut
    auc_elsewhere: float
    kid: float | None
    steps: dict[str, list[int]]
    seconds: float


@cache
def prepared(source, classes, recipe):
    recipe = recipes.load(recipe)
    table = getattr(paper_data, source)(arguments.data, classes)
    dataset = read(DataOptions(table.drop(columns="elsewhere")), recipe.image.read_size)
    cohort = examine_for_training(dataset, task_of(dataset), recipe)
    splits = split(cohort.dataset, recipe)
    is_elsewhere = splits.dataset.table["file"].isin(table["file"][table["elsewhere"]]).to_numpy()
    assert is_elsewhere.any()
    # As one fold of a cross-validation, the model is scored without being saved.
    return cohort.narrowed(splits.dataset), replace(splits, final=splits.folds[0]), is_elsewhere


def run_arm(scenario, recipe, settings, seconds, steps=None):
    cohort, splits, is_elsewhere = prepared(scenario.data, scenario.classes, recipe)
    start, fold, session = time.monotonic(), splits.folds[0], Session(steps=dict(steps or {}))
    budget = Budget(Deadline.after(seconds))
    request = recipes.request(recipe, settings, time=seconds)
    # Both arms get the plan that their classifier's time allows.
    classifier_seconds = seconds / weight_of_arm(settings == WITH)
    plan = make_plan(request, Workload(classifier_seconds, len(fold.train)), session)
    trainer = trainer_for(plan, cohort.examples(preprocessing_of(plan)), session)
    result = run_experiment(cohort, splits, plan, session, budget, trainer=trainer, scores_only=True).result
    seconds = time.monotonic() - start

    held, away = result.held_out(cohort), is_elsewhere[result.rows]
    covid = cohort.task.names.index("COVID")
    auc = roc_auc_score(held.targets[away, 0] == covid, held.probabilities[away, covid])
    kid = kid_of(trainer.examples, fold.train, plan.gan.size) if any(result.samples) else None
    return Outcome(held.select(~away), auc, kid, session.steps, seconds)


def kid_of(examples, train, side):
    """Of the samples that the classifier learnt from, against training films of the same classes."""
    random = np.random.default_rng(0)
    samples = random.permutation(np.flatnonzero(examples.synthetic))[:JUDGED]
    by_class = enumerate(examples.counts(samples))
    real = np.concatenate([random.permutation(train[examples.strata[train] == label])[:n] for label, n in by_class])
    samples = np.concatenate(
        [samples[examples.strata[samples] == label][:n] for label, n in enumerate(examples.counts(real))]
    )
    pictures = (examples.inputs(rows)[:, 0] for rows in (random.permutation(real), samples))
    return 1000 * Judge().quality(*pictures, side).kid[0]


def with_interval(figure, sign=""):
    return "{:{s}.1f} ({:{s}.1f} to {:{s}.1f})".format(*(100 * figure[end] for end in ("value", "low", "high")), s=sign)


def show(title, arm, published, outcome, baseline=None):
    gain = with_interval(against(outcome.home, baseline.home)["accuracy"], "+") if baseline else ""
    gan_steps, own_steps = steps_by_network(outcome.steps)
    cells = (
        *(title, arm, published, with_interval(score(outcome.home)["accuracy"]), gain.replace("-", "−")),
        *("" if outcome.kid is None else f"{outcome.kid:.0f}", f"{outcome.auc_elsewhere:.2f}", len(outcome.home)),
        *(f"{min(gan_steps, default=0)}; {own_steps}" if own_steps else "", f"{outcome.seconds:.0f}"),
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def run_paper(scenario):
    title = f"`{scenario.recipe}`, {len(scenario.classes)} classes"
    weights = {name: weight_of_arm(settings == WITH) for name, (settings, _) in scenario.arms.items()}
    baseline = None
    for name, (settings, published) in scenario.arms.items():
        seconds = 60 * arguments.minutes * scenario.share * weights[name] / sum(weights.values())
        # More pictures should not also mean more training, unless the recipe stops by itself.
        same_steps = baseline.steps if baseline and not recipes.load(scenario.recipe).fit.patience else None
        outcome = run_arm(scenario, scenario.recipe, settings, seconds, same_steps)
        show(title, name, published, outcome, baseline)
        title, baseline = "", outcome if settings == WITHOUT else None

    for name, settings in DEFAULTS.items():
        key = (scenario.data, scenario.classes, name)
        if key not in default_outcomes:
            default_outcomes[key] = run_arm(scenario, "auto", settings, 60 * arguments.minutes)
        show("", name, "", default_outcomes[key])


parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("recipes", nargs="*")
parser.add_argument("--minutes", type=float, default=30)
arguments, default_outcomes = parser.parse_intermixed_args(), {}
logging.getLogger("hilum").disabled = True
print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
for each in SCENARIOS:
    if each.recipe in (arguments.recipes or [each.recipe]):
        run_paper(each)
