"""The names of sites: which are spellings of one hospital, and what each of several DATA is called."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import pandas as pd

# Words that come and go between two spellings of one hospital.
GENERIC_WORDS = {
    *("the", "of", "and", "hospital", "hospitals", "hosp", "medical", "med", "center", "centre", "ctr"),
    *("department", "dept", "radiology", "imaging", "nhs", "trust"),
}
SHORTEST_ABBREVIATION = 3


@lru_cache(maxsize=4096)
def site_key(name: str) -> str:
    """Equal for `St. Mary's Hospital` and `ST MARYS`."""
    return "".join(_telling_words(name))


def one_spelling(sites: pd.Series) -> pd.Series:
    return sites.groupby(sites.map(site_key)).transform("min")


def hospitals(names: Iterable[str]) -> dict[str, str]:
    """For each name, a key that it shares with all that may be the same hospital, abbreviations included."""
    keys: dict[str, str] = {}
    by_initial: dict[str, list[str]] = defaultdict(list)
    for name in sorted(set(names), key=lambda name: (-len(name), name)):  # full names come before their short forms
        earlier = by_initial[site_key(name)[:1]]
        keys[name] = next((keys[other] for other in earlier if _may_be_one(name, other)), site_key(name))
        earlier.append(name)
    return keys


def source_names(paths: Sequence[Path | None]) -> list[str]:
    """A name for each DATA: its folder's name or its file's stem. None stands for a table in memory."""
    routes = [_route(path) if path else (f"table{number}",) for number, path in enumerate(paths, 1)]
    names: list[str] = []
    for number, route in enumerate(routes):
        rivals = [other for at, other in enumerate(routes) if at != number and site_key(other[0]) == site_key(route[0])]
        # Two called labels.csv go by the nearest folders that differ.
        distinct = (
            name
            for depth, name in enumerate(route)
            if all(site_key(name) not in map(site_key, other[depth : depth + 1]) for other in rivals)
        )
        name = next(distinct, route[0])
        if site_key(name) in map(site_key, names):
            name = f"{name} {number + 1}"
        names.append(name)
    return names


def _route(path: Path) -> tuple[str, ...]:
    """The DATA's own name, and then the folders above it, the nearest first."""
    full = Path(os.path.abspath(path))  # noqa: PTH100 (resolve would follow a link to another name)
    own = full.name if full.is_dir() else Path(full.name.removesuffix(".gz")).stem
    return (own, *reversed(full.parts[:-1]))


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    letters = unicodedata.normalize("NFKD", name.casefold())
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter) and letter not in "'’")
    return tuple("st" if word == "saint" else word for word in re.findall(r"\d+|[^\W\d_]+", unaccented))


def _telling_words(name: str) -> tuple[str, ...]:
    return tuple(word for word in _words(name) if word not in GENERIC_WORDS) or _words(name)


def _may_be_one(name: str, other: str) -> bool:
    if site_key(name) == site_key(other):
        return True
    if not name or not other or re.findall(r"\d+", name) != re.findall(r"\d+", other):
        return False
    initials = "".join(word[0] for word in _words(other) if word not in ("the", "of", "and"))
    if len(initials) > 1 and site_key(name) == initials:
        return True
    shorter, longer = sorted((_telling_words(name), _telling_words(other)), key=len)
    return all(any(_abbreviates(word, each) for each in longer) for word in shorter)


def _abbreviates(one: str, other: str) -> bool:
    short, full = sorted((one, other), key=len)
    return short == full or (len(short) >= SHORTEST_ABBREVIATION and full.startswith(short))
