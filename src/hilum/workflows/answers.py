"""Held-out answers, with heat maps for the worst mistakes and for a sample of the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from hilum.anatomy.region import Preprocessing
from hilum.evaluation.decision import Decision
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.model.network import Network
from hilum.model.verdicts import verdicts
from hilum.threads import batched, in_workers
from hilum.workflows.study import Study

Scorer = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # rows → logits and features
Heater = Callable[[np.ndarray], np.ndarray]  # rows → (rows, classes, grid, grid)

MISTAKES = 8
HEAT_SAMPLE = 0.1  # of the held-out films, and no more than 64 a fold


@dataclass
class Answers:
    rows: np.ndarray
    folds: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray
    reasons: np.ndarray  # why each is uncertain, or ""
    heated: np.ndarray  # the rows that have a heat map
    heat: np.ndarray  # of the predicted class, over the framed picture
    sampled: np.ndarray  # which of those were drawn at random, not for being wrong
    curves: list[list[dict]] = field(default_factory=list)  # one for each fold
    samples: list[int] = field(default_factory=list)  # GAN samples trained on, in each fold

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        def join(values: list[Any]) -> Any:
            return sum(values, []) if isinstance(values[0], list) else np.concatenate(values)  # noqa: RUF017

        return cls(**{each.name: join([getattr(part, each.name) for part in parts]) for each in fields(cls)})

    def to_lists(self) -> dict[str, Any]:
        return {key: value if isinstance(value, list) else (value.tolist(),) for key, value in vars(self).items()}

    @classmethod
    def from_lists(cls, saved: dict[str, Any]) -> "Answers":
        values: dict[str, Any] = {k: v if isinstance(v, list) else np.array(v[0]) for k, v in saved.items()}
        return cls(**values)


def exported(network: Network, study: Study, framing: Preprocessing) -> tuple[Scorer, Heater]:
    """Score through the saved graph, just as `predict` does."""

    def run(rows: np.ndarray, outputs: slice) -> list[np.ndarray]:
        found = in_workers(lambda part: network.run(study.framed(framing, np.array(part)))[outputs], batched(rows, 32))
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    def score(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits, features = run(rows, slice(2))
        return logits, features

    return score, lambda rows: run(rows, slice(2, 3))[0]


def answer(
    study: Study,
    framing: Preprocessing,
    rows: np.ndarray,
    fold: str,
    decision: Decision,
    novelty: OutOfDistributionDetector,
    score: Scorer,
    heat: Heater | None,
) -> Answers:
    found = verdicts(decision, novelty, *score(rows), study.outlined[rows] | (not framing.needs_lungs))
    chosen, sampled, maps = rows[:0], rows[:0], np.zeros(0)
    if heat:
        wrong = worst_mistakes(study.labels[rows], found.probabilities, found.labels)
        sampled = np.random.default_rng(0).permutation(len(rows))[: min(64, max(12, round(HEAT_SAMPLE * len(rows))))]
        chosen = np.union1d(wrong, sampled)
        parts = np.array_split(chosen, max(1, len(chosen) // 8))
        maps = np.concatenate([heat(rows[part])[np.arange(len(part)), found.labels[part]] for part in parts])
    return Answers(
        rows,
        np.full(len(rows), fold),
        found.probabilities,
        found.labels,
        np.array(found.reasons),
        rows[chosen],
        maps,
        np.isin(chosen, sampled),
    )


def worst_mistakes(truth: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    wrong = np.flatnonzero(truth != predicted)
    return wrong[np.argsort(probabilities[wrong, truth[wrong]], kind="stable")[:MISTAKES]]
