"""Scores within each site and subgroup with tests of their gaps, and drawing samples that keep rare classes whole."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hilum.evaluation.differences import between_groups, with_p_value
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import (
    OneAgainstRest,
    Scores,
    against_rest,
    brief_score_of,
    leading_names,
    main_scores,
    names_with_curves,
    sampler_for,
)
from hilum.evaluation.resampling import Resampler, mean

AGE_BANDS = {"under 18": 0, "18 to 39": 18, "40 to 64": 40, "65 and over": 65}
FEWEST_PATIENTS = 5  # for a site to be scored on its own, and for a group's score to be tested
MOST_SITES = 10
SMALLER_SITES = "(smaller sites together)"
RARER_VALUES = "(rarer values together)"
QUARTILES = (0.25, 0.5, 0.75)

Grouping = tuple[np.ndarray, Sequence[str]]  # each film's value, and the values to score, in order


def within_groups(
    table: pd.DataFrame, held: HeldOut, *, seed: int = 0, by: Mapping[str, np.ndarray] | None = None
) -> dict[str, Any]:
    """`sites` (name → scores), `subgroups` (column → value → scores), `site_gaps` and `subgroup_gaps`.

    Row i of the table describes prediction i. `by` has further columns, as text. A column with fewer than two known
    values is left out.
    """
    sex, view, sites = (table[column].fillna("").to_numpy(str) for column in ("sex", "view", "site"))
    ages = np.nan_to_num(table["age"].to_numpy(float), nan=-1)
    bands = np.array(["", *AGE_BANDS])[np.digitize(ages, list(AGE_BANDS.values()))]
    columns: dict[str, Grouping] = {
        "sex": (sex, _largest(sex, held.groups, 1)),
        "age": (bands, list(AGE_BANDS)),
        "view": (view, _largest(view, held.groups, 1)),
    }
    columns |= {name: _grouping_of(values, held.groups) for name, values in (by or {}).items() if name not in columns}
    large = _largest(sites, held.groups, FEWEST_PATIENTS)
    pooled = np.where(np.isin(sites, [*large, ""]), sites, SMALLER_SITES)

    subgroups = {column: _score_each(held, grouping, seed) for column, grouping in columns.items()}
    site_scores, site_gaps = _score_each(held, (pooled, [*large, SMALLER_SITES]), seed)
    return {
        "sites": site_scores,
        "subgroups": {column: scores for column, (scores, _) in subgroups.items() if scores},
        "site_gaps": site_gaps,
        "subgroup_gaps": {column: gaps for column, (_, gaps) in subgroups.items() if gaps},
    }


def _score_each(held: HeldOut, grouping: Grouping, seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each group's scores, and the gaps between the groups."""
    values, names = grouping
    members = {name: values == name for name in names if name and (values == name).any()}
    if len(members) < 2:
        return {}, {}
    everyone, scores, draws = sampler_for(held, seed), {}, {}
    for name, rows in members.items():
        sampler, own = everyone.within(rows), held.select(rows)
        each = against_rest(own)
        by_name = [main_scores(sampler, one) for one in each]
        scores[name] = brief_score_of(sampler, own, by_name)
        draws[name] = [_testable(sampler, *pair) for pair in zip(each, by_name, strict=True)]
    gaps = {key: _clearest_gap(draws, key, held) for key in ("auc", "sensitivity", "specificity")}
    return scores, {key: gap for key, gap in gaps.items() if gap}


def _testable(sampler: Resampler, one: OneAgainstRest, scores: Scores) -> Scores:
    """Resampling shows too little spread among few patients, and a mean over many rare classes would cry wolf.

    So the draws are widened to undo that bias, and a score that rests on a handful of patients is not tested.
    """
    having, lacking = sampler.patients_among(one.wanted), sampler.patients_among(one.others)
    testable: Scores = dict.fromkeys(scores)
    for key, patients in {"sensitivity": having, "specificity": lacking, "auc": min(having, lacking)}.items():
        if (draws := scores[key]) and patients >= FEWEST_PATIENTS:
            value, widening = draws.scores[0], np.sqrt((patients + 1) / (patients - 1))
            testable[key] = replace(draws, scores=value + widening * (draws.scores - value))
    return testable


def _clearest_gap(groups: Mapping[str, list[Scores]], key: str, held: HeldOut) -> dict[str, Any] | None:
    """The pair of groups with the least p-value. That and its interval allow for the number of pairs."""
    names = names_with_curves(held.task) if key == "auc" else leading_names(held)
    gaps = {}
    for first, second in itertools.permutations(groups, 2):
        # Only classes or findings that both groups have are compared.
        gap = mean(between_groups(groups[first][name][key], groups[second][name][key]) for name in names)
        if gap and gap.scores[0] >= 0 and (second, first) not in gaps:
            gaps[first, second] = gap
    if not gaps:
        return None
    higher, lower = min(gaps, key=lambda pair: (with_p_value(gaps[pair])["p"], -gaps[pair].scores[0]))
    return {**with_p_value(gaps[higher, lower], len(gaps)), "higher": higher, "lower": lower, "pairs": len(gaps)}


def _grouping_of(values: np.ndarray, groups: np.ndarray) -> Grouping:
    """The commonest values of a column; or its quarters, if it holds many different numbers."""
    numbers = pd.to_numeric(pd.Series(values).str.replace(",", "."), errors="coerce").to_numpy(float)
    known = values != ""
    if len(set(values[known])) > MOST_SITES and np.isfinite(numbers[known]).all():
        cuts = np.unique([float(f"{cut:.3g}") for cut in np.quantile(numbers[known], QUARTILES)])
        spans = [f"over {low:g}, up to {high:g}" for low, high in itertools.pairwise(cuts)]
        names = [f"up to {cuts[0]:g}", *spans, f"over {cuts[-1]:g}"]
        return np.where(known, np.array(names)[np.searchsorted(cuts, np.nan_to_num(numbers))], ""), names
    # A value that few patients share may be a name or an id, and its scores would say little.
    common = _largest(values, groups, FEWEST_PATIENTS)
    return np.where(np.isin(values, [*common, ""]), values, RARER_VALUES), [*common, RARER_VALUES]


def even_sample(truth: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """At most `most` rows, in order, taken from the classes in turn so that rare ones are kept whole."""
    return np.sort(in_turn(truth, random)[:most])


def in_turn(truth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Every row, taken at random from each class in turn."""
    shuffled = random.permutation(len(truth))
    turn = pd.Series(truth[shuffled]).groupby(truth[shuffled]).cumcount().to_numpy()
    return shuffled[np.argsort(turn, kind="stable")]


def _largest(values: np.ndarray, groups: np.ndarray, fewest: int) -> list[str]:
    """The known values that have at least `fewest` patients, most first."""
    patients = pd.Series(groups).groupby(values).nunique().sort_values(ascending=False, kind="stable")
    return [str(name) for name, count in patients.items() if name and count >= fewest][:MOST_SITES]
