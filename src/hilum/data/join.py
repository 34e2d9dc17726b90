"""A sheet's rows to files: by name, or by a key in the DICOM headers."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from hilum.data.columns import KEYS
from hilum.data.facts import known
from hilum.data.folders import is_mask
from hilum.data.listing import Candidate, Listing, Skipped, may_be_image
from hilum.data.names import FileFinder
from hilum.data.sheets import Row, Sheet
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
UNIQUE_LENGTH = 32  # an id as long as a UUID that is a file's name is no coincidence

Matches = list[list[Entry]]  # for each row


def list_sheet(sheet: Sheet, home: Path, images: Path | None) -> Listing:
    """`home` is the sheet's folder, where the files are looked for unless `images` is given."""
    finder = FileFinder(sheet, home, images)
    listing = Listing(notes=list(sheet.notes))
    matches = finder.find("file") if "file" in sheet.roles else _by_key(sheet, finder, listing)
    if not any(matches):
        keys = " or ".join(KEY_NAMES[key] for key in KEYS if key in sheet.roles)
        how = "by name" if "file" in sheet.roles else f"by {keys} (leading zeros count)"
        raise HilumError(
            f"No row of {sheet.name} matches a file in {finder.root} {how}; "
            "give the images' folder with --images DIR, or the right column with --column file=NAME."
        )

    first_rows: dict[str, Row] = {}
    for row, entries in zip(sheet.rows, matches, strict=True):
        if not entries:  # by its line where it has no file name, since a key identifies the patient
            listing.skipped.append(Skipped(row["file"] or f"line {row.line}", "no file for this row", row["label"]))
        for entry in entries:
            _check_same_patient(sheet, first_rows.setdefault(entry.name, row), row)
            if row["label"]:
                listing.candidates.append(Candidate(entry, row["label"], row.cells))
            else:
                listing.skipped.append(Skipped(entry.name, "its row has no label"))
    found = [entry for entries in matches for entry in entries]
    listing.skipped += [
        Skipped(entry.name, "a mask, not a radiograph" if is_mask(entry) else "no row in the sheet")
        for entry in finder.others(found)
    ]
    return listing


def _check_same_patient(sheet: Sheet, first: Row, row: Row) -> None:
    for role in ("patient", "site"):
        if known(first[role]) and known(row[role]) and first[role].casefold() != row[role].casefold():
            raise HilumError(
                f"The join is ambiguous: lines {first.line} and {row.line} of {sheet.name} lead to one "
                f"file but name different {role}s; give each row its own path in a file column."
            )


def _by_key(sheet: Sheet, finder: FileFinder, listing: Listing) -> Matches:
    keys = [key for key in KEYS if any(row[key] for row in sheet.rows)]
    if not keys:
        return []
    if all(len(row[keys[0]]) >= UNIQUE_LENGTH for row in sheet.rows) and all(named := finder.find(keys[0])):
        return named  # as in RSNA's set, without reading every header

    entries = [entry for entry in finder.entries if may_be_image(entry)]
    headers = {}
    with progress("Reading DICOM headers", len(entries)) as report:
        for entry, header in zip(entries, in_threads(lambda one: read_header(one.source), entries), strict=True):
            headers[entry] = header
            report(len(headers))
    for key in keys:
        files = defaultdict(list)
        for entry, header in headers.items():
            if value := getattr(header, key).casefold():
                files[value].append(entry)
        matches = [files.get(row[key].casefold(), []) for row in sheet.rows]
        if any(matches):
            return _checked(sheet, key, matches, headers, listing)
        if any(named := finder.find(key)):
            return named
        if key == "patient" and len(files) == 1 and len(entries) > 1:
            raise HilumError(
                "Every DICOM file has the same patient id, as anonymisers leave them, so the sheet cannot be "
                "joined by it; add a column of file names, accession numbers or study UIDs."
            )
    return []


def _checked(sheet: Sheet, key: str, matches: Matches, headers: dict[Entry, Header], listing: Listing) -> Matches:
    """Narrow each row's files by what else the row says, and refuse a join that could mislabel a film."""
    mend = "add a site column, or a column of file names" + ("" if key != "patient" else " or accession numbers")
    sites = {header.site.casefold() for header in headers.values()}
    sites |= {part.casefold() for entry in headers for part in entry.parts[:-1]}
    rows_of: dict[Entry, Row] = {}
    narrowed = []
    for row, entries in zip(sheet.rows, matches, strict=True):
        if (site := row["site"].casefold()) and site in sites:
            entries = [entry for entry in entries if _may_be_at(site, entry, headers[entry])]
        for other in KEYS:
            entries = _preferring(entries, lambda e: getattr(headers[e], other), row[other])  # noqa: B023
        if len({(headers[entry].site.casefold(), headers[entry].patient) for entry in entries}) > 1:
            raise HilumError(
                f"The join is ambiguous: the {KEY_NAMES[key]} on line {row.line} of {sheet.name} matches "
                f"files of more than one patient or site; {mend}."
            )
        for entry in entries:
            first = rows_of.setdefault(entry, row)
            if key == "patient" and first["label"].casefold() != row["label"].casefold():
                raise HilumError(
                    f"The join is ambiguous: lines {first.line} and {row.line} of {sheet.name} give the same "
                    f"patient id different labels; {mend}."
                )
        narrowed.append(entries)
    note = f"Rows were joined to DICOM headers by {KEY_NAMES[key]}"
    several = any(len(entries) > 1 for entries in narrowed)
    listing.notes.append(note + ("; where a row matches several files, all take its label." if several else "."))
    return narrowed


def _may_be_at(site: str, entry: Entry, header: Header) -> bool:
    return site == header.site.casefold() or site in (part.casefold() for part in entry.parts[:-1])


def _preferring(entries: list[Entry], value_of: Callable[[Entry], str], wanted: str) -> list[Entry]:
    return [entry for entry in entries if wanted and value_of(entry).casefold() == wanted.casefold()] or entries
