"""Labels to classes: picking and merging with --classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from hilum.data.labels import NO, YES, findings_in, label_key, meaning_of, spellings_of
from hilum.data.listing import some, tidy
from hilum.errors import HilumError

NOT_CHOSEN = "class not chosen"
SEVERAL_CLASSES = "has findings of more than one class"

Spec = str | Sequence[str]


@dataclass(frozen=True)
class Rule:
    name: str
    patterns: tuple[str, ...]
    merges: bool  # written as name=pattern, or with a wildcard

    @property
    def takes_the_rest(self) -> bool:
        return self.patterns == ("*",)

    def matches(self, key: str) -> bool:
        """A merging rule also matches one step of `Pneumonia/Viral/COVID-19` or `COVID-19, ARDS`."""
        if not self.merges:
            return key in self.patterns
        texts = [key, *(part.strip() for part in re.split("[/,;]", key))]
        return any(text == pattern or fnmatchcase(text, pattern) for text in texts for pattern in self.patterns)


@dataclass
class Choice:
    rules: list[Rule]  # in the user's order; empty when the user chose no classes
    class_of: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # label to reason
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(rule.name for rule in self.rules))

    def pick(self, label: str) -> tuple[str, str]:
        """A label's class, or else the reason why it has none."""
        if label in self.class_of:
            return self.class_of[label], ""
        if label in self.left_out:
            return "", self.left_out[label]
        names = {rule.name for rule in _match(label, self.rules)}
        if len(names) == 1:
            return names.pop(), ""
        return "", SEVERAL_CLASSES if names else NOT_CHOSEN


def labels_named(spec: Spec | None) -> frozenset[str]:
    """The keys of the labels that --classes or --findings spells out."""
    entries = [entry for text in entries_of(spec) for entry in text.split(",")]
    patterns = [pattern for entry in entries for pattern in entry.rpartition("=")[2].split("|")]
    return frozenset(map(label_key, patterns)) - {""}


def entries_of(spec: Spec | None) -> list[str]:
    return [spec] if isinstance(spec, str) else [str(entry) for entry in (() if spec is None else spec)]


def choose_classes(labels_by_source: Collection[Sequence[str]], spec: Spec | None, allow_absent: bool) -> Choice:
    spellings = spellings_of(label for labels in labels_by_source for label in labels)
    keys_by_source = [set(map(label_key, labels)) for labels in labels_by_source]
    choice = Choice(_with_own_names(_with_synonyms(_parse(spec, spellings), spellings), keys_by_source))
    one_name = _one_name_each(spellings)
    for key, written in spellings.items():
        name, reason = choice.pick(written[0]) if choice.rules else (one_name[key], "")
        if name:
            choice.class_of |= dict.fromkeys(written, name)
        else:
            choice.left_out |= dict.fromkeys(written, reason)
    if not allow_absent:
        _check_all_used(choice.rules, spellings)
    members = defaultdict(list)
    for label, name in choice.class_of.items():
        members[name].append(label)
    for name, joined in members.items():
        if len(joined) > 1:
            choice.notes.append(f"The class '{name}' joins the labels {some(joined)}.")
    return choice


def _one_name_each(spellings: dict[str, list[str]]) -> dict[str, str]:
    """For each label's key, its class when the user chose none. Labels that mean the same take the commonest name."""
    only_yes_and_no = spellings.keys() <= YES | NO  # beside other labels, 1 is only a class's number
    names: dict[object, str] = {}
    return {
        key: names.setdefault(key in YES if only_yes_and_no else meaning_of(key), written[0])
        for key, written in spellings.items()
    }


def _with_synonyms(rules: list[Rule], keys: Collection[str]) -> list[Rule]:
    """`COVID` takes the films labelled `COVID-19` too, unless another entry asks for those."""
    narrow = [rule for rule in rules if not rule.takes_the_rest]
    names = {label_key(name) for key in keys for name in findings_in(key)}
    free = sorted(name for name in names if not _match(name, narrow))
    widened = []
    for rule in rules:
        meanings = set(map(meaning_of, rule.patterns))
        synonyms = [name for name in free if meaning_of(name) in meanings and not rule.takes_the_rest]
        widened.append(replace(rule, patterns=(*rule.patterns, *synonyms)))
    return widened


def _with_own_names(rules: list[Rule], keys_by_source: list[set[str]]) -> list[Rule]:
    """`TB=1` renames one DATA's label. Another DATA, which has no 1 and says TB already, must not lose that class.

    Nor must one that has another of the usual names for it, such as `tuberculosis`.
    """
    narrow = [rule for rule in rules if not rule.takes_the_rest]
    widened = {}
    for rule in narrow:
        meanings = {meaning_of(name) for name in (rule.name, *rule.patterns)}
        unmatched = [keys for keys in keys_by_source if not any(rule in _match(key, rules) for key in keys)]
        renames_another = len(unmatched) < len(keys_by_source)
        own = {key for keys in unmatched for key in keys if meaning_of(key) in meanings and not _match(key, narrow)}
        if renames_another and own:
            widened[rule] = replace(rule, patterns=(*rule.patterns, *sorted(own)))
    return [widened.get(rule, rule) for rule in rules]


def _check_all_used(rules: list[Rule], spellings: dict[str, list[str]]) -> None:
    used = {rule for key in spellings for rule in _match(key, rules)}
    for rule in rules:
        if rule in used:
            continue
        if any(rule.matches(key) for key in spellings):
            raise HilumError(
                f"An earlier entry of --classes takes every label of '{rule.name}'; put the narrower first."
            )
        patterns = f" ({'|'.join(rule.patterns)})" if rule.merges else ""
        available = dict.fromkeys(name for written in spellings.values() for name in findings_in(written[0]))
        raise HilumError(
            f"No label matches the class '{rule.name}'{patterns}; give --classes some of {some(available, 20)}."
        )


def _match(label: str, rules: list[Rule]) -> list[Rule]:
    """The first rule for each finding of `Effusion|Mass`. A bare `*` takes only what nothing else took."""
    for rule in rules:
        if not rule.merges and rule.matches(label_key(label)):
            return [rule]
    narrow = [rule for rule in rules if not rule.takes_the_rest]
    matched = []
    for finding in findings_in(label):
        matched += [rule for rule in narrow if rule.matches(label_key(finding))][:1]
    return matched or [rule for rule in rules if rule.takes_the_rest][:1]


def _parse(spec: Spec | None, keys: Collection[str]) -> list[Rule]:
    rules = []
    names: dict[str, str] = {}
    for text in entries_of(spec):
        pieces = tidy(text).split(",")
        while pieces:
            # A label may itself hold commas, so take the longest run of pieces that is one.
            runs = (",".join(pieces[:count]) for count in range(len(pieces), 1, -1))
            entry = next((run for run in runs if _is_label(run.split("=", 1)[-1], keys)), pieces[0])
            del pieces[: entry.count(",") + 1]
            if entry.strip():
                name, patterns, merges = _split(entry.strip(), keys)
                rules.append(Rule(names.setdefault(label_key(name), name), patterns, merges))
    return list(dict.fromkeys(rules))


def _is_label(run: str, keys: Collection[str]) -> bool:
    """In --classes, `1,0` is two classes and not a number with a decimal comma."""
    return "," in label_key(run) and label_key(run) in keys


def _split(entry: str, keys: Collection[str]) -> tuple[str, tuple[str, ...], bool]:
    if label_key(entry) in keys:
        return entry, (label_key(entry),), False
    name, equals, pattern = (part.strip() for part in entry.partition("="))
    if equals and not (name and pattern):
        raise HilumError(f"'{entry}' in --classes lacks a name or a pattern; write it like covid=COVID-19*.")
    patterns = tuple(label_key(part) for part in (pattern or name).split("|"))
    return name, patterns, bool(equals) or "*" in name
