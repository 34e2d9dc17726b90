"""Which images train, stop, calibrate and score a model. A group never lies in two of these."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from hilum.data.dataset import Dataset
from hilum.data.grouping import BY_FOLDER, BY_IMAGE, BY_NAME_START, BY_PATIENT, BY_ROW_ABOVE, BY_STUDY
from hilum.data.listing import some
from hilum.data.splitter import FEWEST_TO_FIT, Fold, Shares, Splitter
from hilum.errors import HilumError
from hilum.words import count

FOLDS = 5
BY_SITE = "site"
FEWEST_TO_SPLIT = FEWEST_TO_FIT + 1  # groups of a class, with one for the test
SMALLEST_SITE = 5  # patients, for a site to be held out
MOST_SITES = 10  # that an ordinary run holds out, since each costs a fit

LEAKS = "shares a patient or a near-copy with the supplied test split"
SET_ASIDE = "in the supplied test split, which is set aside"


@dataclass(frozen=True, eq=False)
class SplitPlan:
    dataset: Dataset
    folds: list[Fold]
    final: Fold | None  # under cross-validation, the refit on everything
    description: str

    @property
    def cross_validated(self) -> bool:
        return self.final is not None

    @property
    def names(self) -> list[str]:
        """Each row's part, or under cross-validation the fold that scores it. Rows that none scores are `train`."""
        names = np.full(len(self.dataset), "train", object)
        for fold in self.folds:
            if self.cross_validated:
                names[fold.test] = fold.name
            else:
                names[fold.val], names[fold.calibration], names[fold.test] = "val", "calibration", "test"
        return names.tolist()


def plan_splits(
    dataset: Dataset,
    *,
    folds: int | str | None,
    seed: int,
    test_share: float = 0.15,
    val_share: float = 0.08,
    calibration_share: float = 0.10,
    use_supplied_test: bool = True,
) -> SplitPlan:
    """`folds` is a number, "site", or None to choose. The two last shares are of what the test rows leave."""
    if (isinstance(folds, str) and folds != BY_SITE) or (isinstance(folds, int) and folds < 1):
        raise HilumError(f"--folds {folds} is not possible; give 1 for a single split, 2 or more, or site.")
    has_test = _supplied_test(dataset).any()
    if has_test and (folds is None or not use_supplied_test):
        test, groups = _supplied_test(dataset), dataset.table["group"]
        dataset = dataset.without(groups.isin(groups[test]).to_numpy() & ~test, LEAKS)
        if not use_supplied_test:
            dataset = dataset.without(_supplied_test(dataset), SET_ASIDE)
    splitter = Splitter(dataset, seed, Shares(val_share, calibration_share))
    if isinstance(folds, str):
        return _by_site(splitter)
    if has_test and use_supplied_test and folds is None:
        return _with_supplied_test(splitter)
    if folds is None:
        folds = FOLDS if splitter.is_small() else 1
    other_mend = ", or lower --folds" if folds > FEWEST_TO_SPLIT else ""
    splitter.require(splitter.real, max(folds, FEWEST_TO_SPLIT), "", other_mend)
    return _split_once(splitter, test_share) if folds == 1 else _cross_validated(splitter, folds)


def site_folds(dataset: Dataset, *, seed: int, val_share: float = 0.08, calibration_share: float = 0.10) -> list[Fold]:
    """The folds of `folds="site"` for the largest sites, or none if no site can be held out."""
    return list(islice(_site_folds(dataset, seed, Shares(val_share, calibration_share)), MOST_SITES))


def _with_supplied_test(splitter: Splitter) -> SplitPlan:
    dataset, real = splitter.dataset, splitter.real
    tested = _supplied_test(dataset)[real]
    splitter.require(real[~tested], FEWEST_TO_FIT, " outside the supplied test split", ", or pool all with --folds K")
    fold = splitter.fold("test", real[~tested], real[tested], keep_supplied_val=True)
    description = (
        f"The test split that was set beforehand ({len(fold.test):,} images) was kept, "
        f"and the rest split {_rule(dataset)}."
    )
    return SplitPlan(dataset, [fold], None, description)


def _split_once(splitter: Splitter, test_share: float) -> SplitPlan:
    dataset, real = splitter.dataset, splitter.real
    tested = splitter.divide(real, [1 - test_share, test_share]) == 1
    fold = splitter.fold("test", real[~tested], real[tested])
    description = f"The images were split once, {_rule(dataset)}; {len(fold.test):,} were held out for the test."
    return SplitPlan(dataset, [fold], None, description)


def _cross_validated(splitter: Splitter, folds: int) -> SplitPlan:
    dataset, real = splitter.dataset, splitter.real
    parts = splitter.divide(real, [1 / folds] * folds)
    rounds = [splitter.fold(f"fold{k + 1}", real[parts != k], real[parts == k]) for k in range(folds)]
    description = f"The images were cross-validated in {folds} folds, split {_rule(dataset)}."
    return SplitPlan(dataset, rounds, splitter.refit(), description)


def _by_site(splitter: Splitter) -> SplitPlan:
    dataset = splitter.dataset
    splitter.require(splitter.real, FEWEST_TO_SPLIT, "", "")
    folds = list(_site_folds(dataset, splitter.seed, splitter.shares))
    if not folds:
        raise HilumError(_why_no_site(dataset))
    held_out = "One site was held out" if len(folds) == 1 else f"Each of {len(folds)} sites was held out in turn"
    description = f"{held_out}, and the other sites' images were split {_rule(dataset)}."
    if unscored := len(splitter.real) - sum(len(fold.test) for fold in folds):
        description += f" The {count(unscored, 'image')} of no held-out site only trained."
    return SplitPlan(dataset, folds, splitter.refit(), description)


def _site_folds(dataset: Dataset, seed: int, shares: Shares) -> Iterator[Fold]:
    """A fold for each site that can be held out, the largest first."""
    table = dataset.table
    sites, groups = table["site"].to_numpy(), table["group"].to_numpy()
    real = ~table["synthetic"].to_numpy(bool)
    sizes = Counter(sites[real])
    people = table[real].groupby("site")["group"].nunique()
    if len(sizes.keys() - {""}) < 2:
        return  # films that name no site may well be from the one that is named
    number = 0
    for site in sorted(sizes, key=lambda site: (-sizes[site], site)):
        if not site or people[site] < SMALLEST_SITE:
            continue
        at_site = sites == site
        others = Splitter(dataset, seed, shares, np.flatnonzero(~np.isin(groups, groups[at_site])))
        if others.people(others.real).min() >= FEWEST_TO_SPLIT:
            number += 1
            yield replace(others.refit(), name=f"site{number}", test=np.flatnonzero(at_site & real), site=site)


def _why_no_site(dataset: Dataset) -> str:
    sites = sorted(set(dataset.table["site"]) - {""})
    if len(sites) < 2:
        has = f"only {some(sites)}" if sites else "none"
        return f"--folds site needs two sites, and the data names {has}; give several DATA, or a site column."
    of_each = " of every class" if dataset.targets is None else ""
    return (
        f"None of the sites {some(sites)} can be held out, which takes {SMALLEST_SITE} patients there and "
        f"{FEWEST_TO_SPLIT} other patients{of_each} elsewhere; add images, or give --folds a number."
    )


def _rule(dataset: Dataset) -> str:
    """How the images were kept together, in words."""
    used = set(dataset.grouped_by)
    in_order = (BY_PATIENT, BY_ROW_ABOVE, BY_FOLDER, BY_NAME_START, BY_STUDY, BY_IMAGE)
    units = [unit for unit in in_order if unit in used] or [BY_IMAGE]
    rule = f"by {units[0]}"
    if len(units) > 1:
        rule += f" where known, else by {' or '.join(units[1:])}"
    return f"{rule}, with near-copies kept together"


def _supplied_test(dataset: Dataset) -> np.ndarray:
    return ((dataset.table["split"] == "test") & ~dataset.table["synthetic"]).to_numpy()
