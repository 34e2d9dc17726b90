"""The shortcut audit: how well the label can be guessed without looking at the lungs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from hilum.data.stratified import stratified_group_split
from hilum.evaluation import probes
from hilum.evaluation.groups import even_sample
from hilum.evaluation.resampling import Resampler, interval
from hilum.stack import Stack

LIMIT = 0.7  # the AUC that a probe must lie wholly above to be a shortcut
MOST_IMAGES = 2000
FEWEST_PATIENTS = 8  # of a class, for it to be probed
FEWEST_AT_SITE = 5
ACCIDENT = 0.01  # a one-class site counts when chance would explain it less often than this
FOLDS, TREES, FEATURES_PER_CLASS = 3, 32, 48


def audit(table: pd.DataFrame, pixels: Stack, masks: Stack, classes: Sequence[str], *, seed: int = 0) -> dict[str, Any]:
    """`verdict`, each of `probes` with its AUC, and label against site; docs/report.md lists the keys.

    Row i of the table describes row i of both stacks.
    """
    random = np.random.default_rng(seed)
    real = np.flatnonzero(~table["synthetic"].to_numpy(bool) & table["label"].isin(classes).to_numpy())
    table = table.iloc[real]
    patients = table.groupby("label")["group"].nunique()
    probed = [name for name in classes if patients.get(name, 0) >= FEWEST_PATIENTS]
    truth = pd.Index(probed).get_indexer(table["label"])
    rows = np.flatnonzero((truth >= 0) & (len(probed) > 1))
    rows = rows[even_sample(truth[rows], MOST_IMAGES, random)]
    truth, groups = truth[rows], table["group"].to_numpy()[rows]

    results = {}
    if len(rows):
        border, outside = probes.surroundings(pixels.select(real[rows]), masks.select(real[rows]))
        shown = {
            "file_facts": probes.file_facts(table.iloc[rows]),
            "metadata": probes.metadata(table.iloc[rows]),
            "border": border,
            "outside_lungs": outside,
        }
        folds = stratified_group_split(groups, truth, np.zeros_like(truth), [1 / FOLDS] * FOLDS, random)
        sampler = Resampler(groups, seed)
        for name, features in shown.items():
            varying = features[:, np.ptp(features, axis=0) > 0].astype(np.float32)
            if varying.size or name != "metadata":
                results[name] = _judge(_guess(varying, truth, folds, seed), truth, probed, sampler)

    sites = _sites(table, classes)
    one_class = [name for name, site in sites.items() if site["one_class"]]
    too_few = [name for name in classes if name not in probed]
    if one_class or any(probe["low"] > LIMIT for probe in results.values()):
        verdict = "shortcut"
    elif results and not too_few and all(probe["high"] < LIMIT for probe in results.values()):
        verdict = "clear"
    else:
        verdict = "inconclusive"
    return {
        "verdict": verdict,
        "limit": LIMIT,
        "images": len(rows),
        "patients": len(np.unique(groups)),
        "probes": results,
        "too_few": too_few,
        "sites": sites,
        "one_class_sites": one_class,
    }


def _guess(features: np.ndarray, truth: np.ndarray, folds: np.ndarray, seed: int) -> np.ndarray:
    """Each film's class probabilities from trees that never saw its patient."""
    guesses = np.zeros((len(truth), truth.max() + 1))
    if not features.size:
        return guesses
    for fold in range(FOLDS):
        known, asked = features[folds != fold], features[folds == fold]
        labels = truth[folds != fold]
        telling = _most_telling(known, labels)
        trees = ExtraTreesClassifier(
            TREES, min_samples_leaf=3, max_features=0.25, class_weight="balanced", random_state=seed % 2**32
        ).fit(known[:, telling], labels)
        guesses[np.ix_(folds == fold, trees.classes_)] = trees.predict_proba(asked[:, telling])
    return guesses


def _most_telling(features: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The columns that set each class apart most. Trees alone would seldom try a marker's one cell."""
    standard = (features - features.mean(0)) / (features.std(0) + 1e-6)
    gaps = [np.abs(standard[truth == c].mean(0)) for c in np.unique(truth)]
    return np.unique([np.argsort(-gap)[:FEATURES_PER_CLASS] for gap in gaps])


def _judge(guesses: np.ndarray, truth: np.ndarray, classes: Sequence[str], sampler: Resampler) -> dict[str, Any]:
    """With more than two classes, the AUC of the one that decides the verdict: a mean would hide it."""

    def against_rest(c: int) -> dict[str, Any]:
        # Cross-validated guesses are not independent, so with less pull a small class raises false alarms.
        return interval(sampler.auc(truth == c, guesses[:, c], pull=1))

    if len(classes) == 2:
        return {**against_rest(1), "class": None}
    each = {name: against_rest(c) for c, name in enumerate(classes)}
    end = "low" if any(auc["low"] > LIMIT for auc in each.values()) else "high"
    worst = max(each, key=lambda name: each[name][end])
    return {**each[worst], "class": worst, "per_class": each}


def _sites(table: pd.DataFrame, classes: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Label against site, largest first."""
    shares = table.drop_duplicates(["group", "label"])["label"].value_counts(normalize=True)
    named = table[table["site"].fillna("") != ""]
    patients = named.groupby("site")["group"].nunique().sort_values(ascending=False, kind="stable")
    images = named.groupby(["site", "label"]).size().to_dict()
    tries = (patients >= FEWEST_AT_SITE).sum()
    sites = {}
    for site, count in patients.items():
        counts = {name: int(images.get((site, name), 0)) for name in classes}
        held = [name for name in classes if counts[name]]
        telling = len(held) == 1 and count >= FEWEST_AT_SITE and tries * shares[held[0]] ** count < ACCIDENT
        sites[str(site)] = {"images": counts, "patients": int(count), "one_class": bool(telling)}
    return sites
