"""Classes, sites and supplied splits from the names of folders."""

import os
import re
import statistics
from collections import Counter
from pathlib import Path

from hilum.data.labels import label_key
from hilum.data.layout import SITE_NAME, read_layout
from hilum.data.listing import IMAGE_SUFFIXES, Candidate, Listing, may_be_image, tidy
from hilum.data.non_films import non_films
from hilum.data.options import Options
from hilum.data.patient_folders import FEW_FILMS, VERY_FEW_FILMS
from hilum.data.patients import patient_in_name
from hilum.images import ZipMember
from hilum.images.sources import Entry

# The Montgomery and Shenzhen sets end each name in its label.
TUBERCULOSIS_NAME = re.compile(r"(MCU|CHN)CXR_\d+_([01])\.\w+", re.IGNORECASE)
TUBERCULOSIS_LABELS = {"0": "normal", "1": "tuberculosis"}
TUBERCULOSIS_SITES = {"MCU": "Montgomery", "CHN": "Shenzhen"}

# This many folders with long numbers for names and a few films each are patients or studies, not classes.
MANY_FOLDERS = 5


def list_folders(entries: list[Entry], options: Options) -> Listing:
    """No candidates means that these are not class folders."""
    passed_over = non_films(entries)
    files = [entry for entry in entries if entry not in passed_over]
    homes = {entry.parts[:-1] for entry in files if may_be_image(entry)}
    places = read_layout(homes, {entry.parts[:-1] for entry in files}, options.named)
    listing = Listing()
    for entry, reason in passed_over.items():
        listing.ignore(entry, reason)
    for entry in files:
        split, site, below = places[entry.parts[:-1]]
        if below:
            facts = {"split": split, "site": tidy(site)}
            place = (split, *below, entry.parts[-1])
            listing.candidates.append(Candidate(entry, tidy(below[0]), facts, place, folders=below[1:]))
        else:
            listing.ignore(entry, "not in a class folder")
    if _sites_are_patients(listing.candidates):
        for film in listing.candidates:
            film.folders = (film.facts["site"], *film.folders)
            film.facts["site"] = ""
    if _are_patients(listing.candidates):
        listing.candidates = []
    return listing


def list_by_names(entries: list[Entry], by_folder: Listing) -> Listing | None:
    """The Montgomery and Shenzhen sets, unless these are other films or someone has sorted them into classes."""
    named = {entry: found for entry in entries if (found := TUBERCULOSIS_NAME.fullmatch(entry.parts[-1]))}
    if not named:
        return None
    passed_over = non_films(entries)
    images = [entry for entry in entries if entry not in passed_over and may_be_image(entry)]
    named = {entry: named[entry] for entry in images if entry in named}
    sorted_as = {(one.label, named[one.entry][2]) for one in by_folder.candidates if one.entry in named}
    folders = {folder for folder, _ in sorted_as}
    if len(named) <= len(images) / 2 or len(folders) == len(sorted_as) > 1:
        return None

    splits = {one.entry: one.facts["split"] for one in by_folder.candidates}
    both_sets = len({found[1].upper() for found in named.values()}) > 1
    listing = Listing(notes=["The labels come from the files' names: _0 is normal, and _1 is tuberculosis."])
    for entry in entries:
        if found := named.get(entry):
            facts = {"split": splits.get(entry, ""), "site": TUBERCULOSIS_SITES[found[1].upper()] if both_sets else ""}
            listing.candidates.append(Candidate(entry, TUBERCULOSIS_LABELS[found[2]], facts, (entry.parts[-1],)))
        else:
            listing.ignore(entry, passed_over.get(entry, "its name holds no label"))
    return listing


def empty_class_folders(root: Path, candidates: list[Candidate]) -> list[str]:
    """The folders without any image that lie beside a class's folder, by their paths below `root`."""
    parents = set()
    for one in candidates:
        if one.place[1] in one.entry.parts:
            parents.add(one.entry.parts[: one.entry.parts.index(one.place[1])])
    source = candidates[0].entry.source
    if isinstance(source, ZipMember):
        paths = [tuple(name.split("/")) for name in source.archive.namelist()]
        folders = {path[:-1] for path in paths if path[:-2] in parents and len(path) > 1}
        filled = {path[:depth] for path in paths if _is_image_name(path[-1]) for depth in range(len(path))}
        empty = folders - filled
    else:
        beside = [(*parent, child.name) for parent in parents for child in root.joinpath(*parent).iterdir()]
        empty = {path for path in beside if root.joinpath(*path).is_dir() and _holds_no_image(root.joinpath(*path))}
    return sorted("/".join(path) for path in empty if not path[-1].startswith((".", "__", "@")))


def _holds_no_image(folder: Path) -> bool:
    return not any(_is_image_name(name) for _, _, names in os.walk(folder, followlinks=True) for name in names)


def _is_image_name(name: str) -> bool:
    if not name or name.startswith("."):
        return False
    return name.lower().endswith(IMAGE_SUFFIXES) or may_be_image(Entry(name, name, (name,)))


def _are_patients(candidates: list[Candidate]) -> bool:
    """Whether what looks like a folder for each class is one for each patient, as in CheXpert and MIMIC-CXR."""
    return _named_like_patients(Counter(one.label for one in candidates if may_be_image(one.entry)))


def _sites_are_patients(candidates: list[Candidate]) -> bool:
    """Whether `A17/before/` and `A17/after/` are meant, which have the same shape as a hospital's class folders."""
    sizes = Counter(one.facts["site"] for one in candidates if may_be_image(one.entry))
    if not sizes or "" in sizes or any(SITE_NAME.search(name.casefold()) for name in sizes):
        return False
    many_and_small = len(sizes) >= MANY_FOLDERS and statistics.median(sizes.values()) <= VERY_FEW_FILMS
    return many_and_small or _named_like_patients(sizes)


def _named_like_patients(sizes: Counter[str]) -> bool:
    """`sizes` has the number of films in each folder, by its name."""
    if all(patient_in_name((name, "")) for name in sizes):
        return True
    numbered = all(re.search(r"\d{3}", label_key(name)) for name in sizes)
    return numbered and len(sizes) >= MANY_FOLDERS and statistics.median(sizes.values()) <= FEW_FILMS
