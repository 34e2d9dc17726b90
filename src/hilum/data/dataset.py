"""A table of usable images, their pixels, and an account of all that was left out."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hilum.data.columns import FACTS, KEPT, plain
from hilum.data.findings import label_of
from hilum.data.grouping import BY_IMAGE, BY_NAME, BY_PATIENT, grouping_sentence
from hilum.data.labels import findings_in, own_names
from hilum.data.listing import Kind, Skipped, some
from hilum.data.patients import Identity
from hilum.errors import HilumError
from hilum.images.sources import Entry
from hilum.stack import Stack

FEWEST_PATIENTS = 10  # with a finding, and without it, for it to be learnt and scored


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """`table`, `pixels`, `signatures`, `aliases` and `targets` are aligned row by row.

    The table's columns are file, label, patient (a pseudonym), patient_key, group (the unit of splitting),
    split (as supplied), view, modality, site, scanner, sex, age, width, height, bytes, synthetic, digest,
    saw_model (whoever gave the label had seen a model's answer) and grouped_by (patient, name, folder, file name,
    the id above, study or image). `patient_key` and `aliases` hold real ids: they stay in memory.

    With several findings, `classes` names them, and a row's label is those present joined by `|`, or `No Finding`.
    """

    table: pd.DataFrame
    pixels: Stack
    classes: list[str]
    skipped: list[Skipped]
    duplicates: list[list[str]]  # each set of near-copies, the conflicting ones too
    conflicts: list[list[str]]  # the sets whose labels differ, which are left out
    leaks: list[list[str]]  # each group that lies in more than one supplied split
    notes: list[str]
    signatures: np.ndarray
    aliases: list[tuple[Identity, ...]]
    targets: np.ndarray | None = None  # float32 (rows, findings): 1, 0, or NaN for unknown; None without findings
    listed: Sequence[Entry] = ()  # every file that the data names, those that were left out too

    def __len__(self) -> int:
        return len(self.table)

    @property
    def patients_known(self) -> bool:
        """Whether every real image has a stated patient id. Folders, studies and ids of images are not that."""
        return bool(((self.table["patient_key"] != "") | self.table["synthetic"]).all())

    @property
    def grouped_by(self) -> pd.Series:
        """For each real image, what keeps it with its patient's others, such as its patient's id or its folder."""
        real = self.table[~self.table["synthetic"]]
        without_id = real.get("grouped_by", BY_IMAGE)
        return pd.Series(np.where(real["patient_key"] != "", BY_PATIENT, without_id), real.index)

    @property
    def grouping(self) -> str:
        """One sentence on how the images were grouped, or nothing if that was simply by stated patient ids."""
        if self.patients_known and BY_NAME in set(self.table.get("grouped_by", ())):
            return "The images were grouped into patients by the ids in the names of their folders or files."
        return grouping_sentence(self.grouped_by)

    @property
    def fingerprint(self) -> str:
        """Changes with the content, labels and grouping, but not with where the files lie."""
        rows = self.table[["digest", "label", "group", "split", "site"]].to_csv(index=False, lineterminator="\n")
        digest = hashlib.sha256(f"{self.classes}{rows}".encode(errors="backslashreplace"))
        if self.targets is not None:
            digest.update(np.nan_to_num(self.targets, nan=-1).astype(np.int8).tobytes())
        return digest.hexdigest()[:32]

    def column(self, name: str) -> np.ndarray:
        """As text, a column that was kept with `by`; or else a fact, such as the scanner that a header names."""
        values = self.table.get(KEPT + name)
        if values is None:
            values = self.table[plain(name)] if plain(name) in FACTS else pd.Series("", self.table.index)
        return values.astype(object).fillna("").to_numpy(str)

    def without(self, mask: ArrayLike, reasons: str | Sequence[str] | np.ndarray, kind: Kind = "excluded") -> Self:
        """Move the masked rows to `skipped`. Give one reason, one per masked row, or one per row."""
        drop = np.asarray(mask, bool)
        why = np.asarray(reasons, object)
        why = why[drop] if why.shape == drop.shape else np.broadcast_to(why, int(drop.sum()))
        gone = self.table[drop]
        skipped = [
            Skipped(file, str(reason), label, split, kind)
            for file, reason, label, split in zip(gone["file"], why, gone["label"], gone["split"], strict=True)
        ]
        keep = np.flatnonzero(~drop)
        return replace(
            self,
            table=self.table[~drop].reset_index(drop=True),
            pixels=self.pixels.select(keep),
            skipped=[*self.skipped, *skipped],
            notes=list(self.notes),
            signatures=self.signatures[keep],
            aliases=[self.aliases[row] for row in keep],
            targets=None if self.targets is None else self.targets[keep],
        )

    def with_findings(self, names: Sequence[str]) -> Self:
        """The same images with exactly these findings, in this order. One that the data lacks is unknown."""
        own = self._finding_targets()
        own_name = own_names(names, self.classes)
        targets = np.full((len(self), len(names)), np.nan, np.float32)
        for column, name in enumerate(names):
            if name in own_name:
                targets[:, column] = own[:, self.classes.index(own_name[name])]

        def relabelled(item: Skipped) -> Skipped:
            return replace(item, label=label_of(own_names(names, findings_in(item.label))))

        return replace(
            self,
            table=self.table.assign(label=[label_of(compress(names, row)) for row in (targets == 1).tolist()]),
            classes=list(names),
            skipped=[relabelled(item) if item.label else item for item in self.skipped],
            notes=list(self.notes),
            targets=targets,
        )

    def without_rare_findings(self) -> Self:
        """Drop the findings that too few patients have, or lack, and name them in a note."""
        real = ~self.table["synthetic"].to_numpy(bool)
        groups, targets = self.table["group"].to_numpy()[real], self._finding_targets()[real]
        rare = {}
        for name, column in zip(self.classes, targets.T, strict=True):
            having, lacking = len(set(groups[column == 1])), len(set(groups[column == 0]))
            if min(having, lacking) < FEWEST_PATIENTS:
                rare[name] = f"{name} ({having:,} with, {lacking:,} without)"
        if not rare:
            return self
        rule = f"{FEWEST_PATIENTS} patients with it and {FEWEST_PATIENTS} without"
        if len(rare) == len(self.classes):
            raise HilumError(
                f"Every finding is too rare to learn, since each needs {rule}: {some(rare.values())}; "
                "add images, or merge findings like --findings 'Lesion=Mass|Nodule'."
            )
        kept = self.with_findings([name for name in self.classes if name not in rare])
        kept.notes.append(f"Left out as too rare to learn, since a finding needs {rule}: {', '.join(rare.values())}.")
        return kept

    def _finding_targets(self) -> np.ndarray:
        if self.targets is None:
            raise ValueError("this data set was loaded with classes, not findings")
        return self.targets
