"""The end of `train`: scoring a trained run, and writing its folder."""

from datetime import date
from pathlib import Path

import numpy as np

from hilum import recipes
from hilum.anatomy.view import ViewCheck
from hilum.balancing import BALANCERS
from hilum.files import csv_text, write_text
from hilum.model.folder import write_model
from hilum.model.manifest import Manifest
from hilum.pipeline import label_review, scoring, training_record
from hilum.pipeline.cohort import is_demo
from hilum.pipeline.training_run import TrainedRun
from hilum.planning.plan import preprocessing_of
from hilum.report import departures, methods
from hilum.report.content import RunReport
from hilum.report.summary import summary
from hilum.training.examples import NO_ROWS
from hilum.training.trainer import MOST_FILMS_WITH_SHORTCUT


def write(run: TrainedRun, folder: Path, data_name: str, seconds: float) -> list[str]:
    """Evaluate, audit → save, report. Returns the summary."""
    cohort, splits, plan, experiment = run.cohort, run.splits, run.plan, run.experiment
    model, last_fold = experiment.model, splits.final or splits.folds[0]
    assert model and model.exported

    left_out = scoring.left_out_of(cohort, splits, experiment.result)
    networks = scoring.networks_of(cohort, model.exported.network, preprocessing_of(plan))
    if model.balance.gan_start == "shipped":  # every shipped generator learnt from the same films
        from hilum.synthesis.start import SHIPPED

        networks["generator"] = SHIPPED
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
        parts=_parts(run),
        uses_torch=not plan.uses_encoder or bool(model.balance.gan_histories),
        methods=methods.paragraph(plan, facts, model.calibration.decisions),
        remarks=remarks,
        departures=departures.of_run(plan, facts),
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
    label_review.write(folder, cohort, experiment.result, model)
    held_back = NO_ROWS if model.cross_fitted else np.concatenate([last_fold.val, last_fold.calibration])
    training_record.write(folder, cohort.dataset, np.setdiff1d(np.arange(len(cohort)), last_fold.test), held_back)

    network, detector = model.exported.network, model.calibration.detector
    view_model = (cohort.view or ViewCheck(plan.view_model)).path
    write_model(folder / "model", _manifest(run, report), network, detector, cohort.lungs.path, view_model)
    return summary(report)


def _facts_for_methods(run: TrainedRun) -> methods.TrainingFacts:
    cohort, experiment, model = run.cohort, run.experiment, run.experiment.model
    assert model and model.exported
    gan_report = model.balance.gan_report
    return methods.TrainingFacts(
        task=cohort.task,
        counts=cohort.counts(),
        images=len(cohort),
        patients_known=cohort.dataset.patients_known,
        has_synthetic=bool(cohort.synthetic.any()),
        simulated=is_demo(cohort.dataset),
        split=run.splits.description,
        cross_validated=run.splits.cross_validated,
        training_images=len(run.splits.folds[0].train),
        unread=len(experiment.unread),
        sites_held_out=bool(experiment.sites),
        balancing=BALANCERS[run.plan.balance].methods,
        sites_weighted=model.sites_weighted,
        counted_as=MOST_FILMS_WITH_SHORTCUT if model.shortcut else 0,
        cross_fitted=model.cross_fitted,
        history=model.classifier.fitted.history,
        gan_start=model.balance.gan_start,
        gan_histories=model.balance.gan_histories,
        undersampled=model.balance.undersampled,
        samples=model.balance.samples,
        samples_in_folds=experiment.result.samples,
        quantising=model.exported.note,
        chests_in_folds=[*experiment.result.chests, model.balance.chests],
        gan_quality=gan_report.quality if gan_report and model.balance.samples else None,
    )


def _uses(run: TrainedRun) -> list[tuple[str, int]]:
    """What became of the usable films. A count is negative where the flow chart takes those films away."""
    scored, unread = len(run.experiment.result.rows), run.experiment.unread
    if run.splits.cross_validated:
        never_scored = [("Used for training only", scored - len(run.cohort))] if scored < len(run.cohort) else []
        return [*never_scored, (f"Scored once each, in {len(run.splits.folds)} folds", scored)]
    fold = run.splits.folds[0]
    train, val, calibration = len(fold.train) - len(unread), len(fold.val), len(fold.calibration)
    if run.experiment.model and run.experiment.model.cross_fitted:
        train, val, calibration = train + val + calibration, 0, 0
    uses = {
        "Left out: no time to learn from them": len(unread),
        "Used for training": train,
        "Used for validation": val,
        "Used for calibration": calibration,
    }
    return [*((use, -count) for use, count in uses.items() if count), ("Scored", scored)]


def _parts(run: TrainedRun) -> dict[str, np.ndarray]:
    """The rows of each column of Table 1."""
    tested = run.experiment.result.rows
    rest = np.setdiff1d(np.arange(len(run.cohort)), [*tested, *run.experiment.unread])
    return {"fitted": rest, "scored": tested}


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
