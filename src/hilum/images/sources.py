"""Where films come from: files, folders, zips and memory."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeGuard

import numpy as np
from PIL import Image

from hilum.errors import HilumError, Unreadable
from hilum.files import Location
from hilum.images import limits, marks
from hilum.images.zips import ZipMember, is_zip, unzip, zip_members

CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "dicomdir"}
CLUTTER_STARTS = (".", "readme", "~$")
NEVER_DICOM = (".png", ".jpg", ".jpeg")  # a large set of these is listed without opening its files

Stored = Location | ZipMember
Source = Stored | bytes | bytearray | memoryview | IO[bytes] | np.ndarray | Image.Image


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    source: Source
    in_folder: bool = False  # found in a folder or zip, not given by itself


@dataclass(frozen=True, eq=False)
class Entry:
    """A file in a folder or zip."""

    name: str  # a path that the user can find it by
    source: Stored
    parts: tuple[str, ...]  # its path below the folder or zip that was listed


def listed(inputs: Source | Iterable[Source]) -> list[Source]:
    """One input or several, as a list. Text, bytes, arrays and open files can be iterated, but are one input each."""
    if isinstance(inputs, str | bytes | bytearray | memoryview | np.ndarray) or is_open_file(inputs):
        return [inputs]
    if isinstance(inputs, Iterable):
        return list(inputs)
    return [inputs]


def find_films(inputs: Source | Iterable[Source]) -> list[Input]:
    """As `find_inputs`, without the heat maps, overlays, masks and DICOM results that Hilum left in the folders."""
    found = find_inputs(listed(inputs))
    films = [item for item in found if not (item.in_folder and (_is_own_picture(item) or _is_own_dicom(item)))]
    if not films:
        raise HilumError(f"{found[0].name} and the files beside it are pictures that Hilum drew; give the films.")
    return films


def find_inputs(inputs: Sequence[Source]) -> list[Input]:
    """One entry for each file that the inputs name or hold, and for each picture given in memory."""
    found: list[Input] = []
    for index, source in enumerate(inputs):
        if isinstance(source, str | os.PathLike):
            found.extend(_inputs_at(Path(source).expanduser()))
        elif is_open_file(source):
            found.append(_open_input(source, f"image {index}"))
        else:
            found.append(Input(f"image {index}", source))
    if not found:
        where = f" in {', '.join(map(str, inputs))}" if len(inputs) else ""
        raise HilumError(f"There are no files{where}; give images, or a folder or zip that holds some.")
    return found


def list_files(root: Path, recursive: bool = True) -> list[Entry]:
    """The files below a folder, a zip or a path inside a zip (always whole), sorted.

    Clutter is left out, and so are Hilum's own run folders and DICOM results below `root`.
    """
    return [entry for entry in _files_below(root, recursive) if not (entry.parts and _is_own_dicom(entry))]


def _files_below(root: Path, recursive: bool = True) -> list[Entry]:
    if root.is_dir():
        return list(_walk(str(root), (), frozenset(), recursive))
    for archive in (root, *root.parents):
        if is_zip(archive):
            members = _members(archive, root.relative_to(archive).parts)
            if members or archive == root:
                return members
    if root.exists():
        raise HilumError(f"{root} is neither a folder nor a zip; give one of those.")
    raise HilumError(f"{root} does not exist; check the path.")


def is_open_file(source: object) -> TypeGuard[IO[Any]]:
    return callable(getattr(source, "read", None)) and not isinstance(source, os.PathLike)


def read_bytes(source: Stored | bytes | bytearray | memoryview | IO[bytes]) -> bytes:
    try:
        if isinstance(source, ZipMember):
            return unzip(source)
        if isinstance(source, str | os.PathLike):
            return _read_path(Path(source))
        data = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else _read_open_file(source)
    except MemoryError as error:
        raise Unreadable(limits.OUT_OF_MEMORY) from error
    limits.check_file_size(len(data))
    return data


def read_start(source: Source, most: int | None = None) -> bytes:
    """The first `most` bytes of a file, or all of them. Arrays, Pillow images and open files give none."""
    if isinstance(source, ZipMember):
        return unzip(source, most)
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source), most)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)[:most]
    return b""


def _inputs_at(path: Path) -> list[Input]:
    if path.exists() and not (path.is_dir() or is_zip(path)):
        return [Input(str(path), path)]
    return [Input(entry.name, entry.source, in_folder=bool(entry.parts)) for entry in _files_below(path)]


def _open_input(file: IO[bytes], fallback_name: str) -> Input:
    """The bytes are taken now, because a film is read again for its heat map, and from other threads."""
    name = getattr(file, "name", None)
    if not (name and isinstance(name, str | os.PathLike)):
        name = fallback_name
    try:
        return Input(str(name), _read_open_file(file))
    except Unreadable:
        return Input(str(name), file)  # the reader will say why


def _read_open_file(file: IO[Any]) -> bytes:
    """The whole file, wherever its position is: a buffer that was just written stands at its end."""
    try:
        if not isinstance(file.read(0), bytes):
            raise Unreadable("the file is open as text; open it with 'rb'")
        if not (hasattr(file, "seekable") and file.seekable()):
            return file.read(limits.MAX_FILE_BYTES + 1)
        position = file.tell()
        file.seek(0, os.SEEK_END)
        limits.check_file_size(file.tell())
        file.seek(0)
        data = file.read()
        file.seek(position)
        return data
    except (OSError, ValueError) as error:
        raise Unreadable("the file is closed, or is not open for reading") from error


def _read_path(path: Path, most: int | None = None) -> bytes:
    try:
        facts = path.stat()
        if not stat.S_ISREG(facts.st_mode):  # reading a pipe would wait for ever
            raise Unreadable("not an ordinary file")
        limits.check_file_size(facts.st_size)
        with path.open("rb") as file:
            return file.read(most)
    except (NotADirectoryError, FileNotFoundError):  # perhaps x.zip/inner
        return unzip(_member_at(path), most)
    except (OSError, ValueError) as error:
        raise Unreadable(f"cannot be opened: {getattr(error, 'strerror', error)}") from error


def _is_own_picture(item: Input) -> bool:
    if not item.name.lower().endswith(".png"):
        return False
    try:
        return marks.is_own_picture(read_start(item.source, marks.PICTURE_HEAD))
    except Unreadable:
        return False


def _is_own_dicom(item: Input | Entry) -> bool:
    if item.name.lower().endswith(NEVER_DICOM):
        return False
    try:
        return marks.is_own_dicom(read_start(item.source, marks.PICTURE_HEAD))
    except Unreadable:
        return False


def _is_run_file(source: Stored) -> bool:
    try:
        return marks.is_run_file(read_bytes(source))
    except Unreadable:
        return False


def _is_clutter(name: str) -> bool:
    return name.lower() in CLUTTER or name.lower().startswith(CLUTTER_STARTS)


def _walk(folder: str, parts: tuple[str, ...], above: frozenset[str], recursive: bool) -> Iterator[Entry]:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a folder that is being listed
        return
    try:
        children = sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError as error:
        if not parts:
            raise HilumError(f"{folder} cannot be listed ({error.strerror}); check its rights.") from error
        yield Entry(folder, folder, parts)  # so that it is reported as unreadable
        return
    if parts and any(child.name == marks.RUN_FILE and _is_run_file(child.path) for child in children):
        return
    for child in children:
        if _is_clutter(child.name):
            continue
        path = child.path.removeprefix(os.curdir + os.sep)
        if os.path.isdir(path):  # noqa: PTH112 (unlike the entry's own test, it survives a loop of links)
            if recursive:
                yield from _walk(path, (*parts, child.name), above | {real}, recursive)
        else:
            yield Entry(path, path, (*parts, child.name))


def _members(archive: Path, inside: tuple[str, ...]) -> list[Entry]:
    """The files of a zip that lie below the path `inside`."""
    entries = [
        Entry("/".join((str(archive), *parts)), member, parts[len(inside) :])
        for parts, member in sorted(zip_members(archive).items())
        if parts[: len(inside)] == inside and not any(map(_is_clutter, parts))
    ]
    below_the_top = (entry for entry in entries if len(entry.parts) > 1)
    runs = {e.parts[:-1] for e in below_the_top if e.parts[-1] == marks.RUN_FILE and _is_run_file(e.source)}
    return [entry for entry in entries if not any(entry.parts[: len(run)] == run for run in runs)]


def _member_at(path: Path) -> ZipMember:
    with suppress(HilumError):
        for entry in list_files(path):
            if isinstance(entry.source, ZipMember) and not entry.parts:
                return entry.source
    raise Unreadable("there is no such file")
