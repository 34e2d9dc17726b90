"""Scores within each site and subgroup, and drawing samples that keep rare classes whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import brief_score

AGE_BANDS = {"under 18": 0, "18 to 39": 18, "40 to 64": 40, "65 and over": 65}
FEWEST_PATIENTS = 5  # for a site to be scored on its own
MOST_SITES = 10
SMALLER_SITES = "(smaller sites together)"


def within_groups(table: pd.DataFrame, held: HeldOut, *, seed: int = 0) -> dict[str, Any]:
    """`sites` (name → scores) and `subgroups` (sex, age, view → value → scores), to merge into the metrics.

    Row i of the table describes prediction i. A column with fewer than two known values is left out.
    """

    def score_each(values: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
        members = {name: values == name for name in names if name and (values == name).any()}
        if len(members) < 2:
            return {}
        return {name: brief_score(held.select(rows), seed) for name, rows in members.items()}

    sex, view, sites = (table[column].fillna("").to_numpy(str) for column in ("sex", "view", "site"))
    ages = np.nan_to_num(table["age"].to_numpy(float), nan=-1)
    bands = np.array(["", *AGE_BANDS])[np.digitize(ages, list(AGE_BANDS.values()))]
    subgroups = {
        "sex": score_each(sex, _largest(sex, held.groups, 1)),
        "age": score_each(bands, list(AGE_BANDS)),
        "view": score_each(view, _largest(view, held.groups, 1)),
    }
    large = _largest(sites, held.groups, FEWEST_PATIENTS)
    pooled = np.where(np.isin(sites, [*large, ""]), sites, SMALLER_SITES)
    return {
        "sites": score_each(pooled, [*large, SMALLER_SITES]),
        "subgroups": {column: scores for column, scores in subgroups.items() if scores},
    }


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
