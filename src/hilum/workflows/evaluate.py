"""`evaluate`: a saved model on other data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hilum.data import Dataset, Fingerprints
from hilum.errors import HilumError
from hilum.files import Location
from hilum.model import Model
from hilum.report.wording import summary
from hilum.workflows import results
from hilum.workflows.answers import answer, exported
from hilum.workflows.folder import SEEN, opened
from hilum.workflows.results import Result
from hilum.workflows.study import Request, examine, is_demo

SAME_IMAGE = "the model was trained on this image or a copy of it"
SAME_PATIENT = "the model was trained on this patient"
UNKNOWN_CLASS = "not one of the model's classes"
SYNTHETIC = "synthetic, so never scored"


def evaluate(
    run: Location,
    data: Location | pd.DataFrame,
    out: Location,
    *,
    classes: str | Sequence[str] | None = None,
    images: Location | None = None,
    columns: Mapping[str, str] | None = None,
    view_check: bool | None = None,
    new_patients: bool = False,
) -> Result:
    """Score a model on `data`, without the images and patients that it was trained on.

    `new_patients` says that an id which also occurs in the training data belongs to someone else.
    """
    model = Model(run)
    manifest, framing = model.manifest, model.manifest.framing
    with opened(Path(out)) as folder:
        dataset = Request(data, classes, images, columns).load(framing.read_size, min_classes=1, allow_absent=True)
        dataset = _in_classes(dataset, model.classes)
        dataset, notes = _unseen(
            dataset.without(dataset.table["synthetic"], SYNTHETIC), model.folder.parent / SEEN, new_patients
        )
        checking = manifest.view_check if view_check is None else view_check
        study = examine(dataset, model.lungs, model.view if checking else None)
        if not len(study.dataset):
            why = Counter(item.reason for item in study.dataset.skipped).most_common(1)[0][0]
            raise HilumError(f"No image is left to score (chiefly: {why}); give other data.")
        folder.claim("evaluate", manifest, dataset.fingerprint, checking)

        rows, positive = np.arange(len(study.dataset)), manifest.decision.positive
        answers = answer(
            study, framing, rows, "test", manifest.decision, model.novelty, *exported(model.network, study, framing)
        )
        reasons = Counter(item.reason for item in dataset.skipped)
        metrics = results.measure(study, answers, positive, results.refusals(study, rows, False), 0) | {
            "audit": study.audit(),
            "seen_in_training": {"images": reasons[SAME_IMAGE], "other_images_of_patients": reasons[SAME_PATIENT]},
        }
        findings = results.findings_of(
            study,
            answers,
            framing,
            manifest.explains,
            kind="evaluate",
            positive=positive,
            metrics=metrics,
            decision=manifest.decision,
            flow=[*study.flow()[:-1], ("Scored", len(rows))],
            methods=f"A saved Hilum model ({manifest.backbone}, {framing.size} px) was applied unchanged to "
            f"{len(rows):,} images. {' '.join(notes)} 95 % intervals were resampled by patient.",
            notes=[*notes, *dataset.notes, *results.outline_note(study, framing)],
            simulated=manifest.simulated or is_demo(dataset),
            seconds=folder.seconds,
        )
        results.write_results(folder.path, study, answers, findings)
        folder.finish(summary=[*summary(findings), *notes])
        return Result.of(folder)


def _in_classes(dataset: Dataset, classes: list[str]) -> Dataset:
    """Classes are matched by name, whatever their case or order."""
    known = {name.casefold(): name for name in classes}
    labels = dataset.table["label"].map(lambda label: known.get(label.casefold(), label))
    if not labels.isin(classes).any():
        raise HilumError(
            f"The model knows {', '.join(classes)}, and the data has {', '.join(dataset.classes[:8])}; "
            f"match them up like --classes '{classes[0]}={dataset.classes[0]}'."
        )
    skipped = [replace(item, label=known.get(item.label.casefold(), item.label)) for item in dataset.skipped]
    named = replace(dataset, table=dataset.table.assign(label=labels), classes=classes, skipped=skipped)
    return named.without(~labels.isin(classes), UNKNOWN_CLASS)


def _unseen(dataset: Dataset, record: Path, new_patients: bool) -> tuple[Dataset, list[str]]:
    if not record.exists():
        return dataset, ["The model came without its run's record, so overlap with its training data was not checked."]
    seen = Fingerprints.load(record)
    same_image, same_patient = (replace(seen, patients=seen.patients[:0]) if new_patients else seen).overlap(dataset)
    known = same_image | same_patient
    people = dataset.table["patient"][known].nunique()
    note = (
        f"Left out as seen in training: {same_image.sum():,} images, and {(known & ~same_image).sum():,} more "
        f"of the same patients ({people:,} patients in all)."
    )
    return dataset.without(known, np.where(same_image, SAME_IMAGE, SAME_PATIENT)), [note]
