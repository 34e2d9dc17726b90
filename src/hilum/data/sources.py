"""Each DATA, whatever its form, to one listing of files and labels."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from hilum.data.columns import FACTS, columns_named, plain
from hilum.data.folders import empty_class_folders, list_by_names, list_folders
from hilum.data.grids import SHEET_SUFFIXES, text_of
from hilum.data.join import list_sheet
from hilum.data.listing import Listing, image_stem, may_be_image, some, tidy
from hilum.data.options import Options
from hilum.data.sheets import Sheet, read_frame, read_sheet
from hilum.data.sites import source_names
from hilum.errors import HilumError, Unreadable
from hilum.files import Location
from hilum.images.sources import Entry, is_zip, list_files, read_bytes

Data: TypeAlias = Location | pd.DataFrame

SPLIT_LISTS = {"train_val_list.txt": "train", "test_list.txt": "test"}  # beside NIH's sheet
NUMBERED_FOLDER = re.compile(r"[a-z]?\d+", re.IGNORECASE)
MANY_NUMBERED_FOLDERS = 8  # beside a sheet, this many only store the files, as in PadChest and MIMIC-CXR


def list_sources(sources: list[Data], options: Options) -> Listing:
    paths = [None if isinstance(data, pd.DataFrame) else Path(data).expanduser() for data in sources]
    whole = Listing(site_names=source_names(paths) if len(sources) > 1 else [])
    sheets = []
    for number, data in enumerate(sources):
        listing, sheet = _list(data, options)
        for candidate in listing.candidates:
            candidate.source = number
        whole.candidates += listing.candidates
        whole.skipped += listing.skipped
        whole.empty_folders += listing.empty_folders
        whole.notes += [f"{whole.site_names[number]}: {note}" if whole.site_names else note for note in listing.notes]
        if sheet:
            sheets.append(sheet)
            whole.finding_columns[number] = sheet.finding_columns
    if options.describes_sheet and not sheets:
        raise HilumError("--images and --column describe a label sheet, and the data has none; give the sheet.")
    for role, name in options.columns.items():
        if role not in options.off and not any(role in sheet.given for sheet in sheets):
            raise HilumError(f"No sheet has a column '{name}'; give --column {role}= the name that one of them uses.")
    for name in options.by:
        if plain(name) not in FACTS and not any(columns_named(sheet.header, name) for sheet in sheets):
            headers = (cell for sheet in sheets for cell in sheet.header if cell)
            choices = some(dict.fromkeys([*headers, *FACTS]), 30)
            raise HilumError(f"The data has no column '{name}'; give --by one of {choices}.")
    return whole


def _list(data: Data, options: Options) -> tuple[Listing, Sheet | None]:
    if isinstance(data, pd.DataFrame):
        sheet = read_frame(data, options)
        return list_sheet(sheet, Path(), options.images), sheet
    path = Path(data).expanduser()
    if is_sheet(path):
        return _list_sheet(path, options)
    return list_folder(path, list_files(path), options)


def is_sheet(path: Path) -> bool:
    """Whether DATA is to be read as a sheet, and not as a folder, a zip or a path inside a zip."""
    return not path.is_dir() and not is_zip(path) and (path.exists() or path.name.lower().endswith(SHEET_SUFFIXES))


def list_folder(path: Path, entries: list[Entry], options: Options) -> tuple[Listing, Sheet | None]:
    """Class folders, else the one sheet at the top."""
    sheets = _sheets_at_top(entries)
    sheet_names = some(sheet.name for sheet in sheets)
    wants_sheet = options.describes_sheet and not options.several_sources
    if not wants_sheet:
        listing = list_folders(entries, options)
        by_names = list_by_names(entries, listing)
        if by_names and not any(_labels_files(sheet, options) for sheet in sheets):
            return by_names, None
        if not by_names and _has_classes(listing, beside_sheet=bool(sheets)):
            if sheets:
                listing.notes.append(f"The classes come from the folders' names, not from {sheet_names}.")
            listing.empty_folders = empty_class_folders(path, listing.candidates)
            if listing.empty_folders:
                listing.notes.append(f"There are no images in {some(listing.empty_folders)}.")
            return listing, None
    if len(sheets) == 1:
        listing, sheet = _list_sheet(sheets[0], options)
        listing.notes.append(f"The labels come from {sheets[0].name}.")
        return listing, sheet
    if sheets:
        raise HilumError(f"{path} holds several sheets ({sheet_names}); give the one with the labels as the data.")
    if wants_sheet:
        raise HilumError(f"--images and --column describe a label sheet, and {path} has none; give the sheet.")
    if options.may_be_unlabelled:
        return Listing(), None
    if any(map(may_be_image, entries)):
        raise HilumError(f"{path} has no class folders; sort the images into a folder for each class, or give a sheet.")
    raise HilumError(f"There are no images in {path}; give a folder that holds a folder of images for each class.")


def _sheets_at_top(entries: list[Entry]) -> list[Path]:
    depth = min((len(entry.parts) for entry in entries), default=0)
    top = [Path(entry.name) for entry in entries if len(entry.parts) == depth]
    sheets = [file for file in top if file.name.lower().endswith(SHEET_SUFFIXES) and ".txt" not in file.name.lower()]
    return [sheet for sheet in sheets if sheet.suffix.lower() != ".gz"] or sheets


def _labels_files(path: Path, options: Options) -> bool:
    """False for the sheets of outlines and of clinical notes that come with Montgomery's and Shenzhen's films."""
    try:
        sheet = read_sheet(path, options)
    except HilumError:
        return False
    return "label" in sheet.roles and bool(sheet.roles & {"file", "patient"})


def _has_classes(listing: Listing, beside_sheet: bool) -> bool:
    folders = {candidate.label for candidate in listing.candidates if may_be_image(candidate.entry)}
    if not beside_sheet:
        return bool(folders)
    only_store = len(folders) >= MANY_NUMBERED_FOLDERS and all(map(NUMBERED_FOLDER.fullmatch, folders))
    return len(folders) > 1 and not only_store


def _list_sheet(path: Path, options: Options) -> tuple[Listing, Sheet]:
    sheet = read_sheet(path, options)
    if "file" in sheet.roles and "split" not in sheet.roles | options.off:
        sheet = _with_split_lists(sheet, path.parent)
    return list_sheet(sheet, path.parent, options.images), sheet


def _with_split_lists(sheet: Sheet, folder: Path) -> Sheet:
    split_of: dict[str, str] = {}
    for name, split in SPLIT_LISTS.items():
        try:
            lines = text_of(name, read_bytes(folder / name)).splitlines()
        except Unreadable:
            continue
        split_of |= {_listed_name(line): split for line in lines if line.strip()}
    splits = [split_of.get(_listed_name(row["file"]), "") for row in sheet.rows] if split_of else []
    if "test" not in splits or set(splits) == {"test"}:  # the lists are another sheet's, or do not divide this one
        return sheet
    for row, split in zip(sheet.rows, splits, strict=True):
        row.cells["split"] = split
    return replace(sheet, notes=[*sheet.notes, "The test split comes from test_list.txt."])


def _listed_name(path: str) -> str:
    return image_stem(re.split(r"[/\\]", tidy(path))[-1]).casefold()
