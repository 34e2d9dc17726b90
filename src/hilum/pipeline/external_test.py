"""What `evaluate` does: a saved model, unchanged, on other films."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hilum.evaluation.groups import FEWEST_PATIENTS
from hilum.evaluation.readers import against_readers
from hilum.evaluation.transfer import held_up
from hilum.model import Model
from hilum.nets.registry import ENCODER
from hilum.pipeline import scoring
from hilum.pipeline.cohort import is_demo
from hilum.pipeline.experiment import films_to_check
from hilum.pipeline.fold_result import Extras, predict_test_films, scorer_of
from hilum.pipeline.local_films import SAME_IMAGE, SAME_PATIENT, LocalFilms
from hilum.pipeline.other_models import OtherModel
from hilum.pipeline.reader_study import Reads
from hilum.report import methods
from hilum.report.share import write_share
from hilum.report.summary import summary

RESAVED_FOR_EACH = 2  # with no training to wait for, there is time to re-save more films


@dataclass(frozen=True, eq=False)
class Analyses:
    """What the user asked for beyond the usual scores."""

    others: Mapping[OtherModel, LocalFilms] = field(default_factory=dict)  # each with the films that it shares
    reads: Reads | None = None
    by: Sequence[str] = ()
    sensitivity: float | None = None  # at which to give the specificity


def write(
    model: Model,
    films: LocalFilms,
    analyses: Analyses,
    folder: Path,
    about: dict[str, str],
    seconds: Callable[[], float],
) -> list[str]:
    """Predict, score, and write the report and `share/`. Returns the summary."""
    cohort, manifest, preprocessing = films.cohort, model.manifest, model.manifest.preprocessing
    rows = np.arange(len(cohort))
    checked = films_to_check(len(cohort), manifest.backbone == ENCODER)
    extras = Extras(heat_maps=checked, resaved=RESAVED_FOR_EACH * checked)
    result = predict_test_films(
        cohort, rows, "test", preprocessing, scorer_of(model, cohort), model.calibration, extras
    )
    held = result.held_out(cohort)

    left_out = scoring.left_out_of(cohort, None, result)
    networks = scoring.networks_of(cohort, model.network, preprocessing)
    metrics = scoring.measure(cohort, result, left_out, networks, by=analyses.by, sensitivity=analyses.sensitivity)
    reasons = Counter(item.reason for item in cohort.dataset.skipped)
    metrics["seen_in_training"] = {"images": reasons[SAME_IMAGE], "other_images_of_patients": reasons[SAME_PATIENT]}
    metrics["held_up"] = held_up(metrics, manifest.results)
    if analyses.others:
        metrics["against"] = {
            other.name: other.differences(cohort, held, shared) for other, shared in analyses.others.items()
        }
    remarks = [
        f"There are no scores by {column}, which does not give two groups of {FEWEST_PATIENTS} patients."
        for column in analyses.by
        if column not in metrics["subgroups"]
    ]
    if reads := analyses.reads:
        metrics["readers"] = against_readers(held, reads.labels) | {
            "reads_after_seeing_model": reads.after_seeing_model,
            "reads_after_seeing_label": reads.after_seeing_label,
        }
        remarks += reads.remarks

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
        private_remarks=remarks,
        asked_by=analyses.by,
        simulated=is_demo(cohort.dataset),
        simulated_model=manifest.simulated,
        model_id=manifest.identity(model.checksums),
        seconds=seconds(),
    )
    scoring.write_results(folder, cohort, result, report)
    write_share(folder / "share", report, methods.saved_model_in_words(manifest))
    return [*summary(report), "The folder share/ holds totals and plots only, and is safe to send back."]
