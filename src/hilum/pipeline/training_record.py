"""A run's record of the films and patients that its model was made from, which `evaluate` and `adapt` go by."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hilum.data import Dataset, Fingerprints
from hilum.data.pretraining import seen_in_pretraining
from hilum.model import Model

SEEN = "seen.npz"  # all that fitted or calibrated the model. An adapted run also has `seen-2.npz` and so on.
HELD_BACK = "held-back.npz"  # the part of SEEN that only validated or calibrated it


@dataclass(frozen=True, eq=False)
class Overlap:
    """For each row of a data set."""

    same_image: np.ndarray  # the model was made from this film or a copy of it
    same_patient: np.ndarray  # or from a film of this patient
    held_back: np.ndarray  # but the film only validated or calibrated it
    complete: bool  # False when a part of the record is missing, so that other films may have been seen too


def write(folder: Path, dataset: Dataset, seen: np.ndarray, held_back: np.ndarray) -> None:
    Fingerprints.of(dataset, seen).save(folder / SEEN)
    if len(held_back):
        Fingerprints.of(dataset, held_back).save(folder / HELD_BACK)


def inherit(folder: Path, model: Model) -> None:
    """An adapted model has also seen whatever the original had."""
    for number, record in enumerate(_records(model), 2):
        shutil.copyfile(record, folder / f"seen-{number}.npz")


def overlap(model: Model, dataset: Dataset, new_patients: bool) -> Overlap:
    same_image, same_patient, held_back = np.zeros((3, len(dataset)), bool)
    for path in _records(model):
        record = Fingerprints.load(path)
        if new_patients:
            record = replace(record, patients=record.patients[:0])
        images, patients = record.overlap(dataset)
        same_image, same_patient = same_image | images, same_patient | patients
    if _records(model) and (model.folder.parent / HELD_BACK).exists():
        held_back, _ = Fingerprints.load(model.folder.parent / HELD_BACK).overlap(dataset)

    # The ready-made model has no run. Its manifest names the shipped records of its films instead.
    if pretraining := model.manifest.results.get("pretraining"):
        trained = seen_in_pretraining(pretraining["trained"], dataset.signatures)
        calibrated = seen_in_pretraining(pretraining["calibrated"], dataset.signatures)
        groups = dataset.table["group"].to_numpy()
        same_image = same_image | trained | calibrated
        same_patient = same_patient | np.isin(groups, groups[trained | calibrated])
        held_back = (held_back | calibrated) & ~trained
    return Overlap(same_image, same_patient, held_back, is_complete(model))


def is_complete(model: Model) -> bool:
    results = model.manifest.results
    if results.get("record_lacking"):  # it was adapted from a model that had no record
        return False
    return bool(_records(model) or (results.get("pretraining") and not results.get("adapted")))


def _records(model: Model) -> list[Path]:
    """None for a `model` folder that has been copied out of its run."""
    if model.folder.name != "model":
        return []
    return sorted(model.folder.parent.glob("seen*.npz"))
