"""Which films are one patient's.

Every clue links films, because joining two people costs little, and parting one person leaks.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from hilum.data import copies
from hilum.data.clues import Clues, Origin, sift
from hilum.data.patients import Identity, bare_id, comparable_id, is_serial
from hilum.data.sites import hospitals

# What kept a film with its patient's others, in the table's column `grouped_by`.
BY_PATIENT, BY_FOLDER, BY_STUDY, BY_IMAGE = "patient", "folder", "study", "image"
BY_NAME_START = "file name"  # the names start alike, which is only a hint of one patient
BY_ROW_ABOVE = "the id above"  # its cell is blank, which may also be a real gap
BY_NAME = "name"  # a patient's id too, but one that only a folder's or a file's name gave


@dataclass(frozen=True)
class Patients:
    """Aligned with the films."""

    numbers: np.ndarray  # from 0, in the order in which they first appear
    keys: list[str]  # the id, where one is stated
    grouped_by: list[str]
    aliases: list[tuple[Identity, ...]]
    notes: list[str]


class _Scope(NamedTuple):
    """Where an id holds. With neither field, it holds everywhere."""

    issuer: str
    site: str


def find_patients(films: list[Clues]) -> Patients:
    sift(films)
    holders = _holders(films)
    numbers = pd.factorize(copies.joined(len(films), list(_same_people(holders))))[0]

    key_of: dict[int, str] = {}
    own_keys = [_key(film) for film in films]
    for number, key in zip(numbers.tolist(), own_keys, strict=True):
        if key:
            key_of.setdefault(number, key)
    keys = [
        "" if film.follows_row_above else key or key_of.get(number, "")
        for film, number, key in zip(films, numbers.tolist(), own_keys, strict=True)
    ]

    # Folders and studies that each hold one film have grouped nothing.
    sizes = np.bincount(numbers)[numbers]
    bases = [_basis(film, key) for film, key in zip(films, keys, strict=True)]
    effective = {BY_PATIENT, BY_NAME} | {basis for basis, size in zip(bases, sizes, strict=True) if size > 1}
    grouped_by = [basis if basis in effective else BY_IMAGE for basis in bases]

    notes = []
    if any(film.has_image_id for film in films):
        notes.append("The patient ids only repeat the images' own names, so they do not say who has several films.")
    people_with = [{numbers[rows[0]] for rows in scopes.values()} for id, scopes in holders.items() if id[0] == "id"]
    if shared := sum(len(people) > 1 for people in people_with):
        notes.append(f"Patient ids that occur at more than one site ({shared:,}) are taken for different people.")
    return Patients(numbers, keys, grouped_by, [tuple(film.aliases) for film in films], notes)


def grouping_sentence(grouped_by: pd.Series) -> str:
    """How these films were grouped, or nothing if every one has a patient's id."""
    counts = Counter(grouped_by)
    unknown = len(grouped_by) - counts.pop(BY_PATIENT, 0)
    if not unknown:
        return ""
    which = "" if unknown == len(grouped_by) else f" for {unknown:,} of {len(grouped_by):,} images"
    if set(counts) == {BY_FOLDER}:
        return f"There are no patient ids{which}, so the images in each folder are taken for one patient's."
    if set(counts) == {BY_NAME_START}:
        how = "images whose names start with the same number are kept together; if that parts some people's images"
    elif set(counts) == {BY_ROW_ABOVE}:
        how = "each stays with the id above its blank cell; if that parts some people's images"
    elif set(counts) == {BY_STUDY}:
        how = "such images are grouped by study; if some people have several studies"
    elif set(counts) == {BY_IMAGE}:
        how = "each such image counts as its own patient; if some people have several"
    else:
        ways = {basis: f"grouped by {basis}" for basis in counts} | {BY_IMAGE: "counted one by one"}
        parts = [f"{counts[basis]:,} {'is' if counts[basis] == 1 else 'are'} {ways[basis]}" for basis in sorted(counts)]
        how = f"{' and '.join(parts)}; if that parts some people's images"
    return f"Patients are unknown{which}, so {how}, the scores will be too high."


def _holders(films: list[Clues]) -> dict[tuple[Hashable, ...], dict[_Scope, list[int]]]:
    """The rows that have each id or study, by where it holds."""
    hospital_of = hospitals(film.site for film in films)
    issuer_of = hospitals(film.issuer for film in films)
    numbering_of = _numberings(films)
    holders: dict[tuple[Hashable, ...], dict[_Scope, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, film in enumerate(films):
        hospital = hospital_of[film.site]
        issued = {bare_id(one.text) for one in film.ids if one.origin is Origin.HEADER}
        for one in film.ids:
            id = bare_id(one.text)
            issuer = issuer_of[film.issuer] if id in issued else ""
            numbering = numbering_of[one.origin] if is_serial(id) else Origin.SHEET
            holders["id", numbering, id][_Scope(issuer, hospital if is_serial(one.text) else "")].append(row)
        if film.name_start:
            holders[BY_NAME_START, film.source, film.name_start][_Scope("", hospital)].append(row)
        for role, text in film.visits:
            number = text if role == "study" and not is_serial(text) else comparable_id(text)
            holders[role, number][_Scope("", hospital if is_serial(text) else "")].append(row)
    return holders


def _same_people(holders: dict[tuple[Hashable, ...], dict[_Scope, list[int]]]) -> Iterator[list[int]]:
    """Sets of rows that are one person. An id parts only between two issuers, or as a serial between two sites."""
    for scopes in holders.values():
        by_issuer: dict[str, list[int]] = defaultdict(list)
        by_site: dict[str, list[int]] = defaultdict(list)
        for scope, rows in scopes.items():
            by_issuer[scope.issuer] += rows
            by_site[scope.site] += rows
        if _Scope("", "") in scopes:
            yield [row for rows in scopes.values() for row in rows]
            continue
        for scope in scopes:
            yield by_issuer[scope.issuer] if scope.issuer else by_site[scope.site]


def _numberings(films: list[Clues]) -> dict[Origin, Origin]:
    """For each origin of ids, the most trusted one that numbers the patients in the same way.

    A sheet may call its patients 1, 2, 3 while the headers give the same people those numbers in another order.
    Linking 1 to 1 would then chain everybody together.
    """
    balance: Counter[tuple[Origin, Origin]] = Counter()
    for film in films:
        serials = {one.origin: id for one in film.ids if is_serial(id := bare_id(one.text))}
        for earlier, id in serials.items():
            for later, other in serials.items():
                if earlier < later and id.strip("0123456789") == other.strip("0123456789"):
                    balance[earlier, later] += 1 if id == other else -1
    numbering_of: dict[Origin, Origin] = {}
    for origin in Origin:
        contradicted = {numbering for earlier, numbering in numbering_of.items() if balance[earlier, origin] < 0}
        numbering_of[origin] = min(set(numbering_of.values()) - contradicted, default=origin)
    return numbering_of


def _key(film: Clues) -> str:
    stated = film.stated_ids()
    return Identity(stated[0].text, film.site.casefold()).key if stated else ""


def _basis(film: Clues, key: str) -> str:
    if key:
        return BY_NAME if {one.origin for one in film.stated_ids()} == {Origin.NAME} else BY_PATIENT
    if film.follows_row_above:
        return BY_ROW_ABOVE
    if film.ids:
        return BY_FOLDER
    if film.name_start:
        return BY_NAME_START
    return BY_STUDY if film.visits else BY_IMAGE
