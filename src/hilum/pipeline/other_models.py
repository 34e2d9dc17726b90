"""`evaluate --against`: paired differences between two saved models, on the films that are new to both."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hilum.data.labels import paired_names
from hilum.data.listing import some
from hilum.errors import HilumError
from hilum.evaluation.differences import against
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.task import UNKNOWN, Task
from hilum.files import Location
from hilum.model import Model
from hilum.pipeline import scoring
from hilum.pipeline.cohort import Cohort
from hilum.pipeline.fold_result import Extras, predict_test_films, scorer_of
from hilum.pipeline.local_films import LocalFilms
from hilum.report.methods import saved_model_in_words


@dataclass(frozen=True, eq=False)
class OtherModel:
    name: str  # as the user gave it
    model: Model
    ours: list[int]  # the classes or findings that both models know, as places in the evaluated model's list
    theirs: list[int]  # and in this one's

    @classmethod
    def beside(cls, task: Task, run: Location) -> Self:
        """Two models with classes need the same classes. Where either has findings, one shared name will do."""
        model = Model(run)
        pairs = paired_names(task.names, model.classes)
        ours = [task.names.index(name) for name in pairs]
        theirs = [model.classes.index(name) for name in pairs.values()]
        both_have_classes = not (task.findings or model.task.findings)
        if not ours or (both_have_classes and not len(ours) == len(task.names) == len(model.classes)):
            needed = "the same classes" if both_have_classes else "a finding in common with it"
            raise HilumError(
                f"The model knows {some(task.names)}, and {os.fspath(run)} knows {some(model.classes)}; "
                f"give --against a model that has {needed}."
            )
        return cls(os.fspath(run), model, ours, theirs)

    def differences(self, cohort: Cohort, held: HeldOut, shared: LocalFilms) -> dict[str, Any]:
        """An entry of `against` in metrics.json. `held` is for the whole `cohort`, of which `shared` is a part."""
        if not len(shared.cohort):
            raise HilumError(
                f"{self.name} was trained on, or refuses, every film that is left to score; "
                "give films that are new to both models."
            )
        model, rows = self.model, np.arange(len(shared.cohort))
        preprocessing, scorer = model.manifest.preprocessing, scorer_of(model, shared.cohort)
        result = predict_test_films(shared.cohort, rows, "test", preprocessing, scorer, model.calibration, Extras())

        places = pd.Index(cohort.dataset.table["file"]).get_indexer(shared.cohort.dataset.table["file"])
        this = held.select(places)
        called = model.task.indicators(result.labels)[:, self.theirs]
        if this.task.findings or model.task.findings:
            this = _as_findings(this, self.ours)
        if (this.targets == UNKNOWN).all():
            raise HilumError(
                f"The data has no labels for {some(this.task.names)}, which is all that {self.name} shares."
            )
        labels = called if this.task.findings else called.argmax(1)[:, None]
        other = replace(this, probabilities=result.probabilities[:, self.theirs], labels=labels)

        networks = scoring.networks_of(shared.cohort, model.network, preprocessing)
        return {
            **against(this, other),
            "model": saved_model_in_words(model.manifest),
            "left_out": len(cohort) - len(this),
            "known_to_be_new": shared.known_to_be_new,
            "seen_by_shipped_networks": scoring.seen_by_shipped(networks, shared.cohort.dataset.signatures),
        }


def _as_findings(held: HeldOut, places: list[int]) -> HeldOut:
    """These classes or findings alone, each against the rest."""
    task = Task(tuple(held.task.names[place] for place in places), findings=True)
    targets, labels = (held.task.indicators(options)[:, places] for options in (held.targets, held.labels))
    return HeldOut(task, targets, held.probabilities[:, places], labels, np.zeros_like(labels, bool), held.groups)
