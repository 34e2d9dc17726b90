"""Reading labelled films for a model that exists already: the first stages of `evaluate` and `adapt`."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from hilum.anatomy.view import ViewCheck
from hilum.data import Dataset, own_names, positive_class
from hilum.data.labels import is_no_finding
from hilum.errors import HilumError
from hilum.model import Model
from hilum.options import DataOptions
from hilum.pipeline import training_record
from hilum.pipeline.cohort import Cohort, examine, read
from hilum.words import count

SAME_IMAGE = "the model was trained on this image or a copy of it"
SAME_PATIENT = "the model was trained on this patient, or on one with the same id"
UNKNOWN_CLASS = "not one of the model's classes"
SYNTHETIC = "synthetic, so never scored"
NOT_CHECKED = "The model came without its run's record, so these films may include some that it was trained on."
IF_NUMBERED_ALIKE = "If the two hospitals merely number their patients or name their files alike, give --new-patients."
FEWEST_TO_ADAPT = 5  # patients of each class


@dataclass(frozen=True, eq=False)
class LocalFilms:
    cohort: Cohort
    known_to_be_new: bool  # none of them was seen in training, and that could be checked
    remarks: list[str]
    fitted_on: bool = False  # the model's head learnt from some of them


def for_testing(model: Model, options: DataOptions, view_check: bool | None, new_patients: bool) -> LocalFilms:
    """Without any film or patient that the model was made from."""
    dataset = _read_as_the_model_would(model, options)
    seen = training_record.overlap(model, dataset, new_patients)
    dataset, remarks = _without(dataset, seen.same_image | seen.same_patient, seen)
    remarks += _remarks_on_unscored(dataset)
    return LocalFilms(_examined(model, dataset, view_check), seen.complete, remarks)


def for_adapting(model: Model, options: DataOptions, view_check: bool | None, new_patients: bool) -> LocalFilms:
    """Films that only validated or calibrated the model will do. Those that fitted it are a last resort."""
    dataset = _read_as_the_model_would(model, options)
    seen = training_record.overlap(model, dataset, new_patients)
    fitted = (seen.same_image | seen.same_patient) & ~seen.held_back
    if fitted.any() and not _enough_to_adapt(model, dataset, ~fitted):
        remark = (
            f"The model was trained on {count(int(fitted.sum()), 'film')} of these, or on their patients. Its head was "
            "left as it is, and new patients will do somewhat worse than the figures here."
        )
        remarks = [remark, IF_NUMBERED_ALIKE] if (fitted & ~seen.same_image).any() else [remark]
        return LocalFilms(_examined(model, dataset, view_check), False, remarks, fitted_on=True)
    dataset, remarks = _without(dataset, fitted, seen)
    return LocalFilms(_examined(model, dataset, view_check), seen.complete and not seen.held_back.any(), remarks)


def new_to_both(
    films: LocalFilms, model: Model, other: Model, options: DataOptions, view_check: bool | None, new_patients: bool
) -> LocalFilms:
    """Those of `model`'s films that `other` has not seen and does not refuse, prepared for it, with their labels."""
    dataset, side = films.cohort.dataset, other.manifest.preprocessing.read_size
    if side != model.manifest.preprocessing.read_size:
        scored = dataset.table["file"]
        dataset = _read_as_the_model_would(model, options, side)
        dataset = dataset.without(~dataset.table["file"].isin(scored), "not scored")
    seen = training_record.overlap(other, dataset, new_patients)
    dataset = dataset.without(seen.same_image | seen.same_patient, SAME_PATIENT)
    return LocalFilms(examine(dataset, model.task, other.lungs, _view_check(other, view_check)), seen.complete, [])


def _view_check(model: Model, wanted: bool | None) -> ViewCheck | None:
    checking = model.manifest.view_check if wanted is None else wanted
    return model.view if checking else None


def _enough_to_adapt(model: Model, dataset: Dataset, rows: np.ndarray) -> bool:
    """Whether these rows hold enough patients of every class, or enough with and without some finding."""

    def enough(chosen: np.ndarray) -> bool:
        return bool(dataset.table["group"][rows & chosen].nunique() >= FEWEST_TO_ADAPT)

    if dataset.targets is None:
        return all(enough((dataset.table["label"] == name).to_numpy()) for name in model.classes)
    return any(enough(truth == 1) and enough(truth == 0) for truth in dataset.targets.T)


def _read_as_the_model_would(model: Model, options: DataOptions, side: int | None = None) -> Dataset:
    side = side or model.manifest.preprocessing.read_size
    if model.task.findings:
        options = replace(options, classes=None, findings=options.findings or options.classes or "all")
        dataset = _in_findings(read(options, side, min_classes=1, allow_absent=True), model)
    elif options.findings:
        raise HilumError("This model gives each film one class; match the data's labels to its own with --classes.")
    else:
        dataset = read(options, side, min_classes=1, allow_absent=True)
        dataset = _in_classes(dataset, model, user_chose=bool(options.classes))
    return dataset.without(dataset.table["synthetic"], SYNTHETIC)


def _in_classes(dataset: Dataset, model: Model, user_chose: bool) -> Dataset:
    """Classes are matched by name, whatever their case or order."""
    classes = model.classes
    written = {*dataset.classes, *(item.label for item in dataset.skipped)}
    known = own_names(written, classes)
    labels = dataset.table["label"].map(lambda label: known.get(label, label))
    found = set(labels)
    # A class without films, beside films without a class, is most likely one class under two names.
    may_be_renamed = bool(set(classes) - found and found - set(classes)) and not user_chose
    if found.isdisjoint(classes) or may_be_renamed:
        raise HilumError(
            f"The model knows {', '.join(classes)}, and the data has {', '.join(dataset.classes[:8])}; "
            f"say which to use, and match them up, like --classes '{_likely_match(model, dataset.classes)}'."
        )
    skipped = [replace(item, label=known.get(item.label, item.label)) for item in dataset.skipped]
    named = replace(dataset, table=dataset.table.assign(label=labels), classes=classes, skipped=skipped)
    return named.without(~labels.isin(classes), UNKNOWN_CLASS)


def _likely_match(model: Model, labels: list[str]) -> str:
    """Users paste this, so it pairs names only where both sides say which is the disease."""
    sick_class, sick_label = model.task.positive, positive_class(labels, None, needed=False)
    if sick_class is not None and len(model.classes) == 2:
        healthy, sick = model.classes[1 - sick_class], model.classes[sick_class]
        if len(labels) == 1 and is_no_finding(labels[0]):
            return f"{healthy}={labels[0]}"
        if len(labels) == 2 and sick_label is not None:
            return f"{healthy}={labels[1 - sick_label]},{sick}={labels[sick_label]}"
    return ",".join(f"{name}=LABEL" for name in model.classes)


def _in_findings(dataset: Dataset, model: Model) -> Dataset:
    """A finding that the data never mentions is unknown there, and is not taken to be absent."""
    matched = dataset.with_findings(model.classes)
    if matched.targets is None or np.isnan(matched.targets).all():
        raise HilumError(
            f"The model knows {', '.join(model.classes)}, and the data has {', '.join(dataset.classes[:8])}; "
            f"if one is the same under another name, give it like --findings '{model.classes[0]}=LABEL'."
        )
    return matched


def _remarks_on_unscored(dataset: Dataset) -> list[str]:
    """The means leave out a finding that the data has no labels for, which may only have another name there."""
    if dataset.targets is None:
        return []
    unknown = list(compress(dataset.classes, np.isnan(dataset.targets).all(0)))
    if not unknown:
        return []
    return [
        f"Not scored, since the data has no labels for them: {', '.join(unknown)}. "
        f"If it has another name for one, give --findings like '{unknown[0]}=LABEL', with the others to score."
    ]


def _without(dataset: Dataset, rows: np.ndarray, seen: training_record.Overlap) -> tuple[Dataset, list[str]]:
    remarks = [] if seen.complete else [NOT_CHECKED]
    if images := int((rows & seen.same_image).sum()):
        remarks.append(f"Left out as seen in training: {count(images, 'image')}.")
    if others := int((rows & ~seen.same_image).sum()):
        remarks.append(
            f"Left out because their patients or ids occur in the training data: {count(others, 'image')}. "
            f"{IF_NUMBERED_ALIKE}"
        )
    return dataset.without(rows, np.where(seen.same_image, SAME_IMAGE, SAME_PATIENT)), remarks


def _examined(model: Model, dataset: Dataset, view_check: bool | None) -> Cohort:
    cohort = examine(dataset, model.task, model.lungs, _view_check(model, view_check))
    if not len(cohort):
        reasons = Counter(item.reason for item in cohort.dataset.skipped if item.kind != "ignored")
        chief = reasons.most_common(1)[0][0]
        or_option = ", or --new-patients if these are other people" if chief == SAME_PATIENT else ""
        raise HilumError(f"No image is left to score (chiefly: {chief}); give other data{or_option}.")
    return cohort
