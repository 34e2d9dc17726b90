"""All that may tell whose film this is: ids in sheets, headers, names and folders, and its study."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from hilum.data.ids_above import ID_ABOVE
from hilum.data.listing import Candidate, image_stem, tidy
from hilum.data.patient_folders import DATE, FEW_FILMS, PATIENTS_SHARING_A_COUNTER, Filed, patient_folders
from hilum.data.patients import Identity, bare_id, comparable_id, is_placeholder, is_serial, patient_in_name
from hilum.images import Header

TINY_SET = 3  # this many films may well be all of one patient
MINORITY_SEX = 0.2  # beyond this share, the other sex is no slip of the pen

# Ways to take an id from the start of a file's name, such as `A17_2` or `A-17-2`.
NAME_CONVENTIONS: tuple[Callable[[str], str], ...] = (
    lambda stem: stem.partition("_")[0],
    lambda stem: re.sub(r"[-_ ][^-_ ]*$", "", stem),
)
# A name up to the end of its first number, such as `A17` in `A17_pa` or `case_12` in `case_12_day3`.
NAME_START = re.compile(r"(\D*\d+)(?:[-_ (].*)?")
FEWEST_SHARED_STARTS = 5  # for the starts of names to be a convention rather than chance
FILMS_WITH_A_START = 10  # where more typically share one, it names a batch


class Origin(IntEnum):
    """Where an id was found, the most trusted first."""

    SHEET = 0
    HEADER = 1
    NAME = 2
    FOLDER = 3
    ROW_ABOVE = 4  # in a sheet that writes each id once


class PatientId(NamedTuple):
    origin: Origin
    text: str  # in lower case


class Visit(NamedTuple):
    role: str  # study or accession
    text: str  # in lower case


@dataclass(eq=False)
class Clues:
    """One film's clues."""

    source: int
    stem: str
    label: str
    sex: str
    site: str  # as stated, else that of its DATA
    issuer: str
    instance: str
    folders: tuple[str, ...]
    ids: list[PatientId]
    visits: list[Visit]
    aliases: list[Identity] = field(default_factory=list)  # by which a later evaluation knows the patient
    name_start: str = ""  # which may be its patient's id, where nothing else tells
    id_above: str = ""  # which a blank in the sheet may stand for
    has_image_id: bool = False  # its "patient id" only numbers the image

    def stated_ids(self) -> list[PatientId]:
        return [one for one in self.ids if one.origin < Origin.FOLDER]

    @property
    def follows_row_above(self) -> bool:
        return _has(self, Origin.ROW_ABOVE)


def gather(candidate: Candidate, header: Header, site: str, sex: str, off: set[str]) -> Clues:
    rows = [candidate, *candidate.other_rows]
    ids = []
    if "patient" not in off:
        written = [(Origin.SHEET, row.facts.get("patient", "")) for row in rows]
        written += [(Origin.HEADER, header.patient), (Origin.NAME, patient_in_name(candidate.entry.parts))]
        ids = [PatientId(origin, text.casefold()) for origin, text in written if not is_placeholder(text)]
    visits = []
    for role in ("study", "accession"):
        texts = [getattr(header, role), *(row.facts.get(role, "") for row in rows)]
        visits += [Visit(role, text.casefold()) for text in texts if not is_placeholder(text)]
    aliases = [Identity(one.text, site.casefold()) for one in ids]
    aliases += [Identity(one.text, header.site.casefold()) for one in ids if one.origin is Origin.HEADER]
    issuer = header.issuer
    stem = image_stem(candidate.entry.parts[-1]).casefold()
    return Clues(
        source=candidate.source,
        stem=stem,
        label=candidate.label,
        sex=sex,
        site=site,
        issuer="" if is_placeholder(issuer) else issuer,
        instance=header.instance,
        folders=() if "patient" in off else tuple(tidy(folder).casefold() for folder in candidate.folders),
        ids=list(dict.fromkeys(ids)),
        visits=list(dict.fromkeys(visits)),
        aliases=list(dict.fromkeys(aliases)),
        name_start="" if "patient" in off else _name_start(stem),
        id_above=max(row.facts.get(ID_ABOVE, "") for row in rows).casefold(),
    )


def sift(films: list[Clues]) -> None:
    """Drop what only looks like an id, and add what each DATA's names and folders imply."""
    by_source = defaultdict(list)
    for film in films:
        by_source[film.source].append(film)
    for source in by_source.values():
        _drop_constant_ids(source)
        _drop_image_ids(source)
        _follow_name_convention(source)
        _add_patient_folders(source)
        _drop_constant_visits(source)
        _drop_chance_name_starts(source)
        _add_ids_above(source)
        for film in source:
            if not film.ids:  # a study's UID is unique everywhere, so it too gives the patient away
                film.aliases += [Identity(text) for role, text in film.visits if role == "study" and "." in text]


def _drop_constant_ids(films: list[Clues]) -> None:
    """An anonymiser may give everyone one id. An id that merely has many films is a patient."""
    holders = defaultdict(list)
    for film in films:
        for one in film.ids:
            holders[one].append(film)
    for one, having in holders.items():
        sexes = Counter(film.sex for film in having)
        both_sexes = len(having) > FEW_FILMS and min(sexes["M"], sexes["F"]) > MINORITY_SEX * len(having)
        if both_sexes or _is_everyone(having, films):
            for film in having:
                film.ids.remove(one)
                film.aliases = [alias for alias in film.aliases if alias.id != one.text]


def _is_everyone(having: list[Clues], films: list[Clues]) -> bool:
    if len(having) < len(films):
        return False
    return len(films) > FEW_FILMS or (len(films) > TINY_SET and len({film.label for film in films}) > 1)


def _drop_image_ids(films: list[Clues]) -> None:
    """Ids that never recur and are the files' own names, as in RSNA's set, say nothing about patients."""
    for origin in (Origin.SHEET, Origin.HEADER):
        pairs = [(film, one) for film in films for one in film.ids if one.origin is origin]
        recur = len({one.text for _, one in pairs}) < len(pairs)
        if len(pairs) > 1 and not recur and all(one.text in (film.stem, film.instance) for film, one in pairs):
            for film, one in pairs:
                film.ids.remove(one)
                film.has_image_id = True


def _follow_name_convention(films: list[Clues]) -> None:
    """Where the files' names start with the sheet's ids, a name fills in for a blank cell."""
    in_sheet = {film: comparable_id(film.ids[0].text) for film in films if _has(film, Origin.SHEET)}
    for id_in in NAME_CONVENTIONS:
        following = {film for film, id in in_sheet.items() if comparable_id(id_in(film.stem)) == id}
        if len(following) <= len(in_sheet) / 2:
            continue
        for film in films:
            if film in following:  # the rest of such a name is no id, though Open-i's looks like Kermany's
                film.ids = [one for one in film.ids if one.origin is not Origin.NAME or one.text not in film.stem[1:]]
            elif film not in in_sheet and re.search(r"\d", text := id_in(film.stem)):
                _add(film, PatientId(Origin.NAME, text))
        return


def _add_patient_folders(films: list[Clues]) -> None:
    filed = []
    for film in films:
        ids = frozenset(bare_id(one.text) for one in film.ids)
        filed.append(Filed(film.label, film.folders, ids, possible_ids(film.stem)))
    for row, folder in patient_folders(filed):
        _add(films[row], PatientId(Origin.FOLDER, folder))


def possible_ids(stem: str) -> tuple[str, ...]:
    """A file's stem, and then the starts of it that may name its patient."""
    return (stem, _name_start(stem), *(id_in(stem) for id_in in NAME_CONVENTIONS))


def _name_start(stem: str) -> str:
    found = NAME_START.fullmatch(stem)
    return comparable_id(found[1]) if found and not DATE.search(found[1]) else ""


def _drop_chance_name_starts(films: list[Clues]) -> None:
    """The start of a name links films without any id, and only where many small sets of them share one."""
    holders = defaultdict(list)
    for film in films:
        if film.name_start and not film.ids:
            holders[film.name_start].append(film)
    # Every class may have its own `1.png`, so it takes two different names to show the convention.
    shared = [having for having in holders.values() if len({film.stem for film in having}) > 1]
    is_convention = len(shared) >= FEWEST_SHARED_STARTS and statistics.median(map(len, shared)) <= FILMS_WITH_A_START
    linked = {film for having in shared if is_convention and len(having) <= FEW_FILMS for film in having}
    for having in holders.values():
        if len(having) <= (FEW_FILMS if is_convention else FILMS_WITH_A_START):
            for film in having:
                film.aliases += _name_aliases(film, is_convention)
    for film in films:
        if film not in linked:
            film.name_start = ""


def _name_aliases(film: Clues, is_convention: bool) -> list[Identity]:
    """How a later evaluation knows `A17_3` for the patient of `A17_1`, even if it has only that one film."""
    # `17.png` and `img17.png` are at every hospital.
    is_hint = not is_convention and comparable_id(film.stem) == film.name_start
    if not film.name_start.isdigit():
        return [Identity(film.name_start, film.site.casefold(), is_hint)]
    # A bare number is kept apart from the ids in sheets, where nearly any small number occurs.
    return [] if is_hint else [Identity(f"name {film.name_start}", film.site.casefold())]


def _add_ids_above(films: list[Clues]) -> None:
    """A film with a blank id joins the row above, unless another clue ties it to a different part of the sheet.

    Without that exception, real gaps could chain one patient to the next.
    """

    def links(film: Clues) -> list[Hashable]:
        return [*(bare_id(one.text) for one in film.ids), *film.visits, *filter(None, [film.name_start])]

    places: dict[Hashable, set[str]] = defaultdict(set)
    for film in films:
        in_sheet = [one.text for one in film.ids if one.origin is Origin.SHEET]
        for link in links(film):
            places[link].update(map(comparable_id, filter(None, [film.id_above, *in_sheet])))
    for film in films:
        if film.id_above and not film.stated_ids() and all(len(places[link]) == 1 for link in links(film)):
            _add(film, PatientId(Origin.ROW_ABOVE, film.id_above))


def _drop_constant_visits(films: list[Clues]) -> None:
    """A study or accession number links nothing if an anonymiser fixed it, or if it counts each patient's visits."""
    holders = defaultdict(list)
    for film in films:
        for visit in film.visits:
            holders[visit].append(film)
    counters = set()
    for visit, having in holders.items():
        patients = {comparable_id(film.ids[0].text) for film in having if film.ids}
        if is_serial(visit.text) and len(patients) >= PATIENTS_SHARING_A_COUNTER:
            counters.add(visit.role)
    for visit, having in holders.items():
        is_counter = visit.role in counters and is_serial(visit.text)
        if is_counter or len(having) > FEW_FILMS or _is_everyone(having, films):
            for film in having:
                film.visits.remove(visit)


def _has(film: Clues, origin: Origin) -> bool:
    return any(one.origin is origin for one in film.ids)


def _add(film: Clues, one: PatientId) -> None:
    if not film.ids:
        film.aliases.insert(0, Identity(one.text))
    film.ids.append(one)
