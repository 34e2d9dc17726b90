"""Reading a zip in place. It is never unpacked."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from hilum.errors import HilumError, Unreadable
from hilum.images import limits

# Bits of a member's flags.
ENCRYPTED = 0x1
UTF8_NAME = 0x800


@dataclass(frozen=True)
class ZipMember:
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def zip_members(path: Path) -> dict[tuple[str, ...], ZipMember]:
    """Each file in a zip, by the parts of its path."""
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
        name = _name(info).replace("\\", "/")
        parts = tuple(part for part in name.split("/") if part not in ("", ".", ".."))
        if parts and not name.endswith("/"):
            members[parts] = ZipMember(archive, info)
    return members


def unzip(member: ZipMember, most: int | None = None) -> bytes:
    """A member's bytes, or the first `most` of them."""
    limits.check_file_size(member.info.file_size)
    if member.info.flag_bits & ENCRYPTED:
        raise Unreadable("locked with a password; unpack the zip first")
    try:
        with member.archive.open(member.info) as stream:
            return stream.read(most or member.info.file_size)  # no more than it declared
    except NotImplementedError as error:
        raise Unreadable("packed in a way that Python cannot read; unpack the zip first") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError) as error:
        raise Unreadable("damaged inside the zip") from error


def _name(info: zipfile.ZipInfo) -> str:
    """macOS and many Linux tools write UTF-8 without saying so, and Python then takes it for the DOS code page."""
    if info.flag_bits & UTF8_NAME:
        return info.filename
    try:
        return info.filename.encode("cp437").decode("utf-8")
    except UnicodeError:
        return info.filename
