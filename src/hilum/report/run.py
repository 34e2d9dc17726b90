"""The report of `train` and `evaluate`."""

from pathlib import Path

import cv2
import numpy as np

from hilum.report import plots
from hilum.report.audit import audit_figures
from hilum.report.findings import Findings, LearningCurves, Mistake
from hilum.report.gan import gan_figures
from hilum.report.page import by_reason, write_page
from hilum.report.pictures import overlay

PICTURE_SIDE = 320


def write_report(folder: Path, findings: Findings) -> Path:
    """Write report.html and figures/*.svg, and return the report's path."""
    metrics = findings.metrics
    figures = {
        **audit_figures(metrics.get("audit"), metrics["auc"]),
        **_score_figures(findings),
        **(_learning_figures(findings.curves) if findings.curves else {}),
        **(gan_figures(findings.gan) if findings.gan else {}),
    }
    return write_page(
        folder,
        "run.html",
        figures,
        run=findings,
        metrics=metrics,
        skipped=by_reason((item.file, item.reason, item.label) for item in findings.skipped),
        mistakes=[(mistake, *_pictures(mistake)) for mistake in findings.mistakes],
    )


def _score_figures(findings: Findings) -> dict[str, str]:
    held, metrics = findings.held_out, findings.metrics
    if not metrics["images"]:
        return {}
    figures = {
        "confusion": plots.confusion(np.array(metrics["confusion"]), findings.classes),
        "reliability": plots.reliability(held, findings.classes, findings.positive),
        "error-against-answered": plots.error_against_answered(held, metrics),
    }
    if metrics["auc"]["value"] is not None:
        figures["roc"] = plots.roc(held, metrics)
        figures["precision-recall"] = plots.precision_recall(held, metrics)
    return figures


def _learning_figures(curves: LearningCurves) -> dict[str, str]:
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
