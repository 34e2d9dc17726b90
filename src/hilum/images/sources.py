"""Where films come from: files, folders and zips. A zip is read in place and never unpacked."""

import os
import stat
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from hilum.errors import HilumError, Unreadable
from hilum.files import Location
from hilum.images import limits

CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "dicomdir"}


@dataclass(frozen=True)
class ZipMember:
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo


Stored = Location | ZipMember
Source = Stored | bytes | np.ndarray | Image.Image


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    source: Source


@dataclass(frozen=True, eq=False)
class Entry:
    """A file in a folder or zip."""

    name: str  # a path that the user can find it by
    source: Stored
    parts: tuple[str, ...]  # its path below the folder or zip that was listed


def find_inputs(inputs: Sequence[Source]) -> list[Input]:
    """One entry for each file that the inputs name or hold, and for each picture given in memory."""
    found: list[Input] = []
    for index, source in enumerate(inputs):
        if not isinstance(source, str | os.PathLike):
            found.append(Input(f"image {index}", source))
        elif (path := Path(source).expanduser()).exists() and not (path.is_dir() or is_zip(path)):
            found.append(Input(str(path), path))
        else:
            found.extend(Input(entry.name, entry.source) for entry in list_files(path))
    if not found:
        where = f" in {', '.join(map(str, inputs))}" if len(inputs) else ""
        raise HilumError(f"There are no files{where}; give images, or a folder or zip that holds some.")
    return found


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def list_files(root: Path, recursive: bool = True) -> list[Entry]:
    """The files below a folder, a zip or a path inside a zip (always whole), sorted, without the clutter."""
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


def read_bytes(source: Stored | bytes) -> bytes:
    if isinstance(source, bytes):
        limits.check_file_size(len(source))
        return source
    if isinstance(source, ZipMember):
        return _unzip(source)
    path = Path(source)
    try:
        facts = path.stat()
        if not stat.S_ISREG(facts.st_mode):  # reading a pipe would wait for ever
            raise Unreadable("not an ordinary file")
        limits.check_file_size(facts.st_size)
        return path.read_bytes()
    except (NotADirectoryError, FileNotFoundError):  # perhaps x.zip/inner
        return _unzip(_member_at(path))
    except (OSError, ValueError) as error:
        raise Unreadable(f"cannot be opened: {getattr(error, 'strerror', error)}") from error


def _ignored(name: str) -> bool:
    return name.lower() in CLUTTER or name.lower().startswith((".", "readme", "~$"))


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
    for child in children:
        if _ignored(child.name):
            continue
        path = child.path.removeprefix(os.curdir + os.sep)
        if os.path.isdir(path):  # noqa: PTH112 (unlike the entry's own test, it survives a loop of links)
            if recursive:
                yield from _walk(path, (*parts, child.name), above | {real}, recursive)
        else:
            yield Entry(path, path, (*parts, child.name))


def _members(path: Path, inside: tuple[str, ...]) -> list[Entry]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        raise HilumError(f"{path} is damaged or is not a zip; download or pack it again.") from error
    unpacked = sum(info.file_size for info in archive.infolist())
    plausible = max(limits.MAX_FILE_BYTES, limits.MAX_ZIP_RATIO * path.stat().st_size)
    if unpacked > min(plausible, limits.MAX_ZIP_BYTES):
        raise HilumError(
            f"{path} would unpack to {unpacked / 1e9:.1f} GB, past the limit of "
            f"{limits.MAX_ZIP_BYTES // 10**9} GB or {limits.MAX_ZIP_RATIO} times its own size; "
            "if you trust it, unpack it and give the folder."
        )
    members = {}
    for info in archive.infolist():
        name = info.filename.replace("\\", "/")
        parts = tuple(part for part in name.split("/") if part not in ("", ".", ".."))
        if parts and parts[: len(inside)] == inside and not name.endswith("/") and not any(map(_ignored, parts)):
            members[parts] = Entry("/".join((str(path), *parts)), ZipMember(archive, info), parts[len(inside) :])
    return [members[parts] for parts in sorted(members)]


def _member_at(path: Path) -> ZipMember:
    with suppress(HilumError):
        for entry in list_files(path):
            if isinstance(entry.source, ZipMember) and not entry.parts:
                return entry.source
    raise Unreadable("there is no such file")


def _unzip(member: ZipMember) -> bytes:
    limits.check_file_size(member.info.file_size)
    if member.info.flag_bits & 1:
        raise Unreadable("locked with a password; unpack the zip first")
    try:
        with member.archive.open(member.info) as stream:
            return stream.read(member.info.file_size)  # no more than it declared
    except NotImplementedError as error:
        raise Unreadable("packed in a way that Python cannot read; unpack the zip first") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError) as error:
        raise Unreadable("damaged inside the zip") from error
