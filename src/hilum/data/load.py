"""From what the user gives to a Dataset: list, choose, decode, group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hilum.data import copies
from hilum.data.classes import Choice, choose_classes
from hilum.data.columns import check_roles, turned_off
from hilum.data.dataset import Dataset
from hilum.data.decode import decode_all
from hilum.data.facts import OTHER_MODALITIES, merged_facts
from hilum.data.folders import list_folders
from hilum.data.join import list_sheet
from hilum.data.listing import Candidate, Listing, Skipped, may_be_image, some
from hilum.data.patients import Identity, check_not_constant, identities, patient_in_name, patient_keys
from hilum.data.sheets import SHEET_SUFFIXES, read_frame, read_sheet
from hilum.errors import HilumError, Unreadable
from hilum.files import Location
from hilum.images.sources import is_zip, list_files
from hilum.stack import Stack

CONFLICT = "a copy of it has another label"


def load_dataset(
    data: Location | pd.DataFrame,
    *,
    classes: str | Sequence[str] | None = None,
    images: Location | None = None,
    columns: Mapping[str, str] | None = None,
    side: int = 256,
    min_classes: int = 2,
    allow_absent: bool = False,
) -> Dataset:
    """Read class folders, a zip, a sheet or a table. `allow_absent` lets a chosen class have no images."""
    columns = check_roles(columns or {})
    listing = _list(data, Path(images).expanduser() if images else None, columns)
    labels = [item.label for item in listing.candidates] + [item.label for item in listing.skipped]
    choice = choose_classes([label for label in labels if label], classes, allow_absent)
    _choose(listing, choice)
    dataset = _read(listing, side, turned_off(columns))

    present = set(dataset.table["label"])
    for name in choice.names:
        if name not in present and not allow_absent:
            raise HilumError(
                f"The class '{name}' has no usable image ({_chief_reason(dataset, name)}); "
                "mend its files, or leave it out of --classes."
            )
    if not present:
        raise HilumError(f"No image can be used ({_chief_reason(dataset)}); mend the files or their labels.")
    if len(present) < min_classes:
        lost = {item.label for item in dataset.skipped if item.label} - present - set(choice.left_out)
        why = f" ('{min(lost)}' has none: {_chief_reason(dataset, min(lost))})" if lost else ""
        only = "one class has" if len(present) == 1 else "these classes have"
        raise HilumError(
            f"Only {only} images, {some(sorted(present))}{why}; give at least {min_classes} classes, "
            "as a folder each, as labels in a sheet or with --classes."
        )
    return replace(dataset, classes=choice.names or sorted(present))


def _list(data: Location | pd.DataFrame, images: Path | None, columns: dict[str, str]) -> Listing:
    if isinstance(data, pd.DataFrame):
        return list_sheet(read_frame(data, columns), Path(), images)
    path = Path(data).expanduser()
    if not path.is_dir() and not is_zip(path) and (path.exists() or path.suffix.lower() in SHEET_SUFFIXES):
        return list_sheet(read_sheet(path, columns), path.parent, images)

    entries = list_files(path)
    listing = list_folders(entries)
    depth = min((len(entry.parts) for entry in entries), default=0)
    top = [Path(entry.name) for entry in entries if len(entry.parts) == depth]
    sheets = [file for file in top if file.suffix.lower() in SHEET_SUFFIXES - {".txt"}]
    wants_sheet = images is not None or set(columns) != turned_off(columns)
    folders = {candidate.label for candidate in listing.candidates if may_be_image(candidate.entry)}
    fewest = 2 if sheets else 1  # a lone folder beside a sheet is not a class
    if len(folders) >= fewest and not wants_sheet:
        if sheets:
            names = some(sheet.name for sheet in sheets)
            listing.notes.append(f"The classes come from the folders' names, not from {names}.")
        return listing
    if len(sheets) == 1:
        listing = list_sheet(read_sheet(sheets[0], columns), sheets[0].parent, images)
        listing.notes.append(f"The labels come from {sheets[0].name}.")
        return listing
    if sheets:
        names = some(sheet.name for sheet in sheets)
        raise HilumError(f"{path} holds several sheets ({names}); give the one with the labels as the data.")
    if wants_sheet:
        raise HilumError(f"--images and --column describe a label sheet, and {path} has none; give the sheet.")
    if any(map(may_be_image, entries)):
        raise HilumError(f"{path} has no class folders; sort the images into a folder for each class, or give a sheet.")
    raise HilumError(f"There are no images in {path}; give a folder that holds a folder of images for each class.")


def _choose(listing: Listing, choice: Choice) -> None:
    """Turn labels into classes, and keep each chosen radiograph once."""
    listing.notes += choice.notes
    listing.skipped = [replace(item, label=choice.class_of.get(item.label, item.label)) for item in listing.skipped]
    by_file = defaultdict(list)
    for candidate in listing.candidates:
        by_file[candidate.entry.name].append(candidate)
    listing.candidates = []
    for _, rows in sorted(by_file.items()):  # so that the order of a sheet's rows changes nothing
        rows.sort(key=lambda row: row.facts.get("split") != "test")
        names = {choice.class_of.get(row.label) for row in rows}
        for index, row in enumerate(rows):
            left_out = choice.left_out.get(row.label)
            row.label = choice.class_of.get(row.label, row.label)
            modality = row.facts.get("modality", "").upper()
            if left_out:
                listing.skip(row, left_out)
            elif modality in OTHER_MODALITIES:
                listing.skip(row, f"{modality} by its modality column, not a radiograph")
            elif len(names) > 1:
                listing.skip(row, "listed with different labels")
            elif index:
                listing.skip(row, "listed twice")
            else:
                listing.candidates.append(row)


def _read(listing: Listing, side: int, off: set[str]) -> Dataset:
    pixels = Stack((side, side))
    rows: list[dict[str, Any]] = []
    signatures, aliases, ids = [], [], []
    places = set()
    # Shallow files first, so that of a folder nested in itself the inner copy is the one left out.
    candidates = sorted(listing.candidates, key=lambda candidate: len(candidate.entry.parts))
    for candidate, decoded in zip(
        candidates, decode_all([candidate.entry.source for candidate in candidates], side), strict=True
    ):
        if isinstance(decoded, Unreadable):
            # A stray document in a class's folder is not one of its films.
            label = candidate.label if may_be_image(candidate.entry) else ""
            listing.skipped.append(Skipped(candidate.entry.name, str(decoded), label))
            continue
        if candidate.place and (candidate.place, decoded.digest) in places:
            listing.skip(candidate, "in a second copy of the folder")
            continue
        places.add((candidate.place, decoded.digest))
        film = decoded.film
        header = replace(film.header, **{role: "" for role in off if hasattr(film.header, role)})
        facts = merged_facts(candidate.facts, header)
        stated = [] if "patient" in off else _stated(candidate, header.patient, str(facts["site"]), header.site)
        ids.append(next((one.id for one in stated if one.id), ""))
        aliases.append(identities(stated))
        rows.append(
            {
                "file": candidate.entry.name,
                "label": candidate.label,
                "split": "" if "split" in off else candidate.facts.get("split", ""),
                **facts,
                "width": film.width,
                "height": film.height,
                "bytes": decoded.bytes,
                "synthetic": film.synthetic,
                "digest": decoded.digest,
            }
        )
        pixels.extend(film.pixels[None])
        signatures.append(copies.signature(film.pixels))
    if not rows:
        empty = pd.DataFrame({"label": []})
        return Dataset(empty, pixels, [], listing.skipped, [], [], [], [], np.empty((0, copies.LENGTH)), [])
    check_not_constant(ids, [row["label"] for row in rows])
    return _grouped(pd.DataFrame(rows), pixels, np.stack(signatures), aliases, listing)


def _stated(candidate: Candidate, in_header: str, site: str, header_site: str) -> list[Identity]:
    """Every id that the image has, the most trusted first."""
    in_name = patient_in_name(candidate.entry.parts)
    return [
        Identity(candidate.facts.get("patient", ""), site),
        Identity(in_header, site),
        Identity(in_header, header_site),
        Identity(in_name, site),
    ]


def _grouped(
    table: pd.DataFrame, pixels: Stack, signatures: np.ndarray, aliases: list[tuple[Identity, ...]], listing: Listing
) -> Dataset:
    keys = patient_keys(aliases)
    patients = pd.factorize(np.array([key or row for row, key in enumerate(keys)], object))[0]
    copy_set = copies.linked(copies.copy_sets(signatures), pd.factorize(table["digest"])[0])
    table.insert(2, "patient", [f"P{patient + 1:05d}" for patient in patients])
    table.insert(3, "patient_key", keys)
    table.insert(4, "group", copies.linked(patients, copy_set))
    table["site"] = table["site"].groupby(table["site"].str.casefold()).transform("min")

    copied = np.bincount(copy_set)[copy_set] > 1
    conflicting = table["label"].groupby(copy_set).transform("nunique").to_numpy() > 1
    supplied = table["split"].where((table["split"] != "") & ~conflicting)
    leaking = (supplied.groupby(table["group"]).transform("nunique") > 1).to_numpy() & ~conflicting
    dataset = Dataset(
        table=table,
        pixels=pixels,
        classes=[],
        skipped=listing.skipped,
        duplicates=_files_by(table, copy_set, copied),
        conflicts=_files_by(table, copy_set, conflicting),
        leaks=_files_by(table, table["group"].to_numpy(), leaking),
        notes=listing.notes,
        signatures=signatures,
        aliases=aliases,
    ).without(conflicting, CONFLICT)
    dataset.notes.extend(_patient_notes(dataset))
    return dataset


def _files_by(table: pd.DataFrame, codes: np.ndarray, mask: np.ndarray) -> list[list[str]]:
    sets = defaultdict(list)
    for code, file in zip(codes[mask], table["file"][mask], strict=True):
        sets[code].append(file)
    return list(sets.values())


def _patient_notes(dataset: Dataset) -> list[str]:
    notes = []
    real = dataset.table[~dataset.table["synthetic"]]
    if unknown := int((real["patient_key"] == "").sum()):
        which = "" if unknown == len(real) else f" for {unknown:,} of {len(real):,} images"
        notes.append(
            f"Patients are unknown{which}, so each such image counts as its own patient; "
            "if some people have several, the scores will be too high."
        )
    sites = defaultdict(set)
    for known in filter(None, dataset.aliases):
        sites[known[0].id].add(known[0].site)
    if shared := sum(len(names - {""}) > 1 for names in sites.values()):
        notes.append(f"Patient ids that occur at more than one site ({shared:,}) are taken for different people.")
    return notes


def _chief_reason(dataset: Dataset, label: str | None = None) -> str:
    reasons = pd.Series([item.reason for item in dataset.skipped if item.label and label in (None, item.label)])
    return "no row has a label" if reasons.empty else f"chiefly: {reasons.mode()[0]}"
