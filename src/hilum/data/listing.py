"""What a folder or a sheet says about each file, before any is decoded."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal

from hilum.images.sources import Entry

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pgm", ".ppm", ".jp2")
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, ".dcm", ".dicom", ".ima")
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

Kind = Literal["unusable", "excluded", "ignored"]


@dataclass(frozen=True)
class Skipped:
    """A file or a sheet's row that was left out. Equal causes give equal reasons.

    - `unusable`: a labelled film of a chosen class, which should have been scored and could not be.
    - `excluded`: a film that a rule left out, for its class, a conflict, a leak or want of a label.
    - `ignored`: never part of the data, such as a mask, a document, a repeated row or a file that no row names.
    """

    file: str
    reason: str
    label: str = ""
    split: str = ""  # as supplied, where known
    kind: Kind = "excluded"


@dataclass(eq=False)
class Candidate:
    """A file in a class folder, or a sheet's row with its file. Once rows are merged, there is one for each film."""

    entry: Entry
    label: str  # several findings are joined by `|`
    facts: dict[str, str] = field(default_factory=dict)  # by role: patient, split, view, site...
    place: tuple[str, ...] = ()  # split, class and name; equal in a folder that holds a copy of itself
    folders: tuple[str, ...] = ()  # those on its path that may each hold one patient
    uncertain: tuple[str, ...] = ()  # findings that are neither present nor absent
    complete: bool = False  # the row speaks for every finding, so an empty label means that it names none
    missing: bool = False  # the row has no file
    source: int = 0  # which of several DATA lists it
    other_rows: list["Candidate"] = field(default_factory=list)  # that name the same file
    from_several_rows: bool = False  # its label joins those of rows that differ
    conflict: str = ""  # why those rows give it no one label

    @property
    def is_stray(self) -> bool:
        """Whether this is a document that only happens to lie in a class's folder."""
        return bool(self.place) and not may_be_image(self.entry)


@dataclass
class Listing:
    candidates: list[Candidate] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    empty_folders: list[str] = field(default_factory=list)  # beside the classes' folders
    finding_columns: dict[int, list[str]] = field(default_factory=dict)  # by source, where each finding has a column
    site_names: list[str] = field(default_factory=list)  # by source, where there are several

    def skip(self, candidate: Candidate, reason: str, kind: Kind = "excluded") -> None:
        label = "" if candidate.is_stray else candidate.label
        split = candidate.facts.get("split", "")
        kind = "ignored" if candidate.is_stray else kind
        self.skipped.append(Skipped(candidate.entry.name, reason, label, split, kind))

    def ignore(self, entry: Entry, reason: str) -> None:
        self.skipped.append(Skipped(entry.name, reason, kind="ignored"))


def may_be_image(entry: Entry) -> bool:
    """By its name alone. DICOM files often have no suffix, or end in a part of a UID."""
    suffix = PurePath(entry.parts[-1]).suffix.lower()
    return suffix in IMAGE_SUFFIXES or not suffix or suffix[1:].isdigit()


def image_stem(name: str) -> str:
    """A file's name without an image's suffix. Any other dot is part of the name, as in a UID."""
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def split_names(names: Collection[str]) -> dict[str, str]:
    """The split that each word stands for, given all the `names` in use, in lower case."""
    splits = {SPLITS.get(name) for name in names}
    meanings = dict(SPLITS)
    if "train" in splits:  # on their own, these words could be a class or a project
        meanings |= dict.fromkeys(("holdout", "hold-out", "hold_out", "hold out", "unseen", "external"), "test")
        meanings |= dict.fromkeys(("heldout", "held-out", "held_out", "held out"), "test")
        has_test = any(meanings.get(name) == "test" for name in names)
        meanings |= dict.fromkeys(("eval", "evaluation"), "val" if has_test else "test")
        meanings |= dict.fromkeys(("dev", "tune", "tuning"), "val")
    return meanings


def tidy(text: str) -> str:
    """One spelling for texts that look the same: composed accents, single spaces, trimmed ends."""
    return " ".join(unicodedata.normalize("NFC", text).split()).strip(" \0\x1a\ufeff\u200b")


def some(names: Iterable[str], most: int = 8) -> str:
    """Quoted names for a message, cut short when there are many."""
    quoted = [f"'{tidy(name)[:60]}'" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")
