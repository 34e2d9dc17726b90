"""A sheet's rows to files: by name, by folder, or by a key in the DICOM headers."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from hilum.data.columns import KEYS
from hilum.data.facts import DOCUMENT_MODALITIES, LATERAL
from hilum.data.labels import label_key
from hilum.data.layout import PLAIN, is_split_folder
from hilum.data.listing import PICTURE_SUFFIXES, Candidate, Listing, image_stem, may_be_image
from hilum.data.names import FileFinder
from hilum.data.non_films import MASK, in_mask_folder
from hilum.data.patients import comparable_id, is_serial
from hilum.data.sheets import Row, Sheet
from hilum.data.sites import hospitals
from hilum.errors import HilumError
from hilum.images import Header, read_header
from hilum.images.sources import Entry
from hilum.progress import progress
from hilum.threads import in_threads

KEY_NAMES = {
    "instance": "SOP instance UID",
    "accession": "accession number",
    "study": "study UID",
    "patient": "patient id",
}
DOCUMENT = "a DICOM report or note, not a film"
LATERAL_OF_STUDY = "a lateral view, whose row also has a frontal film"
UNIQUE_LENGTH = 32  # an id as long as a UUID that is a file's name is no coincidence

Matches = list[list[Entry]]  # for each row


def list_sheet(sheet: Sheet, home: Path, images: Path | None) -> Listing:
    """`home` is the sheet's folder, where the files are looked for unless `images` is given."""
    finder = FileFinder(sheet, home, images)
    listing = Listing(notes=list(sheet.notes))
    matches = files_of_rows(sheet, finder, listing)
    if not any(matches):
        keys = " or ".join(KEY_NAMES[key] for key in KEYS if key in sheet.roles)
        how = "by name" if "file" in sheet.roles else f"by {keys}"
        raise HilumError(
            f"No row of {sheet.name} matches a file in {finder.root} {how}; "
            "give the images' folder with --images DIR, or the right column with --column file=NAME."
        )

    first_lines: dict[tuple[str, ...], int] = {}
    for row, entries in zip(sheet.rows, matches, strict=True):
        listing.candidates += [_candidate(row, entry, missing=False) for entry in entries]
        if not entries:
            # A row without a file name goes by its line, because its key would identify the patient.
            key = tuple(row[role] for role in KEYS)
            line = first_lines.setdefault(key, row.line) if any(key) else row.line
            name = row["file"] or f"line {line}"
            listing.candidates.append(_candidate(row, Entry(name, name, (name,)), missing=True))
    accounted_for = {item.file for item in listing.skipped}
    for entry in finder.others([entry for entries in matches for entry in entries]):
        if entry.name not in accounted_for:
            listing.ignore(entry, MASK if in_mask_folder(entry) else "no row in the sheet")
    return listing


def files_of_rows(sheet: Sheet, finder: FileFinder, listing: Listing) -> Matches:
    """Notes on how they were matched go into the `listing`."""
    if sheet.is_list:
        _rejoin_file_names(sheet, finder)
    return finder.find("file") if "file" in sheet.roles else _by_key(sheet, finder, listing)


def _candidate(row: Row, entry: Entry, missing: bool) -> Candidate:
    explained = {label_key(row["label"]), label_key(row["site"])}
    folders = tuple(
        folder
        for folder in entry.parts[:-1]
        if not (PLAIN.fullmatch(folder) or is_split_folder(folder) or label_key(folder) in explained)
    )
    return Candidate(
        entry, row["label"], row.cells, folders=folders, uncertain=row.uncertain, complete=row.complete, missing=missing
    )


def _rejoin_file_names(sheet: Sheet, finder: FileFinder) -> None:
    """`COVID 5 a.png` and `p5 CASE (1).png` look alike, so the files that exist say where the patient ends."""
    for row in sheet.rows:
        words = [*row["patient"].split(), row["file"]]
        for start in range(1, len(words) - 1):
            if finder.has_name(name := " ".join(words[start:])):
                row.cells.update(patient=" ".join(words[:start]), file=name)
                break


def _by_key(sheet: Sheet, finder: FileFinder, listing: Listing) -> Matches:
    """Join by the most exact key that matches DICOM headers, the names of files or the names of folders."""
    keys = [key for key in KEYS if any(row[key] for row in sheet.rows)]
    if not keys:
        return []
    if all(len(row[keys[0]]) >= UNIQUE_LENGTH for row in sheet.rows) and all(named := finder.find(keys[0])):
        return named  # as in RSNA's set, without reading every header

    entries = [entry for entry in finder.films if may_be_image(entry)]
    only_pictures = all(entry.parts[-1].lower().endswith(PICTURE_SUFFIXES) for entry in entries)
    if only_pictures and (named := _by_names(sheet, keys, finder, listing)):
        return named  # as in MIMIC-CXR-JPG, where there are no headers to read
    headers = _headers(entries)
    for key in keys:
        files, respelt = defaultdict(list), defaultdict(list)
        for entry, header in headers.items():
            if value := getattr(header, key).casefold():
                files[value].append(entry)
                if key in ("patient", "accession"):  # numbers, from which Excel takes the leading zeros
                    respelt[comparable_id(value)].append(entry)
        respelt.pop("", None)
        matches = [files.get(row[key].casefold()) or respelt.get(comparable_id(row[key]), []) for row in sheet.rows]
        if any(matches):
            matches = _checked(sheet, key, matches, headers, listing)
            return _with_named_files(sheet, key, matches, headers, finder.root, listing)
        if named := _by_names(sheet, [key], finder, listing):
            return named
        if key == "patient" and len(files) == 1 and len(entries) > 1:
            raise HilumError(
                "Every DICOM file has the same patient id, as anonymisers leave them, so the sheet cannot be "
                "joined by it; add a column of file names, accession numbers or study UIDs."
            )
    return []


def _headers(entries: list[Entry]) -> dict[Entry, Header]:
    headers = {}
    with progress("Reading DICOM headers", len(entries)) as report:
        for entry, header in zip(entries, in_threads(lambda one: read_header(one.source), entries), strict=True):
            headers[entry] = header
            report(len(headers))
    return headers


def _by_names(sheet: Sheet, keys: list[str], finder: FileFinder, listing: Listing) -> Matches:
    """Files, else folders, that are named after the first key for which there are any."""
    for key in keys:
        # A study number such as 2 may count one patient's visits, and then `2.png` is somebody else.
        counts_visits = key == "study" and "patient" in sheet.roles and all(is_serial(row[key]) for row in sheet.rows)
        by_file = [] if counts_visits else finder.find(key)
        if any(by_file):
            matches = by_file
        elif any(matches := finder.find_folders(key)):
            listing.notes.append(f"Each row labels the images in the folder that is named after its {key}.")
        else:
            continue
        if key == "patient":
            _check_one_label_each(sheet, matches, "add a column of file names or studies")
        return matches
    return []


def _with_named_files(
    sheet: Sheet, key: str, matches: Matches, headers: dict[Entry, Header], root: Path, listing: Listing
) -> Matches:
    """Try the rows that no header matched by name, since an export may hold JPEGs among its DICOM files."""
    waiting = [index for index, entries in enumerate(matches) if not entries]
    # A file whose header has this key has said whose it is, whatever it is called.
    free = [entry for entry, header in headers.items() if not getattr(header, key)]
    if not (waiting and free):
        return matches
    rest = replace(sheet, rows=[sheet.rows[index] for index in waiting])
    # Where the rows are for studies, a file that is named after the patient may be of another visit.
    keys = [one for one in KEYS if any(row[one] for row in rest.rows) and (one != "patient" or one == key)]
    named = _by_names(rest, keys, FileFinder(rest, root, root, among=free), listing)

    owners = {role: _every_value(role, sheet, headers) for role in ("patient", "site")}
    filled = list(matches)
    for index, row, entries in zip(waiting, rest.rows, named, strict=False):
        filled[index] = [entry for entry in entries if not _is_anothers(row, entry, headers[entry], owners)]
    if filled != matches:
        listing.notes.append("Rows that match no DICOM header were joined to files by name.")
    return filled


def _every_value(role: str, sheet: Sheet, headers: dict[Entry, Header]) -> set[str]:
    written = {row[role] for row in sheet.rows} | {getattr(header, role) for header in headers.values()}
    return set(map(comparable_id, written)) - {""}


def _is_anothers(row: Row, entry: Entry, header: Header, owners: dict[str, set[str]]) -> bool:
    """Whether the file's folders or header name a known patient or site, and not the row's own."""
    for role, known in owners.items():
        own = comparable_id(row[role])
        stated = known & set(map(comparable_id, (*entry.parts[:-1], getattr(header, role))))
        if own and stated and own not in stated:
            return True
    return False


def _check_one_label_each(sheet: Sheet, matches: Matches, mend: str) -> None:
    """Rows of one patient with different labels may be different visits, and nothing says which film is which."""
    if "reader" in sheet.roles:
        return
    first_rows: dict[Entry, Row] = {}
    for row, entries in zip(sheet.rows, matches, strict=True):
        for entry in entries:
            first = first_rows.setdefault(entry, row)
            # A file named after its id is one film, and its rows are its findings.
            is_one_film = len(entries) == 1 and image_stem(entry.parts[-1]).casefold() == row["patient"].casefold()
            if label_key(first["label"]) != label_key(row["label"]) and not is_one_film:
                raise HilumError(
                    f"The join is ambiguous: lines {first.line} and {row.line} of {sheet.name} give the same "
                    f"patient id different labels; {mend}."
                )


def _checked(sheet: Sheet, key: str, matches: Matches, headers: dict[Entry, Header], listing: Listing) -> Matches:
    """Narrow each row's files by what else the row says, and refuse a join that could mislabel a film."""
    mend = "add a site column, or a column of file names" + ("" if key != "patient" else " or accession numbers")
    sites = {header.site.casefold() for header in headers.values()}
    sites |= {part.casefold() for entry in headers for part in entry.parts[:-1]}
    narrowed = []
    for row, entries in zip(sheet.rows, matches, strict=True):
        if (site := row["site"].casefold()) and site in sites:
            entries = [entry for entry in entries if _may_be_at(site, entry, headers[entry])]
        for other in KEYS:
            if wanted := row[other].casefold():
                entries = [entry for entry in entries if getattr(headers[entry], other).casefold() == wanted] or entries
        if _several_people([headers[entry] for entry in entries]):
            raise HilumError(
                f"The join is ambiguous: the {KEY_NAMES[key]} on line {row.line} of {sheet.name} matches "
                f"files of more than one patient or site; {mend}."
            )
        narrowed.append(entries)
    if key == "patient":
        _check_one_label_each(sheet, narrowed, mend)
    narrowed = _without_companions(narrowed, headers, listing)
    note = f"Rows were joined to DICOM headers by {KEY_NAMES[key]}"
    several = any(len(entries) > 1 for entries in narrowed)
    listing.notes.append(note + ("; where a row matches several files, all take its label." if several else "."))
    return narrowed


def _without_companions(matches: Matches, headers: dict[Entry, Header], listing: Listing) -> Matches:
    """A row for a whole study means its frontal film. The study's other files must not count as films missed."""
    reasons: dict[Entry, str] = {}
    for entries in matches:
        documents = [entry for entry in entries if headers[entry].modality in DOCUMENT_MODALITIES]
        laterals = [entry for entry in entries if LATERAL.match(headers[entry].view.upper())]
        reasons |= dict.fromkeys(documents, DOCUMENT)
        if len({*documents, *laterals}) < len(entries):
            reasons |= dict.fromkeys(laterals, LATERAL_OF_STUDY)
    for entry, reason in reasons.items():
        listing.ignore(entry, reason)
    return [[entry for entry in entries if entry not in reasons] for entries in matches]


def _several_people(headers: list[Header]) -> bool:
    """A long id is one person however the hospital is spelt. A small serial number is one at each hospital."""
    if len({comparable_id(header.patient) for header in headers}) > 1:
        return True
    if len({header.issuer.casefold() for header in headers} - {""}) > 1:
        return True
    sites = {header.site for header in headers if not header.patient or is_serial(header.patient)}
    return len(set(hospitals(sites).values())) > 1


def _may_be_at(site: str, entry: Entry, header: Header) -> bool:
    return site == header.site.casefold() or site in (part.casefold() for part in entry.parts[:-1])
