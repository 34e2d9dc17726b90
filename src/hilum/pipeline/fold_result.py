"""Asking a fold's model about the films that were kept from it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from hilum.anatomy.region import Preprocessing
from hilum.evaluation.decision import Decision
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.resaving import RESAVINGS
from hilum.evaluation.task import UNKNOWN
from hilum.model import Model
from hilum.model.decide import Calibration, Predictions
from hilum.pipeline.cohort import Cohort
from hilum.pipeline.stability import labels_changed
from hilum.training.scorers import NetworkScorer
from hilum.training.trainer import Scorer

MISTAKES = 8  # shown in the report


@dataclass(frozen=True)
class Extras:
    """How many of a fold's test films, drawn at random, get the checks that cost further passes of the network."""

    heat_maps: int = 0
    resaved: int = 0


@dataclass(frozen=True, eq=False)
class FoldResult:
    """The predictions for one fold's test films; or, once joined, for those of several folds."""

    rows: np.ndarray  # of the cohort
    folds: np.ndarray  # each row's fold, by name
    probabilities: np.ndarray  # these four are as in `Predictions`
    labels: np.ndarray
    uncertain: np.ndarray
    reasons: np.ndarray
    heat_rows: np.ndarray  # the films that have heat maps: the worst mistakes, and a random sample
    heat: np.ndarray  # (heat_rows, names, grid, grid), over the network's input
    heat_for: np.ndarray  # the name that `predict` would show each one's map for
    heat_sampled: np.ndarray  # whether each is of the random sample
    changed: np.ndarray  # (resaved films, kinds of re-saving): the share of the film's labels that changed
    # One entry for each fold:
    decisions: list[list[Decision]] = field(default_factory=list)  # its calibration
    curves: list[list[dict[str, Any]]] = field(default_factory=list)  # its history
    samples: list[int] = field(default_factory=list)  # GAN samples trained on
    chests: list[float] = field(default_factory=list)  # the share of them that pass as chests
    gan_starts: list[str] = field(default_factory=list)  # as in `Balance`

    def held_out(self, cohort: Cohort) -> HeldOut:
        targets, groups = cohort.targets[self.rows], cohort.groups[self.rows]
        return HeldOut(cohort.task, targets, self.probabilities, self.labels, self.uncertain, groups)

    @classmethod
    def joined(cls, results: Sequence[Self]) -> Self:
        values: dict[str, Any] = {}
        for name in (each.name for each in fields(cls)):
            parts = [getattr(result, name) for result in results]
            values[name] = [item for part in parts for item in part] if name in _LISTS else np.concatenate(parts)
        return cls(**values)

    def to_arrays(self) -> dict[str, Any]:
        """For a checkpoint."""
        return {key: json.dumps(value, default=vars) if key in _LISTS else value for key, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        values: dict[str, Any] = {
            key: json.loads(str(value)) if key in _LISTS else value for key, value in arrays.items()
        }
        values["decisions"] = [[Decision.from_dict(each) for each in fold] for fold in values["decisions"]]
        return cls(**values)


_LISTS = ("decisions", "curves", "samples", "chests", "gan_starts")


def predict_test_films(
    cohort: Cohort,
    rows: np.ndarray,
    fold: str,
    preprocessing: Preprocessing,
    scorer: Scorer,
    calibration: Calibration,
    extras: Extras,
) -> FoldResult:
    lungs_found = cohort.outlined[rows] | (not preprocessing.needs_lungs)
    found = calibration.predict(scorer.outputs(rows), lungs_found)
    shuffled = np.random.default_rng(0).permutation(len(rows))

    sampled = shuffled[: extras.heat_maps]
    heated, heat = sampled, np.zeros(0)
    if extras.heat_maps:
        heated = np.union1d(sampled, [film for film, _ in worst_mistakes(cohort, rows, found)]).astype(int)
        heat = np.asarray(scorer.run(cohort.inputs(preprocessing, rows[heated]), heat=True).heat)

    resaved, changed = shuffled[: extras.resaved], np.zeros((0, len(RESAVINGS)))
    if extras.resaved:
        changed = labels_changed(cohort, rows[resaved], found.labels[resaved], preprocessing, scorer, calibration)

    return FoldResult(
        rows=rows,
        folds=np.full(len(rows), fold),
        probabilities=found.probabilities,
        labels=found.labels,
        uncertain=found.uncertain,
        reasons=found.reasons,
        heat_rows=rows[heated],
        heat=heat,
        heat_for=found.leading[heated],
        heat_sampled=np.isin(heated, sampled),
        changed=changed,
        decisions=[list(calibration.decisions)],
    )


def scorer_of(model: Model, cohort: Cohort) -> NetworkScorer:
    return NetworkScorer(model.network, lambda rows: cohort.inputs(model.manifest.preprocessing, rows))


def worst_mistakes(cohort: Cohort, rows: np.ndarray, found: Predictions | FoldResult) -> list[tuple[int, int]]:
    """The films, as places in `rows`, that were given the least probability of the truth; each with its question."""
    targets = cohort.targets[rows]
    by_question = zip(cohort.task.probabilities_by_question(found.probabilities), targets.T, strict=True)
    of_truth = np.stack([probabilities[np.arange(len(rows)), truth] for probabilities, truth in by_question], 1)
    of_truth[(found.labels == targets) | (targets == UNKNOWN)] = np.inf
    worst = np.argsort(of_truth.min(1), kind="stable")[:MISTAKES]
    return [(int(film), int(of_truth[film].argmin())) for film in worst if np.isfinite(of_truth[film].min())]
