"""From held-out predictions to metrics.json, predictions.csv and the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hilum.anatomy.region import Preprocessing, crop, lung_box, portrait
from hilum.data import Skipped, SplitPlan, label_key
from hilum.data.pretraining import is_shipped, seen_in_pretraining
from hilum.evaluation.audit import audit
from hilum.evaluation.curves import score_curves
from hilum.evaluation.groups import within_groups
from hilum.evaluation.metrics import USUAL_SENSITIVITY, brief_score, score
from hilum.evaluation.resaving import RESAVINGS
from hilum.evaluation.transfer import specificity_at_sensitivity
from hilum.files import csv_text, write_text
from hilum.model.decide import share_inside
from hilum.model.manifest import checksum
from hilum.model.network import EncoderNetwork, Network
from hilum.pipeline.cohort import Cohort
from hilum.pipeline.description import describe
from hilum.pipeline.fold_result import FoldResult, worst_mistakes
from hilum.report.content import CurvePoint, Heat, LearningCurves, LeftOut, Mistake, RunReport
from hilum.report.run import write_report
from hilum.report.totals import write_totals

PICTURE = 256  # pixels
REASONS_SHOWN = 6
HEADLINE = ("auc", "sensitivity", "specificity", "accuracy", "balanced_accuracy", "images", "patients")


def measure(
    cohort: Cohort,
    result: FoldResult,
    left_out: LeftOut,
    networks: Mapping[str, Path],
    seed: int = 0,
    sites_held_out: Mapping[str, FoldResult] | None = None,
    by: Sequence[str] = (),
    sensitivity: float | None = None,
) -> dict[str, Any]:
    """The content of metrics.json. `by` names further columns to score by, and `sensitivity` a ROC point."""
    held, signatures = result.held_out(cohort), cohort.dataset.signatures[result.rows]
    columns = {name: cohort.dataset.column(name)[result.rows] for name in by}
    sensitivity = sensitivity or result.decisions[0][0].sensitivity or USUAL_SENSITIVITY
    metrics = {
        **score(held, left_out=left_out.counts, share_tested=left_out.share_tested, seed=seed),
        "specificity_at_sensitivity": specificity_at_sensitivity(held, sensitivity),
        **within_groups(cohort.dataset.table.iloc[result.rows], held, seed=seed, by=columns),
        "skipped": _by_name(cohort, [item for item in cohort.dataset.skipped if item.kind != "ignored"]),
        "audit": audit(cohort.for_audit(), seed=seed),
        "stability": dict(zip(RESAVINGS, result.changed.mean(0).tolist(), strict=True)),
        "stability_images": len(result.changed),
        "seen_by_shipped_networks": seen_by_shipped(networks, signatures),
        "labelled_after_seeing_model": int(cohort.dataset.table["saw_model"].iloc[result.rows].sum()),
    }
    if sites_held_out:
        metrics["sites_held_out"] = {
            site: brief_score(own.held_out(cohort), seed) for site, own in sites_held_out.items()
        }
    return metrics


def seen_by_shipped(networks: Mapping[str, Path], signatures: np.ndarray) -> dict[str, int]:
    """For each of the networks that ships with Hilum, how many of these films it was trained on."""
    checksums = {role: checksum(path) for role, path in networks.items()}
    return {
        role: int(seen_in_pretraining(known_as, signatures).sum())
        for role, known_as in checksums.items()
        if is_shipped(known_as)
    }


def left_out_of(cohort: Cohort, splits: SplitPlan | None, result: FoldResult) -> LeftOut:
    """The labelled films that could not be used: unreadable, missing, or refused by the view check."""
    unusable = [item for item in cohort.dataset.skipped if item.kind == "unusable"]
    share_tested = 1.0
    if splits and not splits.cross_validated:
        tested, supplied = splits.folds[0].test, cohort.dataset.table["split"].to_numpy() == "test"
        if np.array_equal(np.sort(tested), np.flatnonzero(supplied & ~cohort.synthetic)):
            unusable = [item for item in unusable if item.split == "test"]
        else:  # they were never given a side, so each stands for its chance of having been tested
            share_tested = len(result.rows) / int((~cohort.synthetic).sum())
    if not cohort.task.findings:
        unusable = [item for item in unusable if item.label in cohort.task.names]
    return LeftOut(len(unusable), _by_name(cohort, unusable), share_tested)


def networks_of(cohort: Cohort, network: Network, preprocessing: Preprocessing) -> dict[str, Path]:
    """The pretrained networks that had a say in the predictions, by role."""
    networks = {}
    if isinstance(network, EncoderNetwork):
        networks["encoder"] = network.encoder.path
    if preprocessing.needs_lungs:
        networks["lungs"] = cohort.lungs.path
    if cohort.view:
        networks["view"] = cohort.view.path
    return networks


def report_of(
    cohort: Cohort,
    result: FoldResult,
    preprocessing: Preprocessing,
    *,
    explains: str,
    uses: list[tuple[str, int]],
    parts: Mapping[str, np.ndarray] | None = None,
    uses_torch: bool = False,
    **rest: Any,
) -> RunReport:
    """`uses` says what became of the usable films, and `parts` which rows those are. The `rest` are report fields."""
    dataset, held = cohort.dataset, result.held_out(cohort)
    notes = [note for note in dataset.notes if note not in rest.get("remarks", ())]
    if preprocessing.needs_lungs and not cohort.outlined.all():
        failed = Counter(dataset.table["label"][~cohort.outlined]).most_common(REASONS_SHOWN)
        each = ", ".join(f"{number} {label}" for label, number in failed)
        notes.append(f"Where the lungs could not be outlined ({each}), a standard crop was used, and marked uncertain.")
    return RunReport(
        held_out=held,
        score_curves=score_curves(held),
        cohort=describe(cohort, uses, parts or {"scored": result.rows}, uses_torch),
        region=preprocessing.region,
        patients_known=dataset.patients_known,
        grouping=dataset.grouping,
        flow=[*flow_to_usable(cohort), *uses],
        skipped=dataset.skipped,
        notes=notes,
        mistakes=_mistakes(cohort, result, preprocessing),
        heat=_where_heat_falls(cohort, result, preprocessing, explains),
        **rest,
    )


def flow_to_usable(cohort: Cohort) -> list[tuple[str, int]]:
    """From the films that the data names to the usable ones. What was left out is negative."""
    reasons = Counter(item.reason for item in cohort.dataset.skipped if item.kind != "ignored")
    lost = reasons.most_common(REASONS_SHOWN)
    if others := reasons.total() - sum(number for _, number in lost):
        lost.append(("other reasons", others))
    found = ("Films and sheet rows found", len(cohort) + reasons.total())
    return [found, *((f"Left out: {why}", -number) for why, number in lost), ("Usable images", len(cohort))]


def curves_of(result: FoldResult, frozen: bool) -> LearningCurves | None:
    folds = [
        [CurvePoint(p["images"], p.get("loss"), p.get("val_loss"), p.get("val_auc")) for p in points]
        for points in result.curves
        if points
    ]
    return LearningCurves(folds, "Training images used" if frozen else "Images seen") if folds else None


def headline(report: RunReport) -> dict[str, Any]:
    """The figures that a model's manifest carries with it."""
    metrics = {key: report.metrics[key] for key in HEADLINE}
    metrics["per_class"] = {
        name: {key: scores[key] for key in HEADLINE if key in scores}
        for name, scores in report.metrics["per_class"].items()
    }
    return {
        "metrics": metrics,
        "audit": report.metrics["audit"]["verdict"],
        "cross_validated": report.cross_validated,
        "patients_known": report.patients_known,
    }


def write_results(folder: Path, cohort: Cohort, result: FoldResult, report: RunReport) -> None:
    write_text(folder / "predictions.csv", _predictions_csv(cohort, result))
    write_totals(folder, report)
    write_report(folder, report)


def _predictions_csv(cohort: Cohort, result: FoldResult) -> str:
    task = cohort.task
    table = cohort.dataset.table.iloc[result.rows][["file", "label", "patient", "site"]].assign(
        fold=result.folds,
        predicted=[task.label(labels) for labels in result.labels],
        status=np.where(result.reasons == "", "ok", "uncertain"),
        reason=result.reasons,
        **{f"p_{name}": column for name, column in zip(task.names, result.probabilities.T, strict=True)},
    )
    if task.findings:
        table["uncertain"] = [task.label(flags.astype(int)) for flags in result.uncertain]
    return csv_text(list(table.columns), table.itertuples(index=False))


def _by_name(cohort: Cohort, skipped: list[Skipped]) -> dict[str, int]:
    """How many of these files each class or finding has."""
    labels = (item.label.split("|") if cohort.task.findings else [item.label] for item in skipped)
    counts = Counter(label_key(name) for names in labels for name in names)
    return {name: counts[label_key(name)] for name in cohort.task.names}


def _mistakes(cohort: Cohort, result: FoldResult, preprocessing: Preprocessing) -> list[Mistake]:
    task, mistakes = cohort.task, []
    heat_of = dict(zip(result.heat_rows.tolist(), result.heat, strict=True))
    probabilities = task.probabilities_by_question(result.probabilities)
    for place, question in worst_mistakes(cohort, result.rows, result):
        row, label, options = result.rows[place], result.labels[place, question], task.questions[question].options
        film, mask = cohort.dataset.pixels.take([row])[0], cohort.masks.take([row])[0]
        heat = preprocessing.heat_on_film(heat_of[row][question if task.findings else label], mask)
        mistakes.append(
            Mistake(
                picture=portrait(film, mask, PICTURE),
                mask=crop(mask, lung_box(mask), PICTURE) if cohort.outlined[row] else None,
                heat=crop(heat, lung_box(mask), PICTURE),
                truth=options[cohort.targets[row, question]],
                predicted=options[label],
                probability=float(probabilities[question][place, label]),
                uncertain=bool(result.uncertain[place, question]),
                patient=cohort.dataset.table["patient"][row],
                file=cohort.dataset.table["file"][row],
            )
        )
    return mistakes


def _where_heat_falls(cohort: Cohort, result: FoldResult, preprocessing: Preprocessing, explains: str) -> Heat | None:
    inside, lung_areas, empty = [], [], 0
    for place in np.flatnonzero(result.heat_sampled & cohort.outlined[result.heat_rows]):
        mask = cohort.masks.take([result.heat_rows[place]])[0]
        share = share_inside(preprocessing.heat_on_film(result.heat[place, result.heat_for[place]], mask), mask)
        if share is None:
            empty += 1
        else:
            inside.append(share)
            # What heat that is spread evenly over all that the network is shown would give.
            lung_areas.append(share_inside(preprocessing.heat_on_film(np.ones((2, 2)), mask), mask) or 0)
    if not inside:
        return None
    return Heat(float(np.mean(inside)), float(np.mean(lung_areas)), explains, len(inside), empty)
