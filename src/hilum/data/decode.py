"""Files to films through the cache, so that each is decoded once."""

import hashlib
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hilum.data.cache import Cache
from hilum.errors import Unreadable
from hilum.images import Film, read_film, read_header
from hilum.images.geometry import Box, Turn
from hilum.images.reader import VERSION
from hilum.images.sources import Stored, read_bytes
from hilum.progress import progress
from hilum.threads import in_threads

# Threads take files in batches, because handing one over costs about as much as decoding a small one.
BATCH_BYTES = 4 << 20
BATCH_FILES = 32
# Width, height, the synthetic mark, the kept box and the turn. The DICOM header is quick to read again.
FACTS = struct.Struct("<II?4d3?")


@dataclass(frozen=True)
class Decoded:
    film: Film
    digest: str
    bytes: int


@dataclass(frozen=True)
class _File:
    data: bytes
    digest: str
    cached: bytes | None


def decode_all(sources: Sequence[Stored], side: int) -> Iterator[Decoded | Unreadable]:
    """Each source's film, or why there is none, in order. This thread does the disk's work, others decode."""

    def decode(batch: list[_File | Unreadable]) -> tuple[list[Decoded | Unreadable], dict[str, bytes]]:
        fresh: dict[str, bytes] = {}
        return [_decode(file, side, fresh) if isinstance(file, _File) else file for file in batch], fresh

    with Cache() as cache, progress("Reading images", len(sources)) as report:
        done = 0
        for results, fresh in in_threads(decode, _batches(sources, side, cache), ahead=2):
            cache.put_many(fresh)
            yield from results
            done += len(results)
            report(done)


def _key(digest: str, side: int) -> str:
    """By content, not by name and date, so that a changed file can never be served stale."""
    return f"film/{VERSION}/{side}/{digest}"


def _batches(sources: Sequence[Stored], side: int, cache: Cache) -> Iterator[list[_File | Unreadable]]:
    batch: list[_File | Unreadable] = []
    size = 0
    for source in sources:
        try:
            data = read_bytes(source)
        except Unreadable as error:
            batch.append(error)
        else:
            digest = hashlib.sha256(data).hexdigest()[:32]
            key = _key(digest, side)
            batch.append(_File(data, digest, cache.get_many([key]).get(key)))
            size += len(data)
        if size > BATCH_BYTES or len(batch) == BATCH_FILES:
            yield batch
            batch, size = [], 0
    yield batch


def _decode(file: _File, side: int, fresh: dict[str, bytes]) -> Decoded | Unreadable:
    if file.cached:
        width, height, synthetic, *place = FACTS.unpack_from(file.cached)
        pixels = np.frombuffer(file.cached, np.uint8, offset=FACTS.size).reshape(side, side)
        film = Film(pixels, width, height, read_header(file.data), synthetic, Box(*place[:4]), Turn(*place[4:]))
    else:
        try:
            film = read_film(file.data, side)
        except Unreadable as error:
            return Unreadable(str(error))  # without the traceback, which holds the file's bytes
        facts = FACTS.pack(film.width, film.height, film.synthetic, *film.kept, *film.turn)
        fresh[_key(file.digest, side)] = facts + film.pixels.tobytes()
    return Decoded(film, file.digest, len(file.data))
