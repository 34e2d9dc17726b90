"""Which folders below a class each hold one patient."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from hilum.data.patients import comparable_id

FEW_FILMS = 20  # as many as a typical patient can have
VERY_FEW_FILMS = 5
# Whatever they are called, folders hold patients if there are at least so many, of at most so many films.
ENOUGH_FOLDERS = ((5, FEW_FILMS), (10, 100))
BATCH_WORD = "(batch|chunk|part|fold|ward|site|hospital)"
BATCH_NAME = re.compile(rf"{BATCH_WORD}([-_ ]?\d+|[-_ ][a-z])")
NO_PATIENTS_NAME = re.compile(rf"{BATCH_NAME.pattern}|{BATCH_WORD}[a-z]|20[012]\d")
PATIENTS_SHARING_A_COUNTER = 3  # a name or number that so many patients have only counts their visits
DATE = re.compile(r"day|date|20[012]\d[-_.]?[01]\d")


class Filed(NamedTuple):
    """A film, and where it lies."""

    label: str
    folders: tuple[str, ...]  # below its class, in lower case
    ids: frozenset[str]  # those that a sheet, its header or its name state
    names: tuple[str, ...]  # its file's stem, and then the starts of that which may be an id


def patient_folders(films: Sequence[Filed]) -> Iterator[tuple[int, str]]:
    """Each film's index with the name of a patient's folder that it lies in, or is named after."""
    films = _without_batches(films)
    folder_of = dict(_by_level(films)) | dict(_named_like_a_file(films))
    yield from folder_of.items()
    patients = {comparable_id(name): name for name in folder_of.values()}
    patients.pop("", None)
    yield from _loose_films(films, folder_of, patients)
    yield from _nested_folders(films, folder_of, patients)


def _without_batches(films: Sequence[Filed]) -> Sequence[Filed]:
    """Look through `batch1/` where it lies beside other folders, so that its patients are on a level with those."""
    names = {film.folders[0] for film in films if film.folders}
    batches = set(filter(BATCH_NAME.fullmatch, names))
    if batches == names or len(batches) >= ENOUGH_FOLDERS[-1][0]:  # so many may be patients, such as `part12`
        return films
    return [film._replace(folders=tuple(dropwhile(BATCH_NAME.fullmatch, film.folders))) for film in films]


def _named_like_a_file(films: Sequence[Filed]) -> Iterator[tuple[int, str]]:
    """The films of a small folder such as `smith/` beside `smith.png`."""
    stems = {film.names[0] for film in films if not film.folders}
    rows_in = defaultdict(list)
    for row, film in enumerate(films):
        if film.folders and film.folders[0] in stems:
            rows_in[film.folders[0]].append(row)
    for name, rows in rows_in.items():
        if len(rows) <= FEW_FILMS:
            yield from ((row, name) for row in rows)


def _loose_films(
    films: Sequence[Filed], folder_of: dict[int, str], patients: dict[str, str]
) -> Iterator[tuple[int, str]]:
    """The films in no patient's folder that bear the name of one, as `X700.png` does beside `X700/`."""
    for row, film in enumerate(films if patients else ()):
        if row in folder_of:
            continue
        names = [name for name in map(comparable_id, (*film.folders, *film.names)) if name in patients]
        # A bare number may only count the files, so it must not join a film that has an id to somebody else.
        if names and not (film.ids and names[0].isdigit()):
            yield row, patients[names[0]]


def _nested_folders(
    films: Sequence[Filed], folder_of: dict[int, str], patients: dict[str, str]
) -> Iterator[tuple[int, str]]:
    """The films of `old/X700/` beside `X700/`, where `old/` was itself taken for a patient's folder."""
    rows_in = defaultdict(list)
    for row, outer in folder_of.items():
        folders = films[row].folders
        for inner in folders[folders.index(outer) + 1 :]:
            # In `5/1/` the inner folder is a visit, and not the patient 1.
            if comparable_id(inner) in patients and re.sub(r"\d", "", inner) != re.sub(r"\d", "", outer):
                rows_in[comparable_id(inner)].append(row)
    for name, rows in rows_in.items():
        if len({folder_of[row] for row in rows}) < PATIENTS_SHARING_A_COUNTER:
            yield from ((row, patients[name]) for row in rows)


def _by_level(films: Sequence[Filed]) -> Iterator[tuple[int, str]]:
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
