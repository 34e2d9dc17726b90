"""Scores within each site and subgroup, and on sites that a classifier has never seen."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hilum.evaluation.metrics import score

AGE_BANDS = {"under 18": 0, "18 to 39": 18, "40 to 64": 40, "65 and over": 65}
FEWEST_PATIENTS = 5  # for a site to be scored on its own
MOST_SITES = 10
MOST_TRAINING_IMAGES = 1500
SMALLER_SITES = "(smaller sites together)"
KEPT = ("images", "patients", "accuracy", "balanced_accuracy", "auc", "sensitivity", "specificity")


def within_groups(
    table: pd.DataFrame,
    truth: np.ndarray,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    classes: Sequence[str],
    *,
    positive: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """`sites` (name → scores) and `subgroups` (sex, age, view → value → scores), to merge into the metrics.

    Row i of the table describes prediction i. A column with fewer than two known values is left out.
    """
    groups = table["group"].to_numpy()

    def each(values: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
        members = {name: values == name for name in names if name and (values == name).any()}
        if len(members) < 2:
            return {}
        return {
            name: _brief(truth[own], probabilities[own], predicted[own], groups[own], classes, positive, seed)
            for name, own in members.items()
        }

    sex, view, sites = (table[column].fillna("").to_numpy(str) for column in ("sex", "view", "site"))
    ages = np.nan_to_num(table["age"].to_numpy(float), nan=-1)
    bands = np.array(["", *AGE_BANDS])[np.digitize(ages, list(AGE_BANDS.values()))]
    subgroups = {
        "sex": each(sex, _largest(sex, groups, 1)),
        "age": each(bands, list(AGE_BANDS)),
        "view": each(view, _largest(view, groups, 1)),
    }
    large = _largest(sites, groups, FEWEST_PATIENTS)
    pooled = np.where(np.isin(sites, [*large, ""]), sites, SMALLER_SITES)
    return {
        "sites": each(pooled, [*large, SMALLER_SITES]),
        "subgroups": {column: scores for column, scores in subgroups.items() if scores},
    }


def sites_held_out(
    features: np.ndarray,
    truth: np.ndarray,
    sites: Sequence[str] | np.ndarray,
    groups: np.ndarray,
    classes: Sequence[str],
    *,
    positive: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Site → the scores there of a logistic regression fitted on the patients of everywhere else.

    A site is passed over when it is small, or when the rest lack one of its classes.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    names, random, results = np.asarray(sites, str), np.random.default_rng(seed), {}
    for site in _largest(names, groups, FEWEST_PATIENTS):
        held = names == site
        rest = np.flatnonzero(~np.isin(groups, groups[held]))
        if len(np.unique(truth[rest])) < 2 or not np.isin(truth[held], truth[rest]).all():
            continue
        rest = rest[even_sample(truth[rest], MOST_TRAINING_IMAGES, random)]
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.05, class_weight="balanced", tol=1e-3))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(features[rest], truth[rest])
        guesses = np.zeros((held.sum(), len(classes)))
        guesses[:, model.classes_] = model.predict_proba(features[held])
        results[site] = _brief(truth[held], guesses, guesses.argmax(1), groups[held], classes, positive, seed)
    return results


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


def _brief(
    truth: np.ndarray,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    groups: np.ndarray,
    classes: Sequence[str],
    positive: int | None,
    seed: int,
) -> dict[str, Any]:
    scores = score(truth, probabilities, predicted, groups, classes, positive=positive, seed=seed)
    counts = {name: own["images"] for name, own in scores["per_class"].items()}
    return {**{key: scores[key] for key in KEPT}, "classes": counts}
