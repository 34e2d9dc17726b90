"""What the text of a label means: its findings, health, or nothing at all."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from hilum.data.listing import tidy

NO_FINDING = "No Finding"
HEALTH_KEYS = {
    *("no finding", "no findings", "nofinding", "no abnormality", "no abnormalities"),
    *("normal", "normals", "healthy"),
}
YES = {"1", "true", "yes", "y"}
NO = {"0", "false", "no", "n"}
NO_FINDING_KEYS = {*HEALTH_KEYS, *NO, "none", "negative"}
# The keys in each set mean one thing, and two hospitals seldom pick the same one.
SYNONYMS = (
    HEALTH_KEYS,
    {"tuberculosis", "tb"},
    {"covid", "covid-19", "covid 19", "covid19"},
    {"effusion", "pleural effusion"},
    {"edema", "oedema", "pulmonary edema", "pulmonary oedema"},
)
# `NA` and `None` are not among these: the first may be an abbreviation, and the second means no finding.
UNLABELLED_KEYS = {
    *("", "-", "–", "n/a", "nan", "<na>", "null", "missing", "pending", "tbd", "todo", "to do"),
    *("unknown", "unlabelled", "unlabeled"),
}
SPREADSHEET_ERROR = re.compile(r"#(n/a|nv|ref!|value!|name\?|div/0!|null!|num!)")
WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
IN_BRACKETS = re.compile(r"\[.*\]|\{.*\}|\(\s*['\"].*\)|\(\)")
COMMA, SEMICOLON = ",", ";"
PLUS = r"\s\+\s|(?<=\w)\+(?=\w)(?![vV][eE]\b)"  # between two names, unlike those in `TB+` and `TB +ve`
QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """Equal for the spellings of one label: any letter case, `_` or a space, `1` or `1.0`."""
    key = tidy(label.replace("_", " ")).casefold().replace("−", "-")
    whole = WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


def meaning_of(label: str) -> str:
    """Equal for the usual names of one thing, such as `Normal` and `No Finding`."""
    key = label_key(label)
    return next((min(keys) for keys in SYNONYMS if key in keys), key)


def own_names(labels: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """For each label that means one of these names, that name. A name that is spelt as the label is comes first."""
    by_meaning = {meaning_of(name): name for name in names}
    by_key = {label_key(name): name for name in names}
    found = {label: by_key.get(label_key(label)) or by_meaning.get(meaning_of(label)) for label in labels}
    return {label: name for label, name in found.items() if name}


def paired_names(names: Collection[str], others: Collection[str]) -> dict[str, str]:
    """For each of these names, the one of the others that means the same. None is used twice.

    A side that has two names for one thing tells them apart, so they are paired only by their spelling.
    """
    ours, theirs = Counter(map(meaning_of, names)), Counter(map(meaning_of, others))
    return {
        name: other
        for name, other in own_names(names, others).items()
        if label_key(name) == label_key(other) or ours[meaning_of(name)] == theirs[meaning_of(name)] == 1
    }


def usual_keys(names: Collection[str]) -> frozenset[str]:
    """The keys of these names, and of the other usual names for the same things."""
    synonyms = (key for keys in SYNONYMS for key in keys)
    return frozenset(map(label_key, names)).union(own_names(synonyms, names))


def is_health(label: str) -> bool:
    return label_key(label) in HEALTH_KEYS


def is_no_finding(label: str) -> bool:
    return label_key(label) in NO_FINDING_KEYS


def is_unlabelled(label: str) -> bool:
    """Whether this is what people and spreadsheets write where a label is not known."""
    key = label_key(label)
    return key.strip("?") in UNLABELLED_KEYS or SPREADSHEET_ERROR.fullmatch(key) is not None


def findings_in(label: str) -> list[str]:
    """The parts of `Effusion|Mass`."""
    return [part.strip() for part in label.split("|") if part.strip()]


def with_bars(cells: Collection[str], are_findings: bool, named: Collection[str]) -> dict[str, str]:
    """For each cell of a label column, its findings joined by `|`: `['a', 'b']`, `a; b` and `a + b` become `a|b`.

    `named` has the keys of the labels that the user asked for.
    """
    whole = set(map(label_key, cells)) - {""}

    def makes_lists(separator: str) -> bool:
        """`Pneumonia; viral` may be one class's name, unless one of its parts is also a label on its own."""
        lists = (re.split(separator, cell) for cell in cells if re.search(separator, cell))
        return any(label_key(part) in whole for parts in lists for part in parts)

    separators = [SEMICOLON, PLUS, COMMA] if are_findings else list(filter(makes_lists, (SEMICOLON, PLUS)))
    if any(re.search(PLUS, key) for key in named):  # the user takes `TB+HIV` for one label
        separators = [separator for separator in separators if separator != PLUS]
    return {cell: _with_bars(cell, "|".join(separators)) for cell in cells}


def _with_bars(cell: str, separators: str) -> str:
    if IN_BRACKETS.fullmatch(cell):
        quoted = [single or double for single, double in QUOTED.findall(cell)]
        items = quoted or cell[1:-1].split(",")
        return "|".join(item.strip() for item in items if item.strip()) or NO_FINDING
    if not separators or WHOLE_NUMBER.fullmatch(cell):
        return cell
    items = re.split(separators, cell)
    return "|".join(item.strip() for item in items if item.strip())


def spellings_of(labels: Iterable[str]) -> dict[str, list[str]]:
    """How each label is written, by its key. The commonest spelling comes first, except that `1` precedes `1.0`."""
    counts = Counter(labels)
    spellings = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings[label_key(label)].append(label)
    for written in spellings.values():
        written.sort(key=lambda label: WHOLE_NUMBER.fullmatch(label) is not None)
    return dict(spellings)
