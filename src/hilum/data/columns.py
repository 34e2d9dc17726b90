"""Which column of a sheet plays which role."""

import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence

from hilum.data.ids_above import ids_above, without_dittos
from hilum.data.listing import some, tidy
from hilum.data.patient_folders import FEW_FILMS
from hilum.errors import HilumError

USUAL_NAMES = {
    "file": "file filename filepath fname path image imagename imagefile imagefilename imagepath imageindex "
    "imageid img imgpath dicomid",
    "label": "label labels class classname classlabel finding findings findinglabel findinglabels diagnosis "
    "target category",
    "patient": "patient patientid patientnumber patientno subject subjectid pid mrn",
    "split": "split set subset partition",
    "folder": "folder directory",
    "view": "view viewposition projection",
    "modality": "modality",
    "site": "site siteid hospital institution institutionname centre center",
    "scanner": "scanner manufacturer device",
    "age": "age ageyears patientage",
    "sex": "sex gender patientsex patientgender",
    "accession": "accession accessionnumber accessionno accessionnr accno",
    "study": "studyuid studyinstanceuid",
    "instance": "sopinstanceuid sopuid instanceuid",
    "reader": "",
    "saw_model": "sawmodel",
}
ROLE_OF = {name: role for role, names in USUAL_NAMES.items() for name in names.split()}
# These play a role only where no column has one of its usual names.
RARER_NAMES = {
    "patient": re.compile(
        r"(anon|anonymous|anonymi[sz]ed|pseudo|study|unique)?"
        r"(pat|pt|patient|patienten|paciente|subj|subject|participant|person|individual|medicalrecord|chart|nhs|mrn?)"
        r"(id|ids|no|nr|num|number|code|key|uid|identifier|pseudonym)?"
        r"|(hospital|hosp|unit)(no|nr|num|number)|id(patient|paciente|subject)|pseudonym|anonid|uhid|empi"
    ),
    "study": re.compile(r"(study|exam)(id|no|number)"),
    "reader": re.compile(r"(reader|rad|radiologist|rater|annotator|labell?er)(id|name|no)?"),
    "view": re.compile(r"appa|viewpositiondicom"),
    "sex": re.compile(r"patientsexdicom"),
}
READER_WORD = re.compile(r"reader|radiolog|rater|observer|annotator|^(rad|dr|r)(\d|[\W_])", re.IGNORECASE)
# These could be anything. They are the patient where one value recurs on the rows of several files.
VAGUE_ID = re.compile(r"(patient|full|last|sur)?name|(case|record)(id|no|nr|num|number)?|id")
# So are longer names that speak of a person's id, such as `Subject ID (anon)` or `patient_hash`.
PERSONS_ID = re.compile(
    r".*(patient|paciente|subject|participant|person|client|user|enroll?ment|hospital|fall|患者|病人)"
    r"(u?u?id|nummer|number|hash|ref|code|initials|pseudonym|编号).*|nhc"
)
FEWEST_IDS = 5  # a column with fewer values than this is a category, unless the sheet is tiny
KEYS = ("instance", "accession", "study", "patient")  # what DICOM headers are joined by, the most exact first
OFF = "none"
KEPT = "by:"  # begins the role of a column that --by names, and its name in a data set's table
FACTS = ("sex", "age", "view", "site", "scanner", "modality")  # which --by can also take from DICOM headers


def plain(name: str) -> str:
    """`Patient ID`, `patient_id` and `patientId` are one name."""
    return re.sub(r"[\W_]", "", name).casefold()


def check_roles(columns: Mapping[str, str]) -> dict[str, str]:
    checked = {}
    for role, name in columns.items():
        if plain(role) not in ROLE_OF and plain(role) not in USUAL_NAMES:
            raise HilumError(f"'{role}' is not a role for --column; use one of {', '.join(USUAL_NAMES)}.")
        checked[ROLE_OF.get(plain(role), plain(role))] = tidy(str(name))
    return checked


def turned_off(columns: Mapping[str, str]) -> set[str]:
    return {role for role, name in columns.items() if name.casefold() in (OFF, "")}


def roles_named(cells: Sequence[str], columns: Mapping[str, str]) -> set[str]:
    """The roles that a row's cells would name, if it were the header."""
    given = {plain(name): role for role, name in columns.items() if role not in turned_off(columns)}
    role_of = ROLE_OF | given
    return {role_of[name] for name in map(plain, cells) if name in role_of}


def columns_named(header: Sequence[str], name: str) -> list[int]:
    exact = [index for index, cell in enumerate(header) if cell == name]
    return exact or [index for index, cell in enumerate(header) if cell and plain(cell) == plain(name)]


def find_columns(header: Sequence[str], columns: Mapping[str, str], sheet: str) -> dict[str, int]:
    """The position of each role that the user named, or that has one of its usual names."""
    found = {}
    for role in USUAL_NAMES:
        if role in turned_off(columns):
            continue
        if role in columns:
            matches = columns_named(header, columns[role])
            if not matches:
                names = some(filter(None, header), 30)
                raise HilumError(f"{sheet} has no column '{columns[role]}'; give --column {role}= one of {names}.")
        else:
            matches = [index for index, name in enumerate(header) if ROLE_OF.get(plain(name)) == role]
        if matches:
            found[role] = _only(matches, header, role, sheet)
    return found


def guess_columns(
    header: Sequence[str], rows: list[list[str]], found: Mapping[str, int], off: set[str], sheet: str
) -> dict[str, int]:
    """The positions of further roles, by their rarer names and by what their cells hold."""
    free = {index: plain(name) for index, name in enumerate(header) if index not in found.values()}
    guessed = {}
    for role, pattern in RARER_NAMES.items():
        if role in found or role in off:
            continue
        matches = [index for index, name in free.items() if pattern.fullmatch(name)]
        if role == "patient":
            matches = [index for index in matches if _holds_ids(rows, index)]
        if matches:
            guessed[role] = _only(matches, header, role, sheet) if role == "patient" else matches[0]

    vague = [index for index, name in free.items() if VAGUE_ID.fullmatch(name) and _holds_ids(rows, index)]
    if "file" in found and "patient" not in {*found, *guessed, *off}:
        personal = [index for index, name in free.items() if PERSONS_ID.fullmatch(name) and _are_people(rows, index)]
        if recurring := [index for index in personal + vague if _recurs(rows, index, found["file"])]:
            guessed["patient"] = recurring[0]
    elif vague and not {*found, *guessed} & {"file", *KEYS} and "study" not in off:
        guessed["study"] = vague[0]  # the only key there is, so it names a file or a folder
    return guessed


def _only(matches: list[int], header: Sequence[str], role: str, sheet: str) -> int:
    if len(matches) > 1:
        rivals = [header[index] for index in matches]
        mend = f"choose with --column {role}=NAME" if len(set(rivals)) > 1 else "rename one of them"
        raise HilumError(f"{sheet} has more than one column that could be the {role} ({some(rivals)}); {mend}.")
    return matches[0]


def _holds_ids(rows: list[list[str]], index: int) -> bool:
    values = [row[index] for row in rows if row[index]]
    distinct = set(values)
    return len(distinct) >= max(min(FEWEST_IDS, len(values) / FEWEST_IDS), 1) and distinct != {"0", "1"}


def _are_people(rows: list[list[str]], index: int) -> bool:
    """`Hospital ID` may number the patients or the hospitals, and a patient has only a few rows."""
    sizes = Counter(row[index] for row in rows if row[index])
    return _holds_ids(rows, index) and statistics.median(sizes.values()) <= FEW_FILMS


def _recurs(rows: list[list[str]], index: int, file_index: int) -> bool:
    """Whether some value stands for several files, be it only through the blanks below it."""
    values, files = without_dittos([row[index] for row in rows]), [row[file_index] for row in rows]
    pairs = {(value, file) for value, file in zip(values, files, strict=True) if value}
    return len(pairs) > len({value for value, _ in pairs}) or any(ids_above(values, files))
