"""Differences between two scores, each with an interval and a p-value that agree with one another."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import Scores, against_rest, brier, leading_names, main_scores, names_with_curves
from hilum.evaluation.resampling import Draws, Resampler, difference, interval, mean
from hilum.evaluation.task import UNKNOWN

LEVEL = 0.05
# Two models mostly misread the same patients, so the imaginary patient counts for little in a difference of AUCs.
PAIRED_AUC_PULL = 0.1


def tested(gap: Draws | None, comparisons: int = 1) -> dict[str, Any]:
    """`{value, low, high, p}`, with Bonferroni's correction for this many comparisons.

    Each end's draws are taken to be normal, so that a p-value can be smaller than one in the number of draws.
    The interval leaves out zero just when p is under 0.05.
    """
    if gap is None:
        return {**interval(None), "p": None}
    value = float(gap.scores[0])
    lowest, highest = value - gap.down[1:].mean(), value + gap.up[1:].mean()
    spread_below = max((gap.scores - gap.down)[1:].std(ddof=1), 1e-12)
    spread_above = max((gap.scores + gap.up)[1:].std(ddof=1), 1e-12)
    reach = ndtri(1 - LEVEL / 2 / comparisons)
    one_sided = min(ndtr(-lowest / spread_below), ndtr(highest / spread_above))
    return {
        "value": value,
        "low": float(max(lowest - reach * spread_below, -1)),
        "high": float(min(highest + reach * spread_above, 1)),
        "p": float(min(2 * one_sided * comparisons, 1)),
    }


def between_groups(first: Draws | None, second: Draws | None) -> Draws | None:
    """First minus second, for two different sets of films. Each has an imaginary patient of its own."""
    if first is None or second is None:
        return None
    return Draws(first.scores - second.scores, first.down + second.up, first.up + second.down)


def against(this: HeldOut, other: HeldOut, seed: int = 0) -> dict[str, Any]:
    """This model minus the other, which answer the same task for the same films in the same order."""
    task, sampler = this.task, Resampler(this.groups, seed)
    ours, theirs = (_scores_by_name(sampler, held) for held in (this, other))
    gaps = [{key: difference(one[key], two[key]) for key in one} for one, two in zip(ours, theirs, strict=True)]

    def overall(by_name: list[Scores], key: str) -> Draws | None:
        return mean(by_name[name][key] for name in (names_with_curves(task) if key == "auc" else leading_names(task)))

    recalls = ("sensitivity", "specificity") if task.findings else ("sensitivity",)
    accuracies = (_accuracies(sampler, held) for held in (this, other))
    return {
        "images": len(this),
        "patients": sampler.patients,
        **{key: tested(overall(gaps, key)) for key in gaps[0]},
        "balanced_accuracy": tested(mean(gap[key] for gap in gaps for key in recalls)),
        "accuracy": tested(mean(map(difference, *accuracies))),
        "this": {key: interval(overall(ours, key))["value"] for key in gaps[0]},
        "other": {key: interval(overall(theirs, key))["value"] for key in gaps[0]},
        "per_class": {
            name: {key: tested(draws) for key, draws in gap.items()} for name, gap in zip(task.names, gaps, strict=True)
        },
    }


def _scores_by_name(sampler: Resampler, held: HeldOut) -> list[Scores]:
    return [main_scores(sampler, one, PAIRED_AUC_PULL) | {"brier": brier(sampler, one)} for one in against_rest(held)]


def _accuracies(sampler: Resampler, held: HeldOut) -> list[Draws | None]:
    known = held.targets != UNKNOWN
    return list(map(sampler.share, np.transpose(known & (held.labels == held.targets)), known.T))
