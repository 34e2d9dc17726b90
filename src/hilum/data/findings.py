"""Labels to several findings on one film: picking them with --findings, and their targets."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hilum.data.classes import Spec, entries_of
from hilum.data.labels import NO_FINDING, findings_in, is_no_finding, is_unlabelled, label_key, meaning_of, spellings_of
from hilum.data.listing import Candidate, Listing, some, tidy
from hilum.errors import HilumError

ALL = "all"


@dataclass(frozen=True)
class Findings:
    names: list[str]
    keys: list[frozenset[str]]  # for each name, those of the labels that mean it
    unrecorded: dict[int, tuple[str, ...]]  # for each DATA, the names that it says nothing about
    is_all: bool

    def among(self, labels: Iterable[str]) -> list[str]:
        written = set(map(label_key, labels))
        return [name for name, keys in zip(self.names, self.keys, strict=True) if not keys.isdisjoint(written)]

    def restate(self, film: Candidate) -> None:
        """Write the film's label and its uncertain findings in the chosen names."""
        present = self.among(findings_in(film.label))
        uncertain = [*self.among(film.uncertain), *self.unrecorded.get(film.source, ())]
        film.label = label_of(present)
        film.uncertain = tuple(name for name in uncertain if name not in present)

    def targets(self, films: Sequence[Candidate]) -> np.ndarray:
        """(films, findings), for films that have been restated."""
        column_of = {name: column for column, name in enumerate(self.names)}
        targets = np.zeros((len(films), len(self.names)), np.float32)
        for row, film in zip(targets, films, strict=True):
            row[[column_of[name] for name in findings_in(film.label) if name in column_of]] = 1
            row[[column_of[name] for name in film.uncertain]] = np.nan
        return targets


def label_of(present: Iterable[str]) -> str:
    return "|".join(present) or NO_FINDING


def choose_findings(listing: Listing, spec: Spec, allow_absent: bool) -> Findings:
    """`allow_absent` lets a chosen finding be one that the data never mentions."""
    mentioned: dict[int, list[str]] = defaultdict(list)
    for film in listing.candidates:
        if not film.is_stray:
            mentioned[film.source] += [*findings_in(film.label), *film.uncertain]
    for source, columns in listing.finding_columns.items():
        mentioned[source] += columns
    written = (name for names in mentioned.values() for name in names)
    spellings = spellings_of(name for name in written if not is_no_finding(name) and not is_unlabelled(name))

    entries = [tidy(entry) for text in entries_of(spec) for entry in _entries(text, spellings) if tidy(entry)]
    is_all = [entry.casefold() for entry in entries] == [ALL]
    every = _every_finding(spellings)
    chosen = every if is_all else _parse(entries)
    for name, keys in chosen.items():
        if keys.isdisjoint(spellings) and not allow_absent:
            mend = (
                f"give --findings all, or some of {some(every, 20)}" if spellings else "give labels that name findings"
            )
            raise HilumError(f"No label matches the finding '{name}'; {mend}.")
    if not chosen and not (is_all and allow_absent):
        raise HilumError("There is no finding to learn, since 'No Finding' is not one; name others with --findings.")

    keys_by_source = {source: set(map(label_key, names)) & spellings.keys() for source, names in mentioned.items()}
    chosen = _with_own_names(chosen, keys_by_source.values())

    # A hospital whose labels never mention a finding may not have looked for it. A set of normals has none of any.
    unrecorded = {}
    for source, recorded in keys_by_source.items():
        unrecorded[source] = tuple(name for name, keys in chosen.items() if recorded and keys.isdisjoint(recorded))
    return Findings(list(chosen), list(chosen.values()), unrecorded, is_all)


def _every_finding(spellings: dict[str, list[str]]) -> dict[str, frozenset[str]]:
    """In the order of their names. `Effusion` and `Pleural effusion` are one."""
    keys_by_meaning = defaultdict(list)
    for key in sorted(spellings):
        keys_by_meaning[meaning_of(key)].append(key)
    return {spellings[keys[0]][0]: frozenset(keys) for keys in keys_by_meaning.values()}


def _with_own_names(
    chosen: dict[str, frozenset[str]], keys_by_source: Collection[set[str]]
) -> dict[str, frozenset[str]]:
    """`Effusion=Pleural Effusion` renames one DATA's finding, and another DATA may say Effusion already."""
    taken, widened = frozenset[str]().union(*chosen.values()), dict(chosen)
    for name, keys in chosen.items():
        unmatched = [recorded for recorded in keys_by_source if keys.isdisjoint(recorded)]
        renames_another = len(unmatched) < len(keys_by_source)
        own = set[str]().union(*unmatched) if renames_another else set()
        widened[name] |= {key for key in own - taken if meaning_of(key) == meaning_of(name)}
        # A film that has the finding under another of its usual names must not count as one without it.
        meanings = set(map(meaning_of, keys))
        widened[name] |= {key for key in set[str]().union(*keys_by_source) - taken if meaning_of(key) in meanings}
    return widened


def _entries(text: str, spellings: dict[str, list[str]]) -> list[str]:
    """Commas part the findings, unless the whole text is one that holds a comma."""
    return [text] if label_key(text) in spellings else text.split(",")


def _parse(entries: list[str]) -> dict[str, frozenset[str]]:
    """`Effusion`, or `Effusion=Pleural Effusion|Hydrothorax` to rename and merge."""
    chosen: dict[str, frozenset[str]] = {}
    names: dict[str, str] = {}
    for entry in entries:
        name, equals, labels = (part.strip() for part in entry.partition("="))
        if not name or "|" in name or (equals and not labels):
            raise HilumError(f"'{entry}' in --findings is not a finding; write it like Effusion or Lesion=Mass|Nodule.")
        if not is_no_finding(name):
            name = names.setdefault(label_key(name), name)
            chosen[name] = chosen.get(name, frozenset()) | set(map(label_key, findings_in(labels or name)))
    return chosen
