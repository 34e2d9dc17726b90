"""The points of the ROC, precision-recall, decision and reliability curves, as plain lists that can be saved."""

from typing import Any

import numpy as np

from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import OneAgainstRest, against_rest, forecasts, names_with_curves
from hilum.evaluation.resampling import FEWEST_DRAWS, Resampler, interval

FALSE_ALARMS = np.linspace(0, 1, 41) ** 2  # closest together where a ROC curve is steepest
THRESHOLDS = np.r_[0.01, 0.02, 0.03, np.arange(1, 20) / 20]
MOST_POINTS = 300
DIGITS = 4


def score_curves(held: HeldOut, seed: int = 0) -> dict[str, Any]:
    """`reliability`, and under `each` the curves of every class or finding that has films on both sides."""
    if not len(held):
        return {"each": {}, "reliability": {}}
    sampler, each = Resampler(held.groups, seed, FEWEST_DRAWS), against_rest(held)
    curves = {}
    for index in names_with_curves(held.task):
        one = each[index]
        if one.wanted.any() and one.others.any():
            parts = {**_steps(one), "band": roc_band(sampler, one), "decision": net_benefit(sampler, one)}
            curves[held.task.names[index]] = {name: _as_lists(part) for name, part in parts.items()}
    return {"each": curves, "reliability": _as_lists(_reliability(held, seed))}


def sweep(wanted: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many wanted and other images reach each threshold, from the highest down."""
    order = np.argsort(-scores)
    last = np.flatnonzero(np.r_[np.diff(scores[order]) != 0, True])
    hits = wanted[order].cumsum()[last]
    return hits, last + 1 - hits


def roc_band(sampler: Resampler, one: OneAgainstRest) -> dict[str, np.ndarray]:
    """A 95 % interval for the sensitivity at each share of false alarms. It holds point by point."""
    heights = sampler.sensitivities_at(FALSE_ALARMS, one.wanted, one.probability, one.others)
    imaginary = sampler.draws(np.ones(len(heights)), one.wanted).down[:, None]  # that patient's share of the weight
    low = np.quantile((heights * (1 - imaginary))[1:], 0.025, axis=0)
    high = np.quantile((heights + imaginary * (1 - heights))[1:], 0.975, axis=0)
    return {"false_alarms": FALSE_ALARMS, "low": np.minimum(low, heights[0]), "high": np.maximum(high, heights[0])}


def net_benefit(sampler: Resampler, one: OneAgainstRest) -> dict[str, np.ndarray]:
    """True alarms for each film, less false ones at the odds of the threshold; and the same for acting on all."""
    odds, films = THRESHOLDS / (1 - THRESHOLDS), sampler.total(one.wanted | one.others)
    benefits = [
        sampler.total((one.probability >= threshold) * (one.wanted - cost * one.others)) / films
        for threshold, cost in zip(THRESHOLDS, odds, strict=True)
    ]
    draws = np.transpose(benefits)
    # The imaginary patient counts half, as a false alarm for the lower end and a true one for the upper.
    imaginary = sampler.draws(np.ones(len(draws)), one.wanted | one.others, pull=0.5).down[:, None]
    low = np.quantile((draws - imaginary * (draws + odds))[1:], 0.025, axis=0)
    high = np.quantile((draws + imaginary * (1 - draws))[1:], 0.975, axis=0)
    prevalence = one.wanted.sum() / films[0]
    everyone = prevalence - (1 - prevalence) * odds
    return {"threshold": THRESHOLDS, "model": draws[0], "low": low, "high": high, "all": everyone}


def _steps(one: OneAgainstRest) -> dict[str, dict[str, np.ndarray]]:
    known = one.wanted | one.others
    hits, alarms = sweep(one.wanted[known], one.probability[known])
    kept = np.unique(np.linspace(0, len(hits) - 1, MOST_POINTS).round().astype(int))
    hits, alarms = hits[kept], alarms[kept]
    sensitivity, precision = np.r_[0, hits / hits[-1]], hits / (hits + alarms)
    return {
        "roc": {"false_alarms": np.r_[0, alarms / alarms[-1]], "sensitivity": sensitivity},
        "precision_recall": {"sensitivity": sensitivity, "precision": np.r_[precision[0], precision]},
    }


def _reliability(held: HeldOut, seed: int) -> dict[str, np.ndarray]:
    """A point for each bin of stated probability. With findings, the forecasts of all of them are pooled."""
    each = [
        (*forecasts(one.targets[:, 0], one.probabilities, one.task.positive), one.groups) for one in held.questions()
    ]
    stated, happened, bins, groups = map(np.concatenate, zip(*each, strict=True))
    sampler = Resampler(groups, seed, FEWEST_DRAWS)
    members = [bins == number for number in np.unique(bins)]
    observed = [interval(sampler.share(happened & own, own)) for own in members]
    return {
        "stated": np.array([stated[own].mean() for own in members]),
        "share": np.array([own.mean() for own in members]),
        **{end: np.array([score[end] for score in observed]) for end in ("value", "low", "high")},
    }


def _as_lists(arrays: dict[str, np.ndarray]) -> dict[str, list[float]]:
    return {name: array.astype(float).round(DIGITS).tolist() for name, array in arrays.items()}
