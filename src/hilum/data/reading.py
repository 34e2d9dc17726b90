"""The chosen files to a Dataset: decode each, then find patients and near-copies."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from hilum.data import copies
from hilum.data.clues import Clues, gather
from hilum.data.columns import KEPT
from hilum.data.dataset import Dataset
from hilum.data.decode import Decoded, decode_all
from hilum.data.facts import DOCUMENT_MODALITIES, OTHER_MODALITIES, known, merged_facts
from hilum.data.finding_columns import Mark, mark_of
from hilum.data.findings import Findings
from hilum.data.grouping import find_patients
from hilum.data.listing import Candidate, Listing
from hilum.data.non_films import OWN_PICTURE
from hilum.data.patients import is_placeholder
from hilum.data.sites import hospitals, one_spelling
from hilum.errors import Unreadable
from hilum.images import read_header
from hilum.images.film import UNPROCESSED
from hilum.stack import Stack

CONFLICT = "a copy of it has another label"


@dataclass
class _Films:
    """Those decoded so far, row by row."""

    pixels: Stack
    candidates: list[Candidate] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    signatures: list[np.ndarray] = field(default_factory=list)
    clues: list[Clues] = field(default_factory=list)

    def add(self, candidate: Candidate, decoded: Decoded, off: set[str]) -> None:
        film = decoded.film
        header = replace(film.header, **{role: "" for role in off if hasattr(film.header, role)})
        facts = merged_facts({role: text for role, text in candidate.facts.items() if role not in off}, header)
        self.rows.append(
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
                **{role: known(text) for role, text in candidate.facts.items() if role.startswith(KEPT)},
                "saw_model": saw_model(candidate),
            }
        )
        self.candidates.append(candidate)
        self.clues.append(gather(candidate, header, str(facts["site"]), str(facts["sex"]), off))
        self.pixels.extend(film.pixels[None])
        self.signatures.append(copies.signature(film.pixels))

    def fill_in_sites(self, source: int, source_name: str) -> None:
        """Give a site to each film of this DATA that names none, as a PNG among DICOM files does."""
        own = [(row, clues) for row, clues in zip(self.rows, self.clues, strict=True) if clues.source == source]
        named = sorted({row["site"] for row, _ in own if not is_placeholder(row["site"])})
        are_several = len(set(hospitals(named).values())) > 1
        for row, clues in own:
            if is_placeholder(row["site"]):
                row["site"] = source_name if are_several or not named else named[0]
                # It may be from any of several hospitals, so its patient's id holds at all of them.
                clues.site = "" if are_several else row["site"]


def read_listing(listing: Listing, side: int, off: set[str], findings: Findings | None) -> Dataset:
    """The data set still lacks its `classes`. `off` holds the roles that the user turned off."""
    films = _Films(Stack((side, side)))
    places, unreadable, studies_read = set(), [], set()
    # Shallow files first, so that of a folder nested in itself the inner copy is the one left out.
    candidates = sorted(listing.candidates, key=lambda candidate: len(candidate.entry.parts))
    sources = [candidate.entry.source for candidate in candidates]
    for candidate, decoded in zip(candidates, decode_all(sources, side), strict=True):
        if isinstance(decoded, Unreadable):
            unreadable.append((candidate, str(decoded)))
            continue
        place = (candidate.source, candidate.place, decoded.digest)
        if candidate.place and place in places:
            listing.skip(candidate, "in a second copy of the folder", "ignored")
            continue
        places.add(place)
        studies_read.add(decoded.film.header.study)
        films.add(candidate, decoded, off)
    if "site" not in off:
        for source, name in enumerate(listing.site_names):
            films.fill_in_sites(source, name)
    for candidate, reason in unreadable:
        _skip_unreadable(listing, candidate, reason, studies_read)
    if not films.rows:
        empty = pd.DataFrame({"label": []})
        return Dataset(empty, films.pixels, [], listing.skipped, [], [], [], [], np.empty((0, copies.LENGTH)), [])
    return _grouped(films, listing, findings.targets(films.candidates) if findings else None)


def saw_model(candidate: Candidate) -> bool:
    """Whether any of the film's rows says that its label was given with a model's answer in view."""
    return any(row_saw_model(row.facts) for row in (candidate, *candidate.other_rows))


def row_saw_model(cells: Mapping[str, str]) -> bool:
    return mark_of(cells.get("saw_model", "")) is Mark.PRESENT


def _skip_unreadable(listing: Listing, candidate: Candidate, reason: str, studies_read: set[str]) -> None:
    """Only a film that should have been scored is `unusable`, since each of those counts as a miss."""
    header = read_header(candidate.entry.source)
    is_raw_twin = reason == UNPROCESSED and bool(header.study) and header.study in studies_read
    if reason == OWN_PICTURE or header.modality in DOCUMENT_MODALITIES or is_raw_twin:
        listing.ignore(candidate.entry, reason)
    elif header.modality in OTHER_MODALITIES:
        listing.skip(candidate, reason)  # a CT slice is sound, and was never a film to score
    else:
        listing.skip(candidate, reason, "unusable")


def _grouped(films: _Films, listing: Listing, targets: np.ndarray | None) -> Dataset:
    table, signatures = pd.DataFrame(films.rows), np.stack(films.signatures)
    patients = find_patients(films.clues)
    copy_set = copies.linked(copies.copy_sets(signatures), pd.factorize(table["digest"])[0])
    table.insert(2, "patient", [f"P{number + 1:05d}" for number in patients.numbers])
    table.insert(3, "patient_key", patients.keys)
    table.insert(4, "group", copies.linked(patients.numbers, copy_set))
    table["site"] = one_spelling(table["site"])
    table["grouped_by"] = patients.grouped_by

    copied = np.bincount(copy_set)[copy_set] > 1
    # Of findings, an unknown one contradicts nothing.
    labels = table[["label"]] if targets is None else pd.DataFrame(targets)
    conflicting = (labels.groupby(copy_set).nunique() > 1).any(axis=1).to_numpy()[copy_set]
    supplied = table["split"].where((table["split"] != "") & ~conflicting)
    leaking = (supplied.groupby(table["group"]).transform("nunique") > 1).to_numpy() & ~conflicting
    return Dataset(
        table=table,
        pixels=films.pixels,
        classes=[],
        skipped=listing.skipped,
        duplicates=_files_by(table, copy_set, copied),
        conflicts=_files_by(table, copy_set, conflicting),
        leaks=_files_by(table, table["group"].to_numpy(), leaking),
        notes=[*listing.notes, *patients.notes],
        signatures=signatures,
        aliases=patients.aliases,
        targets=targets,
    ).without(conflicting, CONFLICT)


def _files_by(table: pd.DataFrame, codes: np.ndarray, mask: np.ndarray) -> list[list[str]]:
    sets = defaultdict(list)
    for code, file in zip(codes[mask], table["file"][mask], strict=True):
        sets[code].append(file)
    return list(sets.values())
