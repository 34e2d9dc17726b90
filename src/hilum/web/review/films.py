"""The films that the server was started with, and the labels and patients that came with them."""

from dataclasses import dataclass, field
from pathlib import Path

from hilum.data.classes import labels_named
from hilum.data.clues import possible_ids
from hilum.data.columns import check_roles
from hilum.data.ids_above import ID_ABOVE
from hilum.data.labels import findings_in, is_no_finding, label_key, usual_keys
from hilum.data.layout import PLAIN
from hilum.data.listing import Candidate, Listing, image_stem, may_be_image, tidy
from hilum.data.merging import merge_rows
from hilum.data.non_films import non_films
from hilum.data.options import Options
from hilum.data.patient_folders import Filed, patient_folders
from hilum.data.patients import patient_in_name
from hilum.data.sources import is_sheet, list_folder, list_sources
from hilum.errors import HilumError, Unreadable
from hilum.evaluation.task import Task
from hilum.files import Location, printable
from hilum.images import Input
from hilum.images.sources import Entry, list_files, read_start
from hilum.options import Columns, Names
from hilum.outputs.table import HEADER as PREDICTIONS_HEADER
from hilum.web.review.given import restate
from hilum.web.review.paths import path_speller
from hilum.web.review.sheet import HEADER as REVIEWS_HEADER
from hilum.words import count


@dataclass(frozen=True, eq=False)
class ListedFilm:
    input: Input  # named as `predict` would name it
    name: str  # its path below the folder or zip
    path: str  # in full, as a sheet can hold it
    label: str = ""  # the one that it came with
    facts: dict[str, str] = field(default_factory=dict)  # by role: patient, site, split...
    uncertain: tuple[str, ...] = ()  # the findings on which its label is silent


def list_films(
    location: Location, task: Task, images: Location | None, columns: Columns, spec: Names
) -> tuple[list[ListedFilm], list[str]]:
    """Every film of a folder, zip or sheet, with or without a label; and what the reviewer should know of them.

    `spec` is the --classes or --findings that puts their labels in the model's names.
    """
    path = Path(location).expanduser()
    options = Options(
        columns=check_roles(columns or {}),
        images=Path(images).expanduser() if images else None,
        named=usual_keys(task.names) | labels_named(spec),
        has_classes=not task.findings,
        has_findings=task.findings,
        may_be_unlabelled=True,
    )
    alone = Entry(str(path), path, (path.name,))
    if path.is_file() and may_be_image(alone):
        rows, notes = [_unlabelled(alone)], list[str]()
    elif is_sheet(path):
        rows, notes = _of_sheet(list_sources([path], options), options, task, spec)
    else:
        rows, notes = _of_folder(path, options, task, spec)
    if not rows:
        raise HilumError(f"There are no films in {path}; give a folder, a zip or a sheet that has some.")

    full_path = path_speller()
    films: dict[str, ListedFilm] = {}
    for row, patient in zip(rows, _patients(rows), strict=True):
        source, name = Input(row.entry.name, row.entry.source), printable("/".join(row.entry.parts))
        facts = row.facts | {"patient": patient}
        film = ListedFilm(source, name, full_path(row.entry.name), row.label, facts, row.uncertain)
        films.setdefault(film.path, film)  # a linked folder can show one file twice
    return list(films.values()), notes


def _of_sheet(listing: Listing, options: Options, task: Task, spec: Names) -> tuple[list[Candidate], list[str]]:
    """One row for each file, in the sheet's order."""
    rows: dict[str, Candidate] = {}
    for row in listing.candidates:
        if not row.missing:
            rows.setdefault(row.entry.name, row)
    missing = sum(row.missing for row in listing.candidates)
    merge_rows(listing, options.named)
    restate(listing, task, spec)
    rows |= {film.entry.name: film for film in listing.candidates if not film.missing}
    return list(rows.values()), [f"No file was found for {count(missing, 'row')} of the sheet."] if missing else []


def _of_folder(path: Path, options: Options, task: Task, spec: Names) -> tuple[list[Candidate], list[str]]:
    """All the films in it, whether or not its class folders or its sheet label them."""
    entries = [entry for entry in list_files(path) if not _is_own_table(entry)]
    try:
        listing, sheet = list_folder(path, entries, options)
    except HilumError as error:
        if options.describes_sheet:
            raise
        rows, notes = list[Candidate](), [printable(f"The films are listed without labels or patients. {error}")]
    else:
        has_classes = sheet or spec or any(_names_a_class(row.label, options) for row in listing.candidates)
        rows, notes = _of_sheet(listing, options, task, spec)
        if not has_classes:
            rows = []  # these folders are batches or patients, or classes that the model does not know

    full_path = path_speller()
    labelled = {full_path(row.entry.name): row for row in rows}
    passed_over = non_films(entries)
    films = [entry for entry in entries if may_be_image(entry) and entry not in passed_over]
    return [labelled.get(full_path(entry.name)) or _unlabelled(entry) for entry in films], notes


def _unlabelled(entry: Entry) -> Candidate:
    return Candidate(entry, "", folders=tuple(name for name in entry.parts[:-1] if not PLAIN.fullmatch(name)))


def _names_a_class(label: str, options: Options) -> bool:
    return any(label_key(name) in options.named or is_no_finding(name) for name in findings_in(label))


def _is_own_table(entry: Entry) -> bool:
    """Predictions and reviews that lie among the films are not the labels that the films came with."""
    try:
        start = read_start(entry.source, 2 * len(REVIEWS_HEADER)) if entry.name.lower().endswith(".csv") else b""
    except Unreadable:
        return False
    return start.startswith(PREDICTIONS_HEADER) or REVIEWS_HEADER.encode() in start


def _patients(rows: list[Candidate]) -> list[str]:
    """A few reviewed films may not show that each folder is a patient. All of them do, so it is noted now."""
    folders = dict(patient_folders([_filed(row) for row in rows]))
    return [
        row.facts.get("patient") or patient_in_name(row.entry.parts) or folders.get(n) or row.facts.get(ID_ABOVE, "")
        for n, row in enumerate(rows)
    ]


def _filed(row: Candidate) -> Filed:
    folders = tuple(tidy(name).casefold() for name in row.folders)
    return Filed(row.label, folders, frozenset(), possible_ids(image_stem(row.entry.parts[-1]).casefold()))
