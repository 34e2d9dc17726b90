"""What `compare` does: one experiment for each arm, on the same folds."""

import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from hilum import recipes
from hilum.balancing import BALANCERS
from hilum.data import Dataset, SplitPlan
from hilum.errors import HilumError
from hilum.evaluation.audit import audit
from hilum.evaluation.comparison import Arm, compare_arms
from hilum.files import write_json
from hilum.pipeline import scoring
from hilum.pipeline.cohort import Cohort, examine_for_training, is_demo, task_of
from hilum.pipeline.experiment import read_features, run_experiment
from hilum.pipeline.fold_result import FoldResult
from hilum.pipeline.splitting import split
from hilum.pipeline.training_run import planned_once
from hilum.planning.budget import Budget, weight_of_arm
from hilum.planning.plan import Plan, preprocessing_of
from hilum.planning.planner import Workload, with_read_size
from hilum.progress import log
from hilum.recipes import Request, Settings
from hilum.recipes.schema import Recipe
from hilum.report import departures, methods
from hilum.report.comparison import write_comparison
from hilum.report.gan_wording import remarks_on_gan
from hilum.training.session import Session
from hilum.training.trainer import Trainer, trainer_for

USUAL_BALANCERS = ("none", "weights", "oversample", "classical", "gan")
APART_FROM_NETWORK = {"balance", "gan", "sensitivity", "coverage"}  # arms that differ only in these share a network


@dataclass(frozen=True, eq=False)
class PlannedArm:
    cohort: Cohort
    splits: SplitPlan
    plan: Plan
    session: Session

    @property
    def network(self) -> str:
        return repr(self.plan.model_dump(exclude=APART_FROM_NETWORK))

    @property
    def weight(self) -> float:
        return weight_of_arm(BALANCERS[self.plan.balance].trains_gan)


@dataclass(frozen=True, eq=False)
class Outcome:
    arm: PlannedArm
    result: FoldResult
    unread: int
    seconds: float

    @property
    def gan_start(self) -> str:
        """Nothing, if no fold learnt from a GAN."""
        return next(filter(None, self.result.gan_starts), "")


def usual_arms(findings: bool) -> dict[str, Sequence[object]]:
    return {"balance": [name for name in USUAL_BALANCERS if BALANCERS[name].works_with_findings or not findings]}


def requests_for(
    base: Recipe, recipe: str | Path, settings: Settings, vary: Mapping[str, Sequence[object]]
) -> dict[str, Request]:
    """An arm for every combination of the varied values, by its name."""
    if not isinstance(vary, Mapping) or any(isinstance(values, str) for values in vary.values()):
        raise HilumError("vary needs a list of values for each key, like vary={'region': ['whole', 'lungs']}.")
    combinations = list(itertools.product(*(dict.fromkeys(values) for values in vary.values())))
    if len(combinations) < 2:
        raise HilumError("There is nothing to compare; give two values or more, like --vary region=whole,lungs.")
    # Whatever decides the folds is the same for every arm, unless it is what varies.
    shared = {"time": base.time, "seed": base.seed, "folds": base.folds, "view_check": base.view_check}
    shared |= {f"split.{key}": value for key, value in base.split}
    arms = {}
    for values in combinations:
        own = dict(zip(vary, values, strict=True))
        source = str(own.pop("recipe", recipe))
        arms[", ".join(map(str, values))] = with_read_size(recipes.request(source, {**settings, **shared, **own}))
    return arms


def run_arms(
    datasets: Mapping[int, Dataset], requests: Mapping[str, Request], positive: object, session: Session, budget: Budget
) -> dict[str, Outcome]:
    """`datasets` holds the data at each size that an arm reads it at."""
    budget = budget.before_report()
    arms = _planned(datasets, requests, positive, session, budget)
    order = sorted(arms, key=lambda name: arms[name].weight)  # a GAN goes last, to take the time that others leave
    weights = [arms[name].weight for name in order]

    shared_trainers: dict[str, Trainer] = {}
    first_with_network: dict[str, PlannedArm] = {}
    outcomes = {}
    for index, name in enumerate(order):
        arm, start = arms[name], time.monotonic()
        log.info("%s. %s", name, methods.plan_in_words(arm.plan, arm.splits.description))
        first = first_with_network.setdefault(arm.network, arm)
        if not arm.plan.fit.patience:  # otherwise each arm stops by itself
            _take_same_steps(arm, first)
        if arm.plan.frozen and first is arm:
            sharing = sum(arms[later].weight for later in order[index:] if arms[later].network == arm.network)
            for_features = budget.for_shared_features(sharing / sum(weights[index:]))
            shared_trainers[arm.network] = _trainer_with_features(arm, for_features)

        own_budget = next(budget.in_turn(weights[index:]))
        trainer = shared_trainers.get(arm.network)
        experiment = run_experiment(
            arm.cohort, arm.splits, arm.plan, arm.session, own_budget, trainer=trainer, scores_only=True
        )
        outcomes[name] = Outcome(arm, experiment.result, len(experiment.unread), time.monotonic() - start)
    return {name: outcomes[name] for name in requests}


def write(outcomes: Mapping[str, Outcome], folder: Path, varied: str, data_name: str) -> list[str]:
    """Score the arms on the films that all of them held out, and write the report. Returns the summary."""
    files = {
        name: pd.Index(outcome.arm.cohort.dataset.table["file"].iloc[outcome.result.rows])
        for name, outcome in outcomes.items()
    }
    common = reduce(pd.Index.intersection, files.values())
    if not len(common):
        raise HilumError("The arms share no held-out image; give --folds 5, so that each scores them all.")
    scored = {}
    for name, outcome in outcomes.items():
        held = outcome.result.held_out(outcome.arm.cohort).select(files[name].get_indexer(common))
        scored[name] = Arm(held, uses_gan=any(outcome.result.samples), seconds=round(outcome.seconds, 1))

    first = next(iter(outcomes.values()))
    cohort, seed = first.arm.cohort, first.arm.plan.seed
    left_out = scoring.left_out_of(cohort, first.arm.splits, first.result)
    comparison = compare_arms(
        scored, left_out=left_out.counts, share_tested=left_out.share_tested, varied=varied, seed=seed
    )
    comparison["audit"] = audit(cohort.for_audit(), seed=seed)
    write_json(folder / "compare.json", comparison)

    remarks = _identical_arms(scored)
    for name, outcome in outcomes.items():
        on_gan = remarks_on_gan(outcome.arm.plan.gan, outcome.gan_start, outcome.result.chests)
        remarks += [f"{name}. {remark}" for remark in on_gan]
    backbones = sorted({outcome.arm.plan.backbone for outcome in outcomes.values()})
    if len(backbones) > 1 and "backbone" not in varied and "recipe" not in varied:
        remarks.append(
            f"Each arm is what train would make, so their backbones differ too ({', '.join(backbones)}). "
            "To hold that fixed, give --set backbone=resnet18."
        )
    if cohort.dataset.grouping:
        remarks.append(cohort.dataset.grouping)
    notes = [*remarks, *(note for note in cohort.dataset.notes if note not in remarks)]
    paragraphs = [methods.of_comparison(varied, seed, len(common), cohort.dataset.patients_known)]
    for name, outcome in outcomes.items():
        arm, samples = outcome.arm, max(outcome.result.samples)
        differences = departures.of_arm(arm.plan, arm.session.steps, outcome.gan_start, samples)
        paragraphs.append(" ".join([f"{name}.", methods.plan_in_words(arm.plan, arm.splits.description), *differences]))
        if outcome.unread:
            notes.append(f"{name}. {methods.time_to_learn(len(outcome.arm.splits.folds[0].train), outcome.unread)}")
    flow = scoring.flow_to_usable(cohort)
    if len(common) < len(cohort):
        flow.append(("Not held out by every arm", len(common) - len(cohort)))
    write_comparison(
        folder,
        comparison,
        about={"Data": data_name},
        notes=notes,
        methods=paragraphs,
        flow=[*flow, ("Scored by every arm", len(common))],
        skipped=[(item.file, item.reason, item.label) for item in cohort.dataset.skipped],
        simulated=is_demo(cohort.dataset),
    )
    return [comparison["verdict"], *remarks]


def _planned(
    datasets: Mapping[int, Dataset], requests: Mapping[str, Request], positive: object, session: Session, budget: Budget
) -> dict[str, PlannedArm]:
    seconds_for_each, arms = budget.left / len(requests), {}
    for number, (name, request) in enumerate(requests.items(), 1):
        recipe, dataset = request.recipe, datasets[request.recipe.image.read_size]
        if dataset.targets is not None:
            dataset = dataset.without_rare_findings()
        cohort = examine_for_training(dataset, task_of(dataset, positive, recipe.sensitivity), recipe)
        splits = split(cohort.dataset, recipe, use_supplied_test=False)
        own_session = replace(session, seed=recipe.seed, steps=dict(request.steps), prefix=f"arm{number}-")
        workload = Workload(seconds_for_each / len(splits.folds), len(splits.folds[0].train))
        plan = planned_once(request, workload, own_session)
        arms[name] = PlannedArm(cohort.narrowed(splits.dataset), splits, plan, own_session)
    return arms


def _take_same_steps(arm: PlannedArm, first: PlannedArm) -> None:
    """Arms with one network train it for the same steps, so that more pictures do not also mean more training."""
    for stage in ("model", *(fold.name for fold in arm.splits.folds)):
        if stage in first.session.steps:
            arm.session.steps.setdefault(stage, first.session.steps[stage])


def _trainer_with_features(arm: PlannedArm, budget: Budget) -> Trainer:
    """If time is short, the films are undersampled at random, so that this does no arm's balancing for it."""
    trainer = trainer_for(arm.plan, arm.cohort.examples(preprocessing_of(arm.plan)), arm.session)
    read_features(trainer, arm.splits, arm.plan.changed({"balance": "none"}), arm.session, budget)
    return trainer


def _identical_arms(arms: Mapping[str, Arm]) -> list[str]:
    remarks = []
    for (first, one), (second, other) in itertools.combinations(arms.items(), 2):
        same = (
            np.array_equal(getattr(one.held, key), getattr(other.held, key))
            for key in ("probabilities", "labels", "uncertain")
        )
        if all(same):
            remarks.append(
                f"'{first}' and '{second}' made the very same predictions: what differs between them had no effect."
            )
    return remarks
