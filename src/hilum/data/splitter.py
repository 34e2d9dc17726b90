"""Dividing a data set's rows into training, validation and calibration, by group."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hilum.data import copies
from hilum.data.dataset import Dataset
from hilum.data.grouping import BY_FOLDER, BY_NAME_START
from hilum.data.patients import bare_id
from hilum.data.stratified import stratified_group_split
from hilum.errors import HilumError
from hilum.words import count

SMALL_SET = 1500  # images; below this, one test split is too small to judge by
SCARCE_IMAGES, SCARCE_GROUPS = 100, 20  # likewise for one class
FEW = 5  # images of each class that validation and calibration should have
LARGEST_SHARE = 0.15  # that either may grow to for the sake of those few
FEWEST_TO_FIT = 3  # groups of a class: one each for training, validation and calibration
FEWEST_AFTER_JOINING = 10  # groups that each class must keep for namesakes to be joined

NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Fold:
    """Row numbers in the plan's dataset."""

    name: str
    train: np.ndarray
    val: np.ndarray
    calibration: np.ndarray
    test: np.ndarray
    site: str = ""  # the one that is held out as `test`, in a site's fold


@dataclass(frozen=True)
class Shares:
    """Of the rows that the test leaves."""

    val: float
    calibration: float


class Splitter:
    def __init__(self, dataset: Dataset, seed: int, shares: Shares, rows: np.ndarray | None = None) -> None:
        """With `rows`, it acts as if the data set had no others."""
        table = dataset.table
        rows = np.arange(len(table)) if rows is None else rows
        synthetic = table["synthetic"].to_numpy(bool)[rows]
        self.dataset = dataset
        self.real, self.synthetic = rows[~synthetic], rows[synthetic]
        if dataset.targets is None:
            self.labels = self.strata = pd.Index(dataset.classes).get_indexer(table["label"])
            self.class_count = len(dataset.classes)
        else:
            # No one finding has to be in every part, so all the images count as one class.
            self.labels, self.class_count = np.zeros(len(table), np.int64), 1
            self.strata = _rarest_finding(dataset.targets, self.real)
        self.groups = table["group"].to_numpy()
        self._join_namesakes(rows)
        self.sites = pd.factorize(table["site"])[0]
        self.supplied_val = (table["split"] == "val").to_numpy()
        self.shares = shares
        self.seed = seed % 2**64
        self.random = np.random.default_rng(self.seed)

    def images(self, rows: np.ndarray) -> np.ndarray:
        """How many of these rows each class has."""
        return np.bincount(self.labels[rows], minlength=self.class_count)

    def people(self, rows: np.ndarray) -> np.ndarray:
        """How many groups each class has in these rows."""
        labels = np.unique(np.stack([self.labels[rows], self.groups[rows]]), axis=1)[0]
        return np.bincount(labels, minlength=self.class_count)

    def is_small(self) -> bool:
        if len(self.real) < SMALL_SET or self.people(self.real).min() < SCARCE_GROUPS:
            return True
        # Nearly every set of findings has a rare one, so the typical finding decides.
        typical = np.min if self.dataset.targets is None else np.median
        return bool(typical(self._positives(self.real)) < SCARCE_IMAGES)

    def require(self, rows: np.ndarray, least: int, where: str, other_mend: str) -> None:
        if len(self.synthetic) and not len(self.real):
            raise HilumError("Every image is synthetic, and those are never scored; add real images.")
        for label, (images, people) in enumerate(zip(self.images(rows), self.people(rows), strict=True)):
            if people >= least:
                continue
            mend = "add images"
            if self.dataset.targets is None:
                mend += ", or merge it or leave it out with --classes"
            if BY_FOLDER in set(self.dataset.grouped_by):
                mend += ", or pass --column patient=none if its subfolders are not patients"
            elif BY_NAME_START in set(self.dataset.grouped_by):
                mend += ", or pass --column patient=none if names that start alike are not one patient's"
            raise HilumError(
                f"{self._title(label)} is too small to split: it has {count(images, 'usable image')} "
                f"of {count(people, 'distinct patient')}{where} and needs {least} patients "
                f"(near-copies count as one); {mend}{other_mend}."
            )

    def divide(self, rows: np.ndarray, shares: list[float]) -> np.ndarray:
        return stratified_group_split(self.groups[rows], self.strata[rows], self.sites[rows], shares, self.random)

    def fold(self, name: str, rows: np.ndarray, test: np.ndarray, keep_supplied_val: bool = False) -> Fold:
        """Divide `rows` into training, validation and calibration."""
        enough = min(FEW / max(self._positives(rows).min(), 1), LARGEST_SHARE)
        val_share = max(self.shares.val, enough) if self.shares.val else 0
        calibration_share = max(self.shares.calibration, enough) if self.shares.calibration else 0
        kept, rest = NONE, rows
        if keep_supplied_val:
            kept = self._supplied_val(rows)
            rest = np.setdiff1d(rows, kept)
            wanted = val_share * len(rows)
            if len(kept) >= wanted / 2 and self.images(kept).min() >= FEW:
                val_share = 0  # the supplied set will do as it is
            elif val_share:
                val_share = max((wanted - len(kept)) / len(rest), enough / 2)
        parts = self.divide(rest, [1 - val_share - calibration_share, val_share, calibration_share])
        fold = Fold(name, rest[parts == 0], np.union1d(kept, rest[parts == 1]), rest[parts == 2], test)
        if not self.images(fold.train).all():
            lacking = self._title(int(self.images(fold.train).argmin()))
            raise HilumError(f"{lacking} is too small to split; add images of more patients.")
        # A generator may have copied a held-out film.
        held_out = self.groups[np.concatenate([fold.val, fold.calibration, test])]
        extra = self.synthetic[~np.isin(self.groups[self.synthetic], held_out)]
        return replace(fold, train=np.union1d(fold.train, extra))

    def refit(self) -> Fold:
        """The fold that fits on everything. It starts from the seed, so the folds before it do not change it."""
        self.random = np.random.default_rng(self.seed)
        return self.fold("final", self.real, NONE)

    def _title(self, label: int) -> str:
        return f"The class '{self.dataset.classes[label]}'" if self.dataset.targets is None else "The data"

    def _positives(self, rows: np.ndarray) -> np.ndarray:
        """How many of these rows each class, or each finding that occurs, has."""
        if self.dataset.targets is None:
            return self.images(rows)
        counts = (self.dataset.targets[rows] == 1).sum(0)
        return counts[counts > 0] if counts.any() else self.images(rows)

    def _supplied_val(self, rows: np.ndarray) -> np.ndarray:
        """Its groups that lie wholly in it; none if that would starve training of a class."""
        shared = np.isin(self.groups[rows], self.groups[rows[~self.supplied_val[rows]]])
        return rows[~shared] if self.people(rows[shared]).min() >= FEWEST_TO_FIT else NONE

    def _join_namesakes(self, rows: np.ndarray) -> None:
        """Keep patient 7 of one site with patient 7 of another, in case the two sites are one hospital."""
        if self.dataset.table["site"].iloc[rows].nunique() < 2:
            return
        aliases = self.dataset.aliases
        ids = [bare_id(aliases[row][0].id) if aliases[row] else row for row in rows.tolist()]
        joined = copies.linked(self.groups[rows], pd.factorize(np.array(ids, object))[0])
        apart = self.groups
        if len(set(joined)) < len(set(apart[rows])):
            self.groups = np.full(len(apart), -1)
            self.groups[rows] = joined
            if self.people(self.real).min() < FEWEST_AFTER_JOINING:
                self.groups = apart


def _rarest_finding(targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each row's stratum: the rank of its rarest finding among `rows`, or one more than any if it has none."""
    present = targets == 1
    rarest_first = present[:, np.argsort(present[rows].sum(0), kind="stable")]
    return np.column_stack([rarest_first, np.ones(len(targets), bool)]).argmax(1)
