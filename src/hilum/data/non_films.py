"""Pictures that lie among the films and are not films: masks, and what Hilum drew."""

import re
from collections import defaultdict

from hilum.data.listing import image_stem
from hilum.errors import Unreadable
from hilum.images.marks import OWN_PICTURE, is_own_picture
from hilum.images.sources import Entry, read_bytes

MASK = "a mask, not a radiograph"
MASK_FOLDER = re.compile(
    r"((lungs?|infection|manual|left|right|seg|segmentation|merged|gt)[-_ ]?)*masks?([-_ ]?(\d+|png))?", re.IGNORECASE
)
MASK_ENDING = re.compile(r"[-_ ]mask$", re.IGNORECASE)


def in_mask_folder(entry: Entry) -> bool:
    return any(MASK_FOLDER.fullmatch(part) for part in entry.parts[:-1])


def non_films(entries: list[Entry]) -> dict[Entry, str]:
    """Those that must not shape the classes or answer to a sheet's row, each with the reason."""
    stems = {entry: image_stem(entry.parts[-1]) for entry in entries}
    all_stems = set(stems.values())
    reasons = {}
    pngs = defaultdict(list)
    for entry, stem in stems.items():
        film_stem = MASK_ENDING.sub("", stem)
        if in_mask_folder(entry) or (film_stem != stem and film_stem in all_stems):
            reasons[entry] = MASK
        elif entry.parts[-1].lower().endswith(".png"):
            pngs[entry.parts[:-1]].append(entry)
    # One file of each folder is tried, which spares reading the data twice. The reader refuses any that this misses.
    for files in pngs.values():
        if _is_marked(files[0]):
            reasons |= dict.fromkeys(filter(_is_marked, files), OWN_PICTURE)
    return reasons


def _is_marked(entry: Entry) -> bool:
    try:
        return is_own_picture(read_bytes(entry.source))
    except Unreadable:
        return False
