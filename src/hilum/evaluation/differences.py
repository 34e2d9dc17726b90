"""Differences between two scores, each with an interval and a p-value that agree with one another."""

from typing import Any

from scipy.special import ndtr, ndtri

from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import (
    Scores,
    accuracies,
    against_rest,
    brier,
    leading_names,
    main_scores,
    names_with_curves,
    recalls,
)
from hilum.evaluation.resampling import Draws, Resampler, difference, interval, mean

LEVEL = 0.05
# Two models mostly misread the same patients, so the imaginary patient counts for less in a difference of AUCs.
PAIRED_AUC_SHARE = 0.4

Parts = dict[str, list[Draws | None]]  # for each score, the parts that it is the mean of


def with_p_value(gap: Draws | None, comparisons: int = 1) -> dict[str, Any]:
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
    """First minus second, where each has an imaginary patient of its own, as two groups of patients do."""
    if first is None or second is None:
        return None
    return Draws(first.scores - second.scores, first.down + second.up, first.up + second.down)


def against(this: HeldOut, other: HeldOut, seed: int = 0) -> dict[str, Any]:
    """This model minus the other, which answer the same task for the same films in the same order."""
    task, sampler = this.task, Resampler(this.groups, seed)
    ours, theirs = (_scores_by_name(sampler, held) for held in (this, other))
    overall = [_overall(sampler, held, by_name) for held, by_name in ((this, ours), (other, theirs))]
    each = (
        [{key: [draws] for key, draws in scores.items()} for scores in pair] for pair in zip(ours, theirs, strict=True)
    )
    return {
        "images": len(this),
        "patients": sampler.patients,
        "curves": len(names_with_curves(task)),
        **_compared(*overall),
        "per_class": {name: _compared(*pair) for name, pair in zip(task.names, each, strict=True)},
    }


def _compared(ours: Parts, theirs: Parts) -> dict[str, Any]:
    gaps = {key: mean(map(difference, ours[key], theirs[key])) for key in ours}
    if gap := gaps["auc"]:
        gaps["auc"] = Draws(gap.scores, PAIRED_AUC_SHARE * gap.down, PAIRED_AUC_SHARE * gap.up)
    return {
        **{key: with_p_value(gap) for key, gap in gaps.items()},
        "this": {key: interval(mean(parts)) for key, parts in ours.items()},
        "other": {key: interval(mean(parts)) for key, parts in theirs.items()},
    }


def _overall(sampler: Resampler, held: HeldOut, by_name: list[Scores]) -> Parts:
    leading = [by_name[name] for name in leading_names(held)]
    return {
        **{key: [scores[key] for scores in leading] for key in by_name[0]},
        "auc": [by_name[name]["auc"] for name in names_with_curves(held.task)],
        "balanced_accuracy": recalls(held, by_name),
        "accuracy": accuracies(sampler, held),
    }


def _scores_by_name(sampler: Resampler, held: HeldOut) -> list[Scores]:
    return [main_scores(sampler, one) | {"brier": brier(sampler, one)} for one in against_rest(held)]
