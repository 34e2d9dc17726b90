"""All that `train` does with a data set: the pipeline from end to end."""

import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from hilum import recipes
from hilum.anatomy.view import ViewCheck
from hilum.balancing import BALANCERS
from hilum.clock import spoken
from hilum.data import Dataset, SplitPlan
from hilum.files import csv_text, write_text
from hilum.model.folder import write_model
from hilum.model.manifest import Manifest
from hilum.pipeline import scoring, training_record
from hilum.pipeline.cohort import Cohort, examine_for_training, is_demo, task_of
from hilum.pipeline.experiment import Experiment, run_experiment
from hilum.pipeline.splitting import leave_one_site_out, split
from hilum.planning.budget import Budget
from hilum.planning.plan import Plan, preprocessing_of
from hilum.planning.planner import Workload, make_plan
from hilum.progress import log
from hilum.recipes import Request, Steps
from hilum.report import methods
from hilum.report.content import RunReport
from hilum.report.summary import summary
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
    notes = len(dataset.notes)
    if dataset.targets is not None:
        dataset = dataset.without_rare_findings()
    remarks = dataset.notes[notes:]
    task = task_of(dataset, positive, request.recipe.sensitivity)
    if request.steps:
        log.info("Repeating the step counts in the recipe's [steps].")

    recipe = request.recipe
    if recipe.train_anatomy or recipe.masks:  # the recipe has a view filter or a U-Net of its own
        from hilum.pipeline.own_anatomy import train_anatomy

        dataset, recipe = train_anatomy(dataset, recipe, session, budget)

    cohort = examine_for_training(dataset, task, recipe)
    left_out = sum(item.kind != "ignored" for item in cohort.dataset.skipped)
    log.info("%s", methods.what_was_read(cohort.counts(), left_out))

    splits = split(cohort.dataset, recipe)
    cohort = cohort.narrowed(splits.dataset)
    site_folds = leave_one_site_out(splits, recipe)

    fits = len(site_folds) + len(splits.folds) + splits.cross_validated
    workload = Workload(budget.left / fits, len(splits.folds[0].train))
    plan = planned_once(Request(recipe, request.given, request.steps), workload, session)
    log.info("%s", methods.plan_in_words(plan, splits.description))
    if not (budget.limited or request.steps or plan.uses_encoder):
        _say_how_long(plan, cohort, splits, fits, session)

    for_training = budget.before_report(len(cohort))
    experiment = run_experiment(cohort, splits, plan, session, for_training, site_folds=site_folds)
    return TrainedRun(request, cohort, splits, plan, experiment, session.steps, budget, remarks)


def write(run: TrainedRun, folder: Path, data_name: str, seconds: float) -> list[str]:
    """Evaluate, audit → save, report. Returns the summary."""
    cohort, splits, plan, experiment = run.cohort, run.splits, run.plan, run.experiment
    model, last_fold = experiment.model, splits.final or splits.folds[0]
    assert model and model.exported

    left_out = scoring.left_out_of(cohort, splits, experiment.result)
    networks = scoring.networks_of(cohort, model.exported.network, preprocessing_of(plan))
    metrics = scoring.measure(cohort, experiment.result, left_out, networks, plan.seed, experiment.sites)
    facts = _facts_for_methods(run)
    remarks = [*run.remarks, *methods.remarks(plan, facts)]
    if run.budget.limited and not run.budget.left:
        remarks.append(f"What cannot be shortened, such as reading and scoring, overran the limit of {plan.time}.")

    report = scoring.report_of(
        cohort,
        experiment.result,
        preprocessing_of(plan),
        kind="train",
        about={"Data": data_name, "Model": methods.model_in_words(plan)},
        metrics=metrics,
        left_out=left_out,
        decisions=model.calibration.decisions,
        explains=methods.what_heat_shows(plan),
        cross_validated=splits.cross_validated,
        by_site=plan.folds == "site",
        uses=_uses(run),
        methods=methods.paragraph(plan, facts, model.calibration.decisions),
        remarks=remarks,
        departures=methods.departures(plan, facts),
        simulated=is_demo(cohort.dataset),
        curves=scoring.curves_of(experiment.result, plan.frozen),
        gan=model.balance.gan_report,
        recipe=_repeatable(run),
        seconds=seconds,
        hardware=experiment.hardware,
    )
    scoring.write_results(folder, cohort, experiment.result, report)
    write_text(folder / "recipe.toml", report.recipe)
    _write_split(folder, run)
    held_back = last_fold.val[:0] if model.cross_fitted else np.concatenate([last_fold.val, last_fold.calibration])
    training_record.write(folder, cohort.dataset, np.setdiff1d(np.arange(len(cohort)), last_fold.test), held_back)

    network, detector = model.exported.network, model.calibration.detector
    view_model = (cohort.view or ViewCheck(plan.view_model)).path
    write_model(folder / "model", _manifest(run, report), network, detector, cohort.lungs.path, view_model)
    return summary(report)


def planned_once(request: Request, workload: Workload, session: Session, allow_encoder: bool = True) -> Plan:
    """A plan can depend on the machine's speed, so a resumed run must keep the one that it began with."""
    stored = session.restored("plan.json", lambda path: json.loads(path.read_bytes()))
    if stored is None:
        made = make_plan(request, workload, session, allow_encoder)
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


def _facts_for_methods(run: TrainedRun) -> methods.TrainingFacts:
    cohort, experiment, model = run.cohort, run.experiment, run.experiment.model
    assert model and model.exported
    return methods.TrainingFacts(
        task=cohort.task,
        counts=cohort.counts(),
        images=len(cohort),
        patients_known=cohort.dataset.patients_known,
        has_synthetic=bool(cohort.synthetic.any()),
        split=run.splits.description,
        cross_validated=run.splits.cross_validated,
        training_images=len(run.splits.folds[0].train),
        unread=len(experiment.unread),
        balancing=BALANCERS[run.plan.balance].methods,
        sites_weighted=model.balance.weighted and cohort.dataset.table["site"].nunique() > 1,
        shortcut=model.shortcut,
        cross_fitted=model.cross_fitted,
        history=model.classifier.fitted.history,
        gan_histories=model.balance.gan_histories,
        samples=model.balance.samples,
        samples_in_folds=experiment.result.samples,
        quantising=model.exported.note,
    )


def _uses(run: TrainedRun) -> list[tuple[str, int]]:
    """What became of the usable films. A negative count leaves the flow."""
    scored, unread = len(run.experiment.result.rows), run.experiment.unread
    if run.splits.cross_validated:
        never_scored = [("Used for training only", scored - len(run.cohort))] if scored < len(run.cohort) else []
        return [*never_scored, (f"Scored once each, in {len(run.splits.folds)} folds", scored)]
    fold = run.splits.folds[0]
    uses = {
        "Left out: no time to learn from them": len(unread),
        "Used for training": len(fold.train) - len(unread),
        "Used for validation": len(fold.val),
        "Used for calibration": len(fold.calibration),
    }
    return [*((use, -count) for use, count in uses.items() if count), ("Scored", scored)]


def _write_split(folder: Path, run: TrainedRun) -> None:
    parts = run.splits.names
    if run.experiment.model and run.experiment.model.cross_fitted:
        parts = ["train" if part == "calibration" else part for part in parts]
    table = run.cohort.dataset.table.assign(split=parts)[["file", "label", "patient", "split"]]
    write_text(folder / "split.csv", csv_text(list(table.columns), table.to_numpy()))


def _repeatable(run: TrainedRun) -> str:
    """The plan, but with the keys that `train_anatomy` pointed into the work folder put back as they were asked."""
    as_asked = {key: getattr(run.request.recipe, key) for key in ("lung_model", "view_model", "folds")}
    return recipes.repeatable(run.plan.changed(as_asked), run.steps)


def _manifest(run: TrainedRun, report: RunReport) -> Manifest:
    model = run.experiment.model
    assert model and model.exported
    return Manifest(
        classes=list(run.cohort.task.names),
        findings=run.cohort.task.findings,
        preprocessing=preprocessing_of(run.plan),
        decisions=list(report.decisions),
        view_check=run.plan.view_check,
        backbone=run.plan.backbone,
        int8=model.exported.int8,
        explains=methods.what_heat_shows(run.plan),
        simulated=report.simulated,
        made=date.today().isoformat(),
        results=scoring.headline(report),
    )
