"""Finding the file, or the folder of files, that a sheet's cell names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from hilum.data.layout import PLAIN, is_split_folder
from hilum.data.listing import image_stem, may_be_image, tidy
from hilum.data.non_films import non_films
from hilum.data.paths import PathFinder
from hilum.data.patients import comparable_id
from hilum.data.sheets import Row, Sheet
from hilum.errors import HilumError, Unreadable
from hilum.images.sources import Entry, list_files, read_bytes

Parts = tuple[str, ...]
ANYWHERE = ""  # in place of a folder's name
FEW_NAMESAKES = 8  # files of one name, which are quicker to index again than to remember
ABSOLUTE_PARTS = 3  # how much of a path outside the images' folder is taken to describe the film
# What surrounds an id in a folder's name, or in the sheet: MIMIC-CXR's `s50414267` and SIIM's `00086460a852_study`.
AROUND_ID = re.compile(r"^(?:s|p|study|patient|sub)[-_ ]?(?=\d+$)|_study$")


def _parts(path: str) -> Parts:
    """A path as it compares across Windows, macOS and Linux."""
    text = tidy(path).casefold().replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", ".", ".."))


class FileFinder:
    """A cell is tried as a path first. Only if that fails is the whole folder searched for its name."""

    def __init__(self, sheet: Sheet, home: Path, images: Path | None, among: Sequence[Entry] = ()) -> None:
        """With `among`, only those files are found, wherever they lie."""
        self.sheet = sheet
        self.root = images or home
        self._whole = images is not None
        self._root_is_folder = self.root.is_dir()
        self._paths = PathFinder()
        self._searched = False
        self._among = among
        self._known = {_location(entry): entry for entry in among}
        self._shared_names: dict[str, dict[str, set[Entry]]] = {}

    @cached_property
    def entries(self) -> list[Entry]:
        self._searched = True
        return list(self._among) or list_files(self.root)

    @cached_property
    def films(self) -> list[Entry]:
        passed_over = non_films(self.entries)
        return [entry for entry in self.entries if entry not in passed_over]

    def has_name(self, cell: str) -> bool:
        parts = _parts(cell)
        return bool(parts) and parts[-1] in self._named

    def find(self, role: str) -> list[list[Entry]]:
        """For each row, the one file that this column names, or none."""
        paths = _SheetPaths(self.sheet, role)
        cells: dict[Entry, tuple[Parts, Row]] = {}
        matches = []
        for row in self.sheet.rows:
            parts = _parts(row[role])
            entry = (self._at_path(row, row[role]) or self._by_name(row, parts, paths)) if parts else None
            matches.append([entry] if entry else [])
            if entry:
                earlier, first = cells.setdefault(entry, (parts, row))
                shared = min(len(parts), len(earlier))
                if parts[-shared:-1] != earlier[-shared:-1]:
                    raise HilumError(
                        f"The join is ambiguous: lines {first.line} and {row.line} of {self.sheet.name} name "
                        "different paths, and only one such file is here; check the paths and --images."
                    )
        return matches

    def find_folders(self, role: str) -> list[list[Entry]]:
        """For each row, the films of the study's or patient's folder that this column names."""
        films = defaultdict(list)
        for entry in filter(may_be_image, self.films):
            for depth in range(1, len(entry.parts)):
                films[entry.parts[:depth]].append(entry)
        named = defaultdict(list)  # by the folder's id, and by that of a folder above it
        for path in films:
            *above, own = map(_folder_id, path)
            if own not in above:
                for outer in {ANYWHERE, *above}:
                    named[own, outer].append(path)
        folder_ids = {own for own, _ in named}
        hints = [hint for hint in ("patient", "site") if hint != role]
        # Studies may be numbered within each patient. Where patients have folders, a row's study must be in its own.
        hints = [hint for hint in hints if any(_folder_id(row[hint]) in folder_ids for row in self.sheet.rows)]

        matches = []
        for row in self.sheet.rows:
            outer = next((_folder_id(row[hint]) for hint in hints if row[hint]), ANYWHERE)
            paths = named.get((_folder_id(row[role]), outer), []) if row[role] else []
            if len(paths) > 1:
                raise self._ambiguous(row, "/".join(paths[0]), "/".join(paths[1]))
            matches.append(films[paths[0]] if paths else [])
        return matches

    def others(self, found: list[Entry]) -> list[Entry]:
        """Images that no row names: anywhere under --images, else only beside those that a row does name."""
        folders = {Path(entry.name).parent for entry in found}
        if self._whole or self._searched:
            near = [entry for entry in self.entries if self._whole or Path(entry.name).parent in folders]
        else:
            on_disk = sorted(folder for folder in folders if folder.is_dir())  # the others lie in a zip
            near = [entry for folder in on_disk for entry in list_files(folder, recursive=False)]
        named = {_location(entry) for entry in found}
        return [entry for entry in near if may_be_image(entry) and _location(entry) not in named]

    def _at_path(self, row: Row, cell: str) -> Entry | None:
        path = cell.replace("\\", "/")
        files = [self.root / row["folder"] / path]
        if "/" in path:  # a bare name must not get another folder's file of that name
            files += [self.root / path] if self._whole else [self.root / path, Path(path)]
        if self._among:
            return next(filter(None, (self._known.get(_normal(file)) for file in files)), None)
        # Not Path.is_file, which raises on an overlong name.
        exact = next((self._entry(file) for file in files if os.path.isfile(file)), None)  # noqa: PTH113
        return exact or self._at_inexact_path(files[0])

    def _at_inexact_path(self, file: Path) -> Entry | None:
        if not self._root_is_folder:
            return None  # the zip itself is searched by name
        found = self._paths.find(file)
        if isinstance(found, Entry):
            return self._known.setdefault(_location(found), found)
        return self._entry(found) if found else None

    def _entry(self, file: Path) -> Entry:
        """One entry for a file, however the rows spell its path."""
        below = file.relative_to(self.root) if file.is_relative_to(self.root) else file
        entry = Entry(str(file), file, below.parts[-ABSOLUTE_PARTS:] if below.is_absolute() else below.parts)
        return self._known.setdefault(_location(entry), entry)

    @cached_property
    def _named(self) -> dict[str, list[Entry]]:
        """Files by name, with and without an image's suffix, which may be left off but never swapped."""
        index = defaultdict(list)
        for entry in self.films:
            name = _parts(entry.name)[-1]
            for key in {name, image_stem(name)}:
                index[key].append(entry)
        return dict(index)

    def _by_folder(self, name: str) -> dict[str, set[Entry]]:
        """The files of this name, by each folder on their paths. It is kept for names that many files share."""
        if name in self._shared_names:
            return self._shared_names[name]
        index: dict[str, set[Entry]] = {}
        for entry in self._named[name]:
            for folder in (ANYWHERE, *_parts(entry.name)[:-1]):
                index.setdefault(folder, set()).add(entry)
        if len(self._named[name]) > FEW_NAMESAKES:
            self._shared_names[name] = index
        return index

    @cached_property
    def _folder_sizes(self) -> Counter[str]:
        """How many images lie in or below the folders of each name."""
        return Counter(folder for entry in self.films if may_be_image(entry) for folder in _folders(entry))

    @cached_property
    def _image_count(self) -> int:
        return sum(map(may_be_image, self.films))

    def _by_name(self, row: Row, wanted: Parts, paths: "_SheetPaths") -> Entry | None:
        name = wanted[-1]
        if name not in self._named:
            return None
        by_folder = self._by_folder(name)
        # Folders that exist here must agree. Those that every row has may be of the machine that wrote the sheet.
        required = [folder for folder in wanted[:-1] if folder in self._folder_sizes]
        absent = {folder for folder in wanted[:-1] if folder not in self._folder_sizes} - paths.in_every_row
        for role in ("folder", "site"):
            hint = _parts(row[role])
            if all(folder in self._folder_sizes for folder in hint):
                required += hint
            elif role == "folder":
                absent |= set(hint) - paths.in_every_row
        hints = [folder for role in ("site", "patient", "split", "label") for folder in _parts(row[role])]
        in_own_folder = any(folder in by_folder for folder in _parts(row["patient"]) + _parts(row["site"]))
        if absent and paths.repeats(name) and len(self._named[name]) > 1 and not in_own_folder:
            return None  # only the folder tells these files apart, and this row's is not here

        files = _within(by_folder, required, hints)
        entries = sorted(files, key=lambda entry: (len(entry.parts), entry.name))
        if absent:
            mentioned = {*wanted, *hints, *_parts(row["folder"])}
            entries = [entry for entry in entries if not self._is_elsewhere(entry, mentioned, paths)]
        if len(entries) == 1 and paths.is_of_another_patient(row, entries[0]):
            return None
        if len(entries) > 1 and not _all_same(entries):
            if row["patient"] and all(paths.is_of_another_patient(row, entry) for entry in entries[:2]):
                return None
            raise self._ambiguous(row, entries[0].name, entries[1].name)
        return self._known.setdefault(_location(entries[0]), entries[0]) if entries else None

    def _is_elsewhere(self, entry: Entry, mentioned: set[str], paths: "_SheetPaths") -> bool:
        """Whether the file lies in a folder that sets it apart from other files, and that the row does not mention."""
        return any(
            self._folder_sizes[folder] < self._image_count or folder in paths.in_some_rows
            for folder in _folders(entry) - mentioned
            if not PLAIN.fullmatch(folder) and not is_split_folder(folder)
        )

    def _ambiguous(self, row: Row, one: str, other: str) -> HilumError:
        return HilumError(
            f"The join is ambiguous: line {row.line} of {self.sheet.name} could mean {one} or {other}; "
            "write fuller paths in the sheet, or narrow the search with --images DIR."
        )


class _SheetPaths:
    """What the paths in a sheet have in common, and what tells them apart."""

    def __init__(self, sheet: Sheet, role: str) -> None:
        paths = {_parts(row["folder"]) + _parts(row[role]) for row in sheet.rows if _parts(row[role])}
        folders = Counter(folder for path in paths for folder in set(path[:-1]))
        self.in_every_row = {folder for folder, count in folders.items() if count == len(paths) > 1}
        self.in_some_rows = set(folders) - self.in_every_row
        self._names = Counter(path[-1] for path in paths)
        self._patients = {comparable_id(row["patient"]) for row in sheet.rows} - {""}
        self._rows_named = Counter(_parts(row[role])[-1:] for row in sheet.rows)

    def repeats(self, name: str) -> bool:
        """Whether several paths end in this name."""
        return self._names[name] > 1

    def is_of_another_patient(self, row: Row, entry: Entry) -> bool:
        """Whether the file lies in the folder of another patient, in a sheet where files share their names."""
        folders = {comparable_id(folder) for folder in entry.parts[:-1]}
        own = comparable_id(row["patient"])
        name = _parts(entry.parts[-1])[-1]
        shared = self._rows_named[(name,)] + self._rows_named[(image_stem(name),)] > 1
        return shared and bool(own) and own not in folders and not folders.isdisjoint(self._patients)


def _within(by_folder: dict[str, set[Entry]], required: list[str], hints: list[str]) -> set[Entry]:
    """The files that lie in all the required folders, and in each hinted one that leaves some."""
    # The smallest set first, so that a name that every patient has costs no more than a rare one.
    files, *larger = sorted((by_folder.get(folder, set()) for folder in required or [ANYWHERE]), key=len)
    for other in larger:
        files = files & other
    for folder in hints:
        files = (files & by_folder.get(folder, set())) or files
    return files


def _folders(entry: Entry) -> set[str]:
    return set(_parts("/".join(entry.parts[:-1])))


def _folder_id(name: str) -> str:
    return comparable_id(AROUND_ID.sub("", name.casefold()))


def _location(entry: Entry) -> str:
    return _normal(entry.name)


def _normal(path: str | Path) -> str:
    return os.path.normcase(os.path.abspath(path))  # noqa: PTH100 (resolve would ask the disk)


def _all_same(entries: list[Entry]) -> bool:
    try:
        first = read_bytes(entries[0].source)
        return all(read_bytes(entry.source) == first for entry in entries[1:])
    except Unreadable:
        return False
