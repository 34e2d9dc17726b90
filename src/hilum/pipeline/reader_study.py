"""`evaluate --readers`: human readers' answers, put in the model's terms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from hilum.data import label_key, own_names
from hilum.data.classes import choose_classes, labels_named
from hilum.data.columns import KEPT, check_roles
from hilum.data.finding_columns import Mark, mark_of
from hilum.data.findings import choose_findings
from hilum.data.labels import findings_in, is_no_finding, paired_names, usual_keys
from hilum.data.listing import Candidate, Listing, some
from hilum.data.options import Options
from hilum.data.reading import saw_model
from hilum.data.reads import ReadersSheet
from hilum.data.sources import Data
from hilum.errors import HilumError
from hilum.evaluation.task import UNKNOWN, Task
from hilum.options import DataOptions
from hilum.pipeline.cohort import Cohort
from hilum.words import count

SHOWN_LABEL = "given_label"  # the column in which a reviews file keeps the label that the page showed


@dataclass(frozen=True, eq=False)
class Reads:
    labels: dict[str, np.ndarray]  # each reader's, for the cohort's films, shaped as the model's
    after_seeing_model: int
    after_seeing_label: int
    remarks: list[str]  # on what was not used


class ReaderStudy:
    """A reader may use the model's own names, or those of the data, which --classes or --findings then translates."""

    def __init__(self, source: Data, task: Task, data: DataOptions) -> None:
        self.task, self._spec = task, data.findings or data.classes
        named = usual_keys(task.names) | labels_named(self._spec)
        options = Options(check_roles(data.columns or {}), named=named, has_findings=task.findings, by=(SHOWN_LABEL,))
        self._readers = ReadersSheet(source, options, lambda text: label_key(text) in named)

    def reads(self, cohort: Cohort) -> Reads:
        row_of = {file: row for row, file in enumerate(cohort.dataset.table["file"])}
        by_reader = self._readers.by_reader(cohort.dataset.listed)
        reads = [(reader, read) for reader, own in by_reader.items() for read in own]
        translate = self._as_findings if self.task.findings else self._as_classes
        answers = translate([read for _, read in reads])

        labels = {reader: np.full_like(cohort.targets, UNKNOWN) for reader in by_reader}
        not_understood, aided, unblinded = Counter[str](), 0, 0
        for (reader, read), answer in zip(reads, answers, strict=True):
            if read.entry.name not in row_of:
                continue
            if (answer == UNKNOWN).all():
                not_understood[read.label or "uncertain"] += 1
            else:
                labels[reader][row_of[read.entry.name]] = answer
                aided += saw_model(read)
                unblinded += bool(read.facts.get(KEPT + SHOWN_LABEL))

        name = self._readers.sheet.name
        labels = {reader: own for reader, own in labels.items() if (own != UNKNOWN)[cohort.targets != UNKNOWN].any()}
        if not labels and not_understood:
            raise HilumError(
                f"The model knows {some(self.task.names)}, and {name} has {some(not_understood)}; "
                f"use the model's names, or match them up with --{'findings' if self.task.findings else 'classes'}."
            )
        if not labels:
            raise HilumError(f"{name} has no answer for any film that is left to score; give reads of new films.")

        remarks = []
        if not_understood:
            lost = count(not_understood.total(), "read")
            remarks.append(f"Left out for giving no one answer in the model's terms: {lost} ({some(not_understood)}).")
        unread = (answers == UNKNOWN).all(0) & (cohort.targets != UNKNOWN).any(0)
        if self.task.findings and unread.any():
            names = some(np.array(self.task.names)[unread])
            remarks.append(f"{name} never mentions {names}, so the readers are not scored on that.")
        return Reads(labels, aided, unblinded, remarks)

    def _as_findings(self, reads: Sequence[Candidate]) -> np.ndarray:
        """As in a label sheet, a finding that the sheet never mentions is unknown, and not absent."""
        marks = [mark_of(read.label) for read in reads]
        if len(self.task.names) == 1 and not self._readers.sheet.finding_columns and all(marks):
            return np.array([[_yes_or_no(mark, 1, 0)] for mark in marks], int)

        keys_of = self._keys_of_findings(reads)
        columns = set(map(label_key, self._readers.sheet.finding_columns))
        answers = np.full((len(reads), len(self.task.names)), UNKNOWN)
        for index, name in enumerate(self.task.names):
            keys = keys_of[name]
            present = np.array([not keys.isdisjoint(map(label_key, findings_in(read.label))) for read in reads], bool)
            unsure = np.array([not keys.isdisjoint(map(label_key, read.uncertain)) for read in reads], bool)
            if present.any() or keys & columns:
                answers[:, index] = np.where(unsure & ~present, UNKNOWN, present)
        return answers

    def _keys_of_findings(self, reads: Sequence[Candidate]) -> dict[str, set[str]]:
        """For each of the model's findings, the keys of the words that a reader may write for it."""
        names = self.task.names
        keys_of = {name: {label_key(name)} for name in names}
        listing = Listing(candidates=list(reads), finding_columns={0: self._readers.sheet.finding_columns})
        chosen = choose_findings(listing, self._spec or "all", allow_absent=True)
        translated = {} if chosen.is_all else dict(zip(chosen.names, chosen.keys, strict=True))
        for chosen_name, name in paired_names(translated, names).items():
            keys_of[name] |= translated[chosen_name]
        # What --findings says of a word comes before its usual meaning.
        synonyms = usual_keys(names).difference(*translated.values())
        for key, name in own_names(synonyms, names).items():
            keys_of[name].add(key)
        return keys_of

    def _as_classes(self, reads: Sequence[Candidate]) -> np.ndarray:
        choice = choose_classes([], self._spec, allow_absent=True)
        # What --classes says of a word comes before its usual meaning, unless the word is the model's own.
        translated = labels_named(self._spec) - set(map(label_key, self.task.names))

        def translate(word: str) -> str:
            return choice.pick(word)[0] if label_key(word) in translated else word

        @cache
        def classes_in(label: str) -> frozenset[int]:
            for words in ([translate(label)], map(translate, findings_in(label)), [choice.pick(label)[0]]):
                if found := own_names(words, self.task.names):
                    return frozenset(map(self.task.names.index, found.values()))
            return frozenset()

        positive = self.task.positive if len(self.task.names) == 2 else None
        columns = self._readers.sheet.finding_columns
        with_column = {index for column in columns for index in classes_in(column)}
        # A row of zeros is read as `No Finding`, but it rules out only the classes that have a column.
        zeros_are_unclear = positive is None and bool(columns) and len(self.task.names) - len(with_column) > 1
        answers = []
        for read in reads:
            found = classes_in(read.label)
            if zeros_are_unclear:
                found &= with_column
            if positive is not None and positive in found:
                answers.append(positive)
            elif any(positive in classes_in(name) for name in read.uncertain):
                answers.append(UNKNOWN)
            elif len(found) == 1:
                answers.extend(found)
            elif positive is None:
                answers.append(UNKNOWN)
            elif positive in with_column or is_no_finding(read.label):
                answers.append(1 - positive)
            else:
                answers.append(_yes_or_no(mark_of(read.label), positive, 1 - positive))
        return np.array(answers, int)[:, None]


def _yes_or_no(mark: Mark | None, yes: int, no: int) -> int:
    if mark is Mark.PRESENT:
        return yes
    return no if mark is Mark.ABSENT else UNKNOWN
