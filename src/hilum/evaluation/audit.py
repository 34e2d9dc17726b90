"""The shortcut audit: how well the label can be guessed without looking at the lungs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from hilum.data.stratified import stratified_group_split
from hilum.evaluation import probes
from hilum.evaluation.groups import even_sample
from hilum.evaluation.resampling import FEWEST_DRAWS, Resampler, interval
from hilum.evaluation.task import UNKNOWN, Task
from hilum.stack import Stack

LIMIT = 0.7  # the AUC that a probe must lie wholly above to be a shortcut
MOST_IMAGES = 2000
FEWEST_PATIENTS = 8  # of a class, for it to be probed
FEWEST_AT_SITE = 5
ACCIDENT = 0.01  # a one-class site counts when chance would explain it less often than this
FOLDS, TREES, TELLING_FEATURES, MOST_FEATURES = 3, 32, 48, 192


@dataclass(frozen=True, eq=False)
class Audited:
    """The films to audit. All but `task` are aligned row by row, and none of the films is synthetic."""

    task: Task
    targets: np.ndarray
    table: pd.DataFrame
    pixels: Stack
    masks: Stack

    @property
    def groups(self) -> np.ndarray:
        return self.table["group"].to_numpy()

    def select(self, rows: np.ndarray) -> "Audited":
        table, pixels, masks = self.table.iloc[rows], self.pixels.select(rows), self.masks.select(rows)
        return Audited(self.task, self.targets[rows], table, pixels, masks)


def audit(films: Audited, *, seed: int = 0) -> dict[str, Any]:
    """`verdict`, each of `probes` with its AUC, and label against site; docs/report.md lists the keys."""
    random = np.random.default_rng(seed)
    probed = _names_to_probe(films)
    sample = _sample(films, probed, MOST_IMAGES, random)
    results = dict(_probe_results(sample, probed, random, seed))
    sites = _label_against_site(films)
    one_class = [name for name, site in sites.items() if site["one_class"]]
    # A finding that the data never labels is not scored, so no shortcut can flatter it.
    labelled = (films.task.indicators(films.targets) != UNKNOWN).any(0)
    too_few = [name for index, name in enumerate(films.task.names) if labelled[index] and index not in probed]
    if one_class or any(probe["low"] > LIMIT for probe in results.values()):
        verdict = "shortcut"
    elif results and not too_few and all(probe["high"] < LIMIT for probe in results.values()):
        verdict = "clear"
    else:
        verdict = "inconclusive"
    return {
        "verdict": verdict,
        "limit": LIMIT,
        "images": len(sample.table),
        "patients": len(np.unique(sample.groups)),
        "probes": results,
        "too_few": too_few,
        "sites": sites,
        "one_class_sites": one_class,
    }


def has_shortcut(films: Audited, *, most_images: int, seed: int = 0) -> bool:
    """Whether `audit` would say `shortcut`. This stops at the first one that it finds."""
    if any(site["one_class"] for site in _label_against_site(films).values()):
        return True
    random = np.random.default_rng(seed)
    probed = _names_to_probe(films)
    sample = _sample(films, probed, most_images, random)
    return any(result["low"] > LIMIT for _, result in _probe_results(sample, probed, random, seed, FEWEST_DRAWS))


def _names_to_probe(films: Audited) -> list[int]:
    """The classes or findings that have enough patients."""
    truth = films.task.indicators(films.targets)
    return [c for c, column in enumerate(truth.T) if len(np.unique(films.groups[column == 1])) >= FEWEST_PATIENTS]


def _sample(films: Audited, probed: list[int], most: int, random: np.random.Generator) -> Audited:
    strata = films.task.strata(films.targets)
    if films.task.findings:
        rows = np.arange(len(strata) if probed else 0)
    else:
        rows = np.flatnonzero(np.isin(strata, probed) & (len(probed) > 1))
    return films.select(rows[even_sample(strata[rows], most, random)])


def _probe_results(
    films: Audited, probed: list[int], random: np.random.Generator, seed: int, draws: int | None = None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each probe's name and AUC, the quickest probes first."""
    if not len(films.table):
        return
    strata = np.unique(films.task.strata(films.targets), return_inverse=True)[1]
    truth = films.task.indicators(films.targets)[:, probed]
    folds = stratified_group_split(films.groups, strata, np.zeros_like(strata), [1 / FOLDS] * FOLDS, random)
    sampler = Resampler(films.groups, seed, FEWEST_DRAWS if films.task.findings else draws)
    names = [films.task.names[c] for c in probed]
    for probe, features in _probe_features(films):
        varying = features[:, np.ptp(features, axis=0) > 0].astype(np.float32)
        if varying.size or probe != "metadata":
            guesses = _out_of_fold_guesses(varying, truth, folds, films.task.findings, seed)
            if result := _judged(guesses, truth, names, films.task.findings, sampler):
                yield probe, result


def _probe_features(films: Audited) -> Iterator[tuple[str, np.ndarray]]:
    yield "file_facts", probes.file_facts(films.table)
    yield "metadata", probes.metadata(films.table)
    yield from zip(("border", "outside_lungs"), probes.surroundings(films.pixels, films.masks), strict=True)


def _out_of_fold_guesses(
    features: np.ndarray, truth: np.ndarray, folds: np.ndarray, findings: bool, seed: int
) -> np.ndarray:
    """A score for each film and name, from trees that never saw the film's patient."""
    guesses = np.zeros(truth.shape)
    if not features.size:
        return guesses
    options: dict[str, Any] = {"min_samples_leaf": 3, "max_features": 0.25, "random_state": seed % 2**32}
    for fold in range(FOLDS):
        asked = folds == fold
        columns = _most_telling(features[~asked], truth[~asked])
        known_features, asked_features = features[~asked][:, columns], features[asked][:, columns]
        if findings:  # one forest for all of them, in which each counts the same
            present = truth[~asked] == 1
            forest = ExtraTreesRegressor(TREES, **options)
            forest.fit(known_features, (present / (present.std(0) + 1e-6)).squeeze())
            guesses[asked] = forest.predict(asked_features).reshape(asked.sum(), -1)
        else:
            forest = ExtraTreesClassifier(TREES, class_weight="balanced", **options)
            forest.fit(known_features, truth[~asked].argmax(1))
            guesses[np.ix_(asked, forest.classes_)] = forest.predict_proba(asked_features)
    return guesses


def _most_telling(features: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The columns that set each name apart most. Trees alone would seldom try a marker's one cell."""
    standard = (features - features.mean(0)) / (features.std(0) + 1e-6)
    gaps = [np.abs(standard[column == 1].mean(0)) for column in truth.T if (column == 1).any()]
    each = min(TELLING_FEATURES, max(1, MOST_FEATURES // len(gaps)))
    return np.unique([np.argsort(-gap)[:each] for gap in gaps])


def _judged(
    guesses: np.ndarray, truth: np.ndarray, names: list[str], findings: bool, sampler: Resampler
) -> dict[str, Any] | None:
    """Where there are several AUCs, the one that decides the verdict: a mean would hide it."""

    def auc_of(c: int) -> dict[str, Any]:
        # Cross-validated guesses are not independent, so with less pull a small class raises false alarms.
        wanted = truth[:, c] == 1
        return interval(sampler.auc(wanted, guesses[:, c], pull=1, others=~wanted & (truth[:, c] != UNKNOWN)))

    if len(names) == 2 and not findings:
        return {**auc_of(1), "class": None}
    each = {name: auc for c, name in enumerate(names) if (auc := auc_of(c))["value"] is not None}
    if not each:
        return None
    end = "low" if any(auc["low"] > LIMIT for auc in each.values()) else "high"
    worst = max(each, key=lambda name: each[name][end])
    return {**each[worst], "class": worst, "per_class": each}


def _label_against_site(films: Audited) -> dict[str, dict[str, Any]]:
    """Largest site first."""
    names, sites = films.task.names, films.table["site"].fillna("").to_numpy(str)
    has = films.task.indicators(films.targets) == 1
    patients_with = np.array([len(np.unique(films.groups[column])) for column in has.T])
    patients = pd.Series(films.groups).groupby(sites).nunique().drop("", errors="ignore")
    images = pd.DataFrame(has).groupby(sites).sum()
    chances_to_occur = (patients >= FEWEST_AT_SITE).sum()

    found = {}
    for site, count in patients.sort_values(ascending=False, kind="stable").items():
        counts, one_class = images.loc[site].to_numpy(), False
        if np.count_nonzero(counts) == 1 and count >= FEWEST_AT_SITE and not films.task.findings:
            share = patients_with[counts.argmax()] / patients_with.sum()
            one_class = bool(chances_to_occur * share**count < ACCIDENT)
        by_name = dict(zip(names, counts.tolist(), strict=True))
        found[str(site)] = {"images": by_name, "patients": int(count), "one_class": one_class}
    return found
