"""A file, array or picture to grey pixels and header facts: the one reader behind every command."""

from hilum.images.film import Film, Header
from hilum.images.reader import read_film, read_header, read_many
from hilum.images.sources import Input, Source, ZipMember, find_inputs
from hilum.images.synthetic import write_synthetic

__all__ = [
    "Film",
    "Header",
    "Input",
    "Source",
    "ZipMember",
    "find_inputs",
    "read_film",
    "read_header",
    "read_many",
    "write_synthetic",
]
