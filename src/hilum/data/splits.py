"""Which images train, stop, calibrate and score a model. A group never lies in two of these."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hilum.data.dataset import Dataset
from hilum.data.stratified import stratified_group_split
from hilum.errors import HilumError
from hilum.words import count

FOLDS = 5
SMALL_SET = 1500  # images; below this, one test split is too small to judge by
SCARCE_IMAGES, SCARCE_GROUPS = 100, 20  # likewise for one class
FEW = 5  # images of each class that validation and calibration should have
LARGEST_SHARE = 0.15  # that either may grow to for the sake of those few

LEAKS = "shares a patient or a near-copy with the supplied test split"
SET_ASIDE = "in the supplied test split, which is set aside"
NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers in the plan's dataset."""

    name: str
    train: np.ndarray
    val: np.ndarray
    calibration: np.ndarray
    test: np.ndarray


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
        """Each row's part, or under cross-validation the fold that scores it. Synthetic rows are `train`."""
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
    folds: int | None,
    seed: int,
    test_share: float = 0.15,
    val_share: float = 0.08,
    calibration_share: float = 0.10,
    use_supplied_test: bool = True,
) -> SplitPlan:
    """The validation and calibration shares are of what the test rows leave."""
    if folds is not None and folds < 1:
        raise HilumError(f"--folds {folds} is not possible; give 1 for a single split, or 2 or more.")
    has_test = _supplied_test(dataset).any()
    if has_test and (folds is None or not use_supplied_test):
        test, groups = _supplied_test(dataset), dataset.table["group"]
        dataset = dataset.without(groups.isin(groups[test]).to_numpy() & ~test, LEAKS)
        if not use_supplied_test:
            dataset = dataset.without(_supplied_test(dataset), SET_ASIDE)
    splitter = _Splitter(dataset, seed, val_share, calibration_share)
    real = splitter.real
    unit = "patient" if dataset.patients_known else "patient where known, else by image"
    rule = f"by {unit}, with near-copies kept together"

    if has_test and use_supplied_test and folds is None:
        tested = _supplied_test(dataset)[real]
        splitter.require(real[~tested], 3, " outside the supplied test split", ", or pool all with --folds K")
        fold = splitter.fold("test", real[~tested], real[tested], keep_supplied_val=True)
        description = (
            f"The test split that was set beforehand ({len(fold.test):,} images) was kept, and the rest split {rule}."
        )
        return SplitPlan(dataset, [fold], None, description)

    if folds is None:
        folds = FOLDS if splitter.is_small() else 1
    splitter.require(real, max(folds, 4), "", ", or lower --folds" if folds > 4 else "")
    if folds == 1:
        tested = splitter.divide(real, [1 - test_share, test_share]) == 1
        fold = splitter.fold("test", real[~tested], real[tested])
        description = f"The images were split once, {rule}; {len(fold.test):,} were held out for the test."
        return SplitPlan(dataset, [fold], None, description)
    parts = splitter.divide(real, [1 / folds] * folds)
    rounds = [splitter.fold(f"fold{k + 1}", real[parts != k], real[parts == k]) for k in range(folds)]
    description = f"The images were cross-validated in {folds} folds, split {rule}."
    return SplitPlan(dataset, rounds, splitter.fold("final", real, NONE), description)


def _supplied_test(dataset: Dataset) -> np.ndarray:
    return ((dataset.table["split"] == "test") & ~dataset.table["synthetic"]).to_numpy()


class _Splitter:
    def __init__(self, dataset: Dataset, seed: int, val_share: float, calibration_share: float) -> None:
        table = dataset.table
        self.classes = dataset.classes
        self.labels = pd.Index(dataset.classes).get_indexer(table["label"])
        self.groups = table["group"].to_numpy()
        self.sites = pd.factorize(table["site"])[0]
        self.supplied_val = (table["split"] == "val").to_numpy()
        self.real = np.flatnonzero(~table["synthetic"].to_numpy())
        self.synthetic = np.flatnonzero(table["synthetic"].to_numpy())
        self.shares = val_share, calibration_share
        self.random = np.random.default_rng(seed % 2**64)

    def images(self, rows: np.ndarray) -> np.ndarray:
        """How many of these rows each class has."""
        return np.bincount(self.labels[rows], minlength=len(self.classes))

    def people(self, rows: np.ndarray) -> np.ndarray:
        """How many groups each class has in these rows."""
        labels = np.unique(np.stack([self.labels[rows], self.groups[rows]]), axis=1)[0]
        return np.bincount(labels, minlength=len(self.classes))

    def is_small(self) -> bool:
        return bool(
            len(self.real) < SMALL_SET
            or self.images(self.real).min() < SCARCE_IMAGES
            or self.people(self.real).min() < SCARCE_GROUPS
        )

    def require(self, rows: np.ndarray, least: int, where: str, other_mend: str) -> None:
        if len(self.synthetic) and not len(self.real):
            raise HilumError("Every image is synthetic, and those are never scored; add real images.")
        for name, images, people in zip(self.classes, self.images(rows), self.people(rows), strict=True):
            if people < least:
                raise HilumError(
                    f"The class '{name}' is too small to split: it has {count(images, 'usable image')} "
                    f"of {count(people, 'distinct patient')}{where} and needs {least} patients "
                    "(near-copies count as one); "
                    f"add images, or merge it or leave it out with --classes{other_mend}."
                )

    def divide(self, rows: np.ndarray, shares: list[float]) -> np.ndarray:
        return stratified_group_split(self.groups[rows], self.labels[rows], self.sites[rows], shares, self.random)

    def fold(self, name: str, rows: np.ndarray, test: np.ndarray, keep_supplied_val: bool = False) -> Fold:
        """Divide `rows` into training, validation and calibration."""
        enough = min(FEW / max(self.images(rows).min(), 1), LARGEST_SHARE)
        val_share, calibration_share = (share and max(share, enough) for share in self.shares)
        kept, rest = NONE, rows
        if keep_supplied_val:
            kept = self._supplied_val(rows)
            rest = np.setdiff1d(rows, kept)
            wanted = val_share * len(rows)
            usable = len(kept) >= wanted / 2 and self.images(kept).min() >= FEW
            val_share = 0 if usable or not val_share else max((wanted - len(kept)) / len(rest), enough / 2)
        parts = self.divide(rest, [1 - val_share - calibration_share, val_share, calibration_share])
        fold = Fold(name, rest[parts == 0], np.union1d(kept, rest[parts == 1]), rest[parts == 2], test)
        if not self.images(fold.train).all():
            lacking = self.classes[self.images(fold.train).argmin()]
            raise HilumError(f"The class '{lacking}' is too small to split; add images of more patients.")
        # A generator may have copied a held-out film.
        held_out = self.groups[np.concatenate([fold.val, fold.calibration, test])]
        extra = self.synthetic[~np.isin(self.groups[self.synthetic], held_out)]
        return replace(fold, train=np.union1d(fold.train, extra))

    def _supplied_val(self, rows: np.ndarray) -> np.ndarray:
        """Its groups that lie wholly in it; none if that would starve training of a class."""
        shared = np.isin(self.groups[rows], self.groups[rows[~self.supplied_val[rows]]])
        return rows[~shared] if self.people(rows[shared]).min() >= 3 else NONE
