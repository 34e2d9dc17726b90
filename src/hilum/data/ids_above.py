"""A sheet's ids that are written once, with ditto marks or blank cells below them."""

import re
import statistics
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from hilum.data.patient_folders import FEW_FILMS
from hilum.data.patients import comparable_id, is_placeholder

ID_ABOVE = "id above"  # among a row's cells, the id that its blank may stand for
DITTO = re.compile(
    r"""-? ?(["“”„〃″»^↑]+|['\u2019]{2}|,,) ?-?|ditto|do\.|idem|same|(same )?as above|同上""", re.IGNORECASE
)
FEWEST_BLOCKS = 2  # one id with blanks below it shows no habit
TYPICAL_BLANKS = 10  # where more typically follow an id, the column is just mostly empty
LARGEST_SHARE = 0.1  # of a large sheet's films, that one id can stand for


@dataclass
class _Block:
    """An id, and the rows down to the next id."""

    id: str
    rows: list[int] = field(default_factory=list)
    films: set[Hashable] = field(default_factory=set)
    written: set[Hashable] = field(default_factory=set)  # the films beside which the id stands

    @property
    def blanks(self) -> int:
        return len(self.films - self.written)


def without_dittos(ids: Sequence[str]) -> list[str]:
    """Each ditto mark becomes the nearest id above it."""
    filled, above = [], ""
    for id in ids:
        filled.append(above if DITTO.fullmatch(id) else id)
        above = filled[-1] or above
    return filled


def ids_above(ids: Sequence[str], films: Sequence[Hashable]) -> list[str]:
    """For each row, the id that heads its run of blanks, or nothing where the blanks look like real gaps.

    `films` is equal for the rows of one film.
    """
    blocks = _blocks(ids, films)
    with_blanks = [block for block in blocks if block.blanks and not is_placeholder(block.id)]
    # Somebody who repeats an id for a patient's second film means nothing by a blank.
    once = sum(len(block.written) == 1 for block in with_blanks)
    repeated = sum(len(block.written) > 1 for block in blocks)
    found = [""] * len(ids)
    if once < FEWEST_BLOCKS or once <= repeated:
        return found
    if statistics.median(block.blanks for block in with_blanks) > TYPICAL_BLANKS:
        return found
    most_blanks = max(FEW_FILMS, LARGEST_SHARE * len(set(films)))
    for block in with_blanks:
        if block.blanks <= most_blanks:
            for row in block.rows:
                found[row] = block.id
    return found


def _blocks(ids: Sequence[str], films: Sequence[Hashable]) -> list[_Block]:
    blocks = [_Block("")]
    for row, (id, film) in enumerate(zip(ids, films, strict=True)):
        if id and (is_placeholder(id) or comparable_id(id) != comparable_id(blocks[-1].id)):
            blocks.append(_Block(id))
        blocks[-1].rows.append(row)
        blocks[-1].films.add(film)
        if id:
            blocks[-1].written.add(film)
    return blocks
