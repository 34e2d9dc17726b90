"""Which folders below a class each hold one patient."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

FEW_FILMS = 20  # as many as a typical patient can have
VERY_FEW_FILMS = 5
# Whatever they are called, folders hold patients if there are at least so many, of at most so many films.
ENOUGH_FOLDERS = ((5, FEW_FILMS), (10, 100))
NO_PATIENTS_NAME = re.compile(r"(batch|chunk|part|fold|ward|site|hospital)[-_ ]?(\d+|[a-z])|20[012]\d")
DATE = re.compile(r"day|date|20[012]\d[-_.]?[01]\d")


class Filed(NamedTuple):
    """A film, and where it lies."""

    label: str
    folders: tuple[str, ...]  # below its class, in lower case
    ids: frozenset[str]  # those that a sheet, its header or its name state


def patient_folders(films: Sequence[Filed]) -> Iterator[tuple[int, str]]:
    """The index of each film that lies in a patient's folder, with the topmost such folder's name."""
    waiting, depth = list(range(len(films))), 0
    while waiting := [row for row in waiting if len(films[row].folders) > depth]:
        by_name, by_parent = defaultdict(list), defaultdict(list)
        for row in waiting:
            film = films[row]
            by_name[film.folders[depth]].append(film)
            by_parent[film.folders[:depth], film.label].append(row)
        folders = {name: _Folder.of(name, held) for name, held in by_name.items() if len(held) < len(films)}
        waiting = []
        for rows in by_parent.values():
            names = {films[row].folders[depth] for row in rows}
            if names <= folders.keys() and _hold_patients([folders[name] for name in names], len(folders)):
                yield from ((row, films[row].folders[depth]) for row in rows)
            else:
                waiting += rows
        depth += 1


class _Folder(NamedTuple):
    """All the folders of one name at one depth, since a patient may have one in each class."""

    name: str
    size: int
    ids: frozenset[str]
    is_mixed: bool | None  # whether its films state different patients; None unless two state any

    @classmethod
    def of(cls, name: str, films: list[Filed]) -> "_Folder":
        stated = [film.ids for film in films if film.ids]
        is_mixed = not frozenset.intersection(*stated) if len(stated) > 1 else None
        return cls(name, len(films), frozenset().union(*stated), is_mixed)


def _hold_patients(siblings: list[_Folder], count: int) -> bool:
    """`count` is the number of folders at this depth, in all classes."""
    names = [folder.name for folder in siblings]
    if all(map(NO_PATIENTS_NAME.fullmatch, names)) and count < ENOUGH_FOLDERS[-1][0]:
        return False
    size = statistics.median(folder.size for folder in siblings)
    many = any(count >= fewest and size <= most for fewest, most in ENOUGH_FOLDERS)
    named_by_id = size <= FEW_FILMS and all(re.search(r"\d{3}", name) for name in names)
    numbered = size <= VERY_FEW_FILMS and all(re.search(r"\d", name) for name in names)
    if not (many or named_by_id or numbered):
        return False
    mixed = Counter(folder.is_mixed for folder in siblings)
    if mixed[True] <= mixed[False]:
        return True
    # Most hold several ids, as folders of days do. But some anonymisers give each of a patient's files a new id.
    folders_of_id = Counter(id for folder in siblings for id in folder.ids)
    return size <= VERY_FEW_FILMS and max(folders_of_id.values()) == 1 and not any(map(DATE.match, names))
