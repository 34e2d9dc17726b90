"""What `evaluate` does: a saved model, unchanged, on other films."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hilum.evaluation.transfer import held_up, specificity_at_sensitivity
from hilum.model import Model
from hilum.nets.registry import ENCODER
from hilum.pipeline import scoring
from hilum.pipeline.cohort import Cohort, is_demo
from hilum.pipeline.experiment import films_to_check
from hilum.pipeline.fold_result import Extras, predict_test_films
from hilum.pipeline.local_films import SAME_IMAGE, SAME_PATIENT, LocalFilms
from hilum.report import methods
from hilum.report.share import write_share
from hilum.report.summary import summary
from hilum.training.scorers import NetworkScorer

RESAVED_FOR_EACH = 2  # with no training to wait for, there is time to re-save more films
USUAL_SENSITIVITY = 0.9  # at which the specificity is given, for a model that was not set to one


def write(
    model: Model, films: LocalFilms, folder: Path, about: dict[str, str], seconds: Callable[[], float]
) -> list[str]:
    """Predict, score, and write the report and `share/`. Returns the summary."""
    cohort, manifest, preprocessing = films.cohort, model.manifest, model.manifest.preprocessing
    rows = np.arange(len(cohort))
    checked = films_to_check(len(cohort), manifest.backbone == ENCODER)
    extras = Extras(heat_maps=checked, resaved=RESAVED_FOR_EACH * checked)
    result = predict_test_films(
        cohort, rows, "test", preprocessing, scorer_of(model, cohort), model.calibration, extras
    )

    left_out = scoring.left_out_of(cohort, None, result)
    metrics = scoring.measure(cohort, result, left_out, scoring.networks_of(cohort, model.network, preprocessing))
    reasons = Counter(item.reason for item in cohort.dataset.skipped)
    metrics["seen_in_training"] = {"images": reasons[SAME_IMAGE], "other_images_of_patients": reasons[SAME_PATIENT]}
    metrics["held_up"] = held_up(metrics, manifest.results)
    asked = manifest.decisions[0].sensitivity or USUAL_SENSITIVITY
    metrics["specificity_at_sensitivity"] = specificity_at_sensitivity(result.held_out(cohort), asked)

    report = scoring.report_of(
        cohort,
        result,
        preprocessing,
        kind="evaluate",
        about=about,
        metrics=metrics,
        left_out=left_out,
        decisions=manifest.decisions,
        explains=manifest.explains,
        known_to_be_new=films.known_to_be_new,
        uses=[],
        methods=methods.of_evaluation(manifest, len(cohort), films.known_to_be_new, cohort.dataset.patients_known),
        remarks=films.remarks,
        simulated=manifest.simulated or is_demo(cohort.dataset),
        seconds=seconds(),
    )
    scoring.write_results(folder, cohort, result, report)
    write_share(folder / "share", report, methods.saved_model_in_words(manifest))
    return [*summary(report), "The folder share/ holds totals and plots only, and is safe to send back."]


def scorer_of(model: Model, cohort: Cohort) -> NetworkScorer:
    return NetworkScorer(model.network, lambda rows: cohort.inputs(model.manifest.preprocessing, rows))
