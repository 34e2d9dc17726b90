"""The report of `train`, `evaluate` and `adapt`."""

from pathlib import Path

import cv2
import numpy as np

from hilum.report import curve_plots, plots
from hilum.report.audit import audit_figures
from hilum.report.content import LearningCurves, Mistake, RunReport
from hilum.report.drawing import Plot
from hilum.report.gan import gan_figures
from hilum.report.left_out import write_left_out
from hilum.report.page import write_page
from hilum.report.pictures import overlay

PICTURE_SIDE = 320


def write_report(folder: Path, report: RunReport, shareable: bool = False) -> Path:
    """Write report.html and figures/*.svg, and return the report's path."""
    figures = {
        **audit_figures(report.metrics.get("audit")),
        **_score_figures(report),
        **(_learning_figures(report.curves) if report.curves else {}),
        **(gan_figures(report.gan) if report.gan else {}),
    }
    return write_page(
        folder,
        "run.html",
        figures,
        report.about,
        run=report,
        metrics=report.metrics,
        shareable=shareable,
        skipped=write_left_out(folder, ((item.file, item.reason, item.label) for item in report.skipped)),
        mistakes=[(mistake, *_pictures(mistake)) for mistake in report.mistakes],
    )


def _score_figures(report: RunReport) -> dict[str, Plot]:
    held, metrics, curves = report.held_out, report.metrics, report.score_curves
    if not metrics["images"]:
        return {}
    figures = {
        "reliability": curve_plots.reliability(curves, metrics),
        "error-against-answered": plots.error_against_answered(held, metrics),
    }
    if not metrics["findings"]:
        figures["confusion"] = plots.confusion(np.array(metrics["confusion"]), report.classes)
    if metrics["auc"]["value"] is None:
        return figures
    figures["roc"] = curve_plots.roc(curves, metrics)
    figures["decision-curve"] = curve_plots.decision_curve(curves)
    if metrics["findings"]:
        aucs = {name: own["auc"] for name, own in metrics["per_class"].items() if own["auc"]["value"] is not None}
        rows = [plots.Row(name, auc) for name, auc in aucs.items()]
        figures["findings"] = plots.forest(rows, "AUC", "decimal", {0.5: "chance", 1: "perfect"})
    else:
        figures["precision-recall"] = curve_plots.precision_recall(curves, metrics)
    return figures


def _learning_figures(curves: LearningCurves) -> dict[str, Plot]:
    wanted = {
        "learning-loss": ({"training_loss": "Training", "validation_loss": "Validation"}, "Loss"),
        "learning-auc": ({"validation_auc": "Validation"}, "Validation AUC"),
    }
    points = [point for fold in curves.folds for point in fold]
    return {
        name: plots.learning(curves, measures, title)
        for name, (measures, title) in wanted.items()
        if any(getattr(point, measure) is not None for point in points for measure in measures)
    }


def _pictures(mistake: Mistake) -> tuple[np.ndarray, np.ndarray]:
    """The film as it is, and with its outline and heat. Enlarged first, so that the outline is thin."""
    zoom = PICTURE_SIDE / max(mistake.picture.shape)
    size = [max(1, round(zoom * side)) for side in mistake.picture.shape[::-1]]
    film = cv2.resize(mistake.picture, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    return film, overlay(film, mistake.mask, mistake.heat)
