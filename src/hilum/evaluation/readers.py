"""The model against human readers, on the films that each of them read."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hilum.evaluation.differences import between_groups, with_p_value
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import OneAgainstRest, Scores, against_rest, leading_names, sampler_for
from hilum.evaluation.resampling import Draws, Resampler, difference, interval, mean
from hilum.evaluation.task import UNKNOWN, Task

COMPARED = ("sensitivity", "specificity")
MATCHED = "specificity_at_same_sensitivity"
FEWEST_FOR_MAJORITY = 3  # readers


def against_readers(held: HeldOut, reads: Mapping[str, np.ndarray], seed: int = 0) -> dict[str, Any]:
    """`reads` has each reader's labels, shaped as the model's, and UNKNOWN where they gave none.

    Patients are resampled and readers are not, so the results are about these readers.
    """
    task, sampler = held.task, sampler_for(held, seed)
    reads = {name: np.where(held.targets == UNKNOWN, UNKNOWN, labels) for name, labels in reads.items()}
    model = against_rest(held)
    draws = {name: _each_name(sampler, task, model, labels) for name, labels in reads.items()}
    kappas = {name: _kappa(sampler, labels, held.labels) for name, labels in reads.items()}
    was_read = {name: (labels != UNKNOWN).any(1) for name, labels in reads.items()}

    def entry(by_name: list[Scores], kappa: Draws | None, films: np.ndarray) -> dict[str, Any]:
        overall = {key: mean(by_name[name][key] for name in leading_names(held)) for key in by_name[0]}
        return {
            "images": int(films.sum()),
            "patients": sampler.patients_among(films),
            **_stated(overall),
            "kappa_with_model": interval(kappa, floor=-1),
            "per_class": {name: _stated(scores) for name, scores in zip(task.names, by_name, strict=True)},
        }

    average = [
        {key: _over_readers(reader[key] for reader in readers) for key in readers[0]}
        for readers in zip(*draws.values(), strict=True)
    ]
    between = _over_readers(_kappa(sampler, *pair) for pair in itertools.combinations(reads.values(), 2))
    return {
        "each": {name: entry(draws[name], kappas[name], was_read[name]) for name in reads},
        "mean": entry(average, _over_readers(kappas.values()), np.any(list(was_read.values()), axis=0)),
        "kappa": interval(between, floor=-1),
        "majority_matches_labels": _majority_matches(held.targets, list(reads.values())),
    }


def _each_name(sampler: Resampler, task: Task, model: Sequence[OneAgainstRest], labels: np.ndarray) -> list[Scores]:
    called, by_name = task.indicators(labels) == 1, []
    for name, one in enumerate(model):
        was_read = labels[:, name if task.findings else 0] != UNKNOWN
        wanted, others = one.wanted & was_read, one.others & was_read
        scores: Scores = {
            "sensitivity": sampler.share(wanted & called[:, name], wanted),
            "specificity": sampler.share(others & ~called[:, name], others),
            "model_sensitivity": sampler.share(wanted & one.called, wanted),
            "model_specificity": sampler.share(others & ~one.called, others),
            f"model_{MATCHED}": None,
        }
        if found := scores["sensitivity"]:
            scores[f"model_{MATCHED}"] = sampler.specificity_at(found.scores, wanted, one.probability, others)
        for key in COMPARED:
            scores[f"difference_{key}"] = difference(scores[f"model_{key}"], scores[key])
        # The model's threshold has an imaginary patient that the reader's specificity lacks.
        scores[f"difference_{MATCHED}"] = between_groups(scores[f"model_{MATCHED}"], scores["specificity"])
        by_name.append(scores)
    return by_name


def _stated(scores: Scores) -> dict[str, Any]:
    return {
        **{key: interval(scores[key]) for key in COMPARED},
        "model": {key: interval(scores[f"model_{key}"]) for key in (*COMPARED, MATCHED)},
        "difference": {key: with_p_value(scores[f"difference_{key}"]) for key in (*COMPARED, MATCHED)},
    }


def _over_readers(parts: Iterable[Draws | None]) -> Draws | None:
    """The mean. Readers share their patients, so the imaginary one is read by them all."""
    known = [(part.scores, part.down, part.up) for part in parts if part is not None]
    return Draws(*np.mean(known, axis=0)) if known else None


def _kappa(sampler: Resampler, first: np.ndarray, second: np.ndarray) -> Draws | None:
    """Cohen's kappa on the films that both labelled. With findings, it is their mean."""
    kappas = []
    for one, two in zip(first.T, second.T, strict=True):
        both = (one != UNKNOWN) & (two != UNKNOWN)
        options = np.union1d(one[both], two[both])
        agreement = sampler.share(both & (one == two), both)
        if agreement is None or len(options) < 2:
            continue
        pairs = [sampler.total(both & (one == option)) * sampler.total(both & (two == option)) for option in options]
        by_chance = np.sum(pairs, axis=0) / sampler.total(both) ** 2
        room = np.maximum(1 - by_chance, 1e-9)
        kappas.append(Draws((agreement.scores - by_chance) / room, agreement.down / room, agreement.up / room))
    return mean(kappas)


def _majority_matches(targets: np.ndarray, reads: list[np.ndarray]) -> float | None:
    """How often most readers gave the data's own label. Nearly always means that the labels may be their vote."""
    readers = (np.array(reads) != UNKNOWN).sum(0)
    voted = readers >= FEWEST_FOR_MAJORITY
    right = (np.array(reads) == targets).sum(0)
    return float((2 * right >= readers)[voted].mean()) if voted.any() else None
