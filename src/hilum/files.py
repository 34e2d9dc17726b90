"""Writing files so that none is ever seen half written, and users' text stays text."""

import csv
import errno
import hashlib
import io
import json
import math
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

Location = str | os.PathLike[str]

LONGEST_NAME = 255  # bytes, on the usual file systems
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has ended well.

    A link is written through, and a file that is replaced keeps its mode and group.
    """
    if path.is_symlink():
        path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(fitted_name(f".{os.getpid()}-{path.name}"))
    try:
        earlier = path.stat() if path.is_file() else None
        if earlier:
            scratch.touch(mode=0o600)  # a private file must not be readable while it is written
        yield scratch
        if earlier:
            with suppress(OSError, AttributeError):  # not a member of that group, or on Windows
                os.chown(scratch, -1, earlier.st_gid)
            with suppress(OSError):  # some shared drives have no modes
                scratch.chmod(stat.S_IMODE(earlier.st_mode))
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def fitted_name(stem: str, ending: str = "") -> str:
    """`stem + ending` as a file's name. One that is too long is shortened, and kept distinct by a hash."""
    whole = os.fsencode(stem + ending)
    if len(whole) <= LONGEST_NAME:
        return stem + ending
    ending = f"-{hashlib.sha256(whole).hexdigest()[:8]}{ending}"
    room = LONGEST_NAME - len(os.fsencode(ending))
    return os.fsencode(stem)[:room].decode(errors="ignore") + ending


def folder_names(names: Sequence[str]) -> list[str]:
    """A distinct folder for each class. One such as Pneumonia/Viral must stay one folder, inside its parent."""
    safe = [re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", name) for name in names]
    return [fitted_name(name, f"-{place}" if safe.count(name) > 1 else "") for place, name in enumerate(safe, 1)]


def check_writable(path: Path) -> None:
    """Raise now the `OSError` that writing `path` would raise after the work. This creates nothing."""
    real = Path(os.path.realpath(path))
    if real.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    # Replacing a file needs no right to it, but its owner made it read-only for a reason.
    if real.exists() and not (os.access(real, os.W_OK) and real.stat().st_mode & stat.S_IWUSR):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    nearest = next(folder for folder in real.parents if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV with floats at six significant digits and no cell that a spreadsheet would run as a formula."""
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in [header, *rows])
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    if isinstance(value, str) and _is_formula(value):
        return "'" + value
    return value


def cell_text(cell: str) -> str:
    """A cell without the apostrophe that `csv_text` puts before what looks like a formula."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    return text.lstrip(" ").startswith(FORMULA_STARTS)


def printable(name: str) -> str:
    """A file's name as valid text. Bytes that are not UTF-8 become underscores."""
    return re.sub(r"[\ud800-\udfff]", "_", name)
