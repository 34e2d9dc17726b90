"""What `train` does with a data set, up to the fitted model and its held-out predictions."""

import json
from dataclasses import dataclass

import numpy as np

from hilum.clock import spoken
from hilum.data import Dataset, SplitPlan
from hilum.pipeline.cohort import Cohort, examine_for_training, task_of
from hilum.pipeline.experiment import Experiment, run_experiment
from hilum.pipeline.splitting import described_as, leave_one_site_out, split
from hilum.planning.budget import Budget
from hilum.planning.plan import Plan
from hilum.planning.planner import Workload, make_plan
from hilum.progress import log
from hilum.recipes import Request, Steps
from hilum.report import methods
from hilum.training.session import Session


@dataclass(frozen=True, eq=False)
class TrainedRun:
    request: Request
    cohort: Cohort
    splits: SplitPlan
    plan: Plan
    experiment: Experiment
    steps: Steps
    budget: Budget
    remarks: list[str]  # on findings that were too rare to learn


def train(dataset: Dataset, request: Request, positive: object, session: Session, budget: Budget) -> TrainedRun:
    """Check view → find lungs → split by patient → plan → balance, fit, calibrate and predict."""
    earlier_notes = set(dataset.notes)
    if dataset.targets is not None:
        dataset = dataset.without_rare_findings()
    remarks = [note for note in dataset.notes if note not in earlier_notes]
    task = task_of(dataset, positive, request.recipe.sensitivity)
    if request.steps:
        log.info("Repeating the step counts in the recipe's [steps].")

    recipe, first_split = request.recipe, None
    if recipe.train_anatomy or recipe.masks:  # the recipe has a view filter or a U-Net of its own
        from hilum.pipeline.own_anatomy import train_anatomy

        dataset, recipe, first_split = train_anatomy(dataset, recipe, session, budget)

    cohort = examine_for_training(dataset, task, recipe)
    left_out = sum(item.kind != "ignored" for item in cohort.dataset.skipped)
    log.info("%s", methods.what_was_read(cohort.counts(), left_out))

    splits = split(cohort.dataset, recipe)
    if first_split:
        # The recipe's own models have learnt from every site, so none can be held out.
        splits, site_folds = described_as(first_split, splits), []
    else:
        site_folds = leave_one_site_out(splits, recipe)
    cohort = cohort.narrowed(splits.dataset)

    refits = 1 if splits.cross_validated else 0
    fits = len(site_folds) + len(splits.folds) + refits
    workload = Workload(budget.left / fits, len(splits.folds[0].train))
    plan = planned_once(Request(recipe, request.given, request.steps), workload, session)
    log.info("%s", methods.plan_in_words(plan, splits.description))
    if not (budget.limited or request.steps or plan.uses_encoder):
        _say_how_long(plan, cohort, splits, fits, session)

    for_training = budget.before_report(len(cohort))
    experiment = run_experiment(cohort, splits, plan, session, for_training, site_folds=site_folds)
    return TrainedRun(request, cohort, splits, plan, experiment, session.steps, budget, remarks)


def planned_once(request: Request, workload: Workload, session: Session) -> Plan:
    """A plan can depend on the machine's speed, so a resumed run must keep the one that it began with."""
    stored = session.restored("plan.json", lambda path: json.loads(path.read_bytes()))
    if stored is None:
        made = make_plan(request, workload, session)
        stored = session.processes.once(made.model_dump)
        with session.checkpoint("plan.json") as file:
            if file:
                file.write(json.dumps(stored).encode())
    return Plan(**stored, given=request.given)


def _say_how_long(plan: Plan, cohort: Cohort, splits: SplitPlan, fits: int, session: Session) -> None:
    from hilum.planning.speed import seconds_for_full_schedule

    counts = np.bincount(cohort.task.strata(cohort.targets)[splits.folds[0].train])
    expected = fits * seconds_for_full_schedule(plan, counts, cohort.dataset.pixels, session)
    log.info("Estimate for the full schedule: up to %s. Give --time to shorten it.", spoken(expected))
