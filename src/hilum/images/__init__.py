"""A file, array or picture to grey pixels and header facts: the one reader behind every command."""

from hilum.images.film import Film, Header
from hilum.images.marks import OWN_PICTURE
from hilum.images.reader import read_film, read_header, read_levels, read_many, read_mask, read_whole
from hilum.images.sources import Input, Source, find_films, find_inputs, listed
from hilum.images.synthetic import write_synthetic
from hilum.images.zips import ZipMember

__all__ = [
    "OWN_PICTURE",
    "Film",
    "Header",
    "Input",
    "Source",
    "ZipMember",
    "find_films",
    "find_inputs",
    "listed",
    "read_film",
    "read_header",
    "read_levels",
    "read_many",
    "read_mask",
    "read_whole",
    "write_synthetic",
]
