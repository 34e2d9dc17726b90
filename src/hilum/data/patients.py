"""Patient ids: where a file's name holds one, and when two spellings are the same id."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from hilum.data.facts import known

IN_FILE_NAME = re.compile(
    r"""(?<![a-z0-9])(
        person\d+_(?:bacteria|virus)              # Kermany, pneumonia: each of the two series has its own person1
      | (?:normal\d-)?im-\d{4}(?=-\d{4})          # Kermany, normal
      | ^\d{8}(?=_\d{3}(?!\d))                    # NIH
    )""",
    re.IGNORECASE | re.VERBOSE,
)
IN_PATH = re.compile(
    r"(?<![a-z0-9])(sub-[a-z]*\d+|(?:patient|subject|participant|mrn|pid)[-_ ]?\d+)(?![a-z0-9])", re.IGNORECASE
)
# What anonymisers write in place of an id.
PLACEHOLDER = re.compile(
    r"anon(ym(ous|i[sz]ed)?)?([-_ ]?(patient|id))?|de-?identified|removed|redacted|no[-_ ]?id|x+|\W*|#\w+[!?]"
)
WHOLE_NUMBER = re.compile(r"(\d+)[.,]0+")
IN_GROUPS_OF_DIGITS = re.compile(r"\d+([-,. ]\d{3,})+")

# Every hospital has a patient 17 and a P001, whereas a longer id at two sites is hardly a coincidence.
SERIAL_NUMBER = re.compile(r"(?:patient[-_ ]?)?0{0,2}\d{1,4}(?:[.,]0+)?")
SERIAL_WITH_PREFIX = re.compile(r"[^\W\d_]+[-_ ]?0*\d{1,3}")


class Identity(NamedTuple):
    """An id as it was written, in lower case, with the site that wrote it."""

    id: str
    site: str = ""
    is_hint: bool = False  # a file's whole name, which is looked up in a run's record but too common to put in one

    @property
    def key(self) -> str:
        return f"{self.site}/{self.id}" if self.site else self.id


def patient_in_name(parts: Sequence[str]) -> str:
    found = IN_FILE_NAME.search(parts[-1]) or IN_PATH.search("/".join(parts))
    return found[1] if found else ""


def is_placeholder(text: str) -> bool:
    """Whether this is blank, or stands where an id or a name was taken out."""
    return not known(text) or PLACEHOLDER.fullmatch(text.casefold()) is not None


def is_serial(id: str) -> bool:
    """Whether this id is so small that two hospitals may well have given it to different people."""
    text = id.casefold()
    return bool(SERIAL_NUMBER.fullmatch(text) or SERIAL_WITH_PREFIX.fullmatch(text))


def comparable_id(id: str) -> str:
    """Equal for `7`, `007` and `7.0`, and for `MRN-778` and `mrn 0778`."""
    text = unicodedata.normalize("NFKC", id).casefold().lstrip("'")
    if whole := WHOLE_NUMBER.fullmatch(text):
        text = whole[1]
    elif IN_GROUPS_OF_DIGITS.fullmatch(text):
        text = re.sub(r"\D", "", text)
    text = re.sub(r"(?<!\d)0+(?=\d)", "", text)
    # Punctuation goes, except between two numbers: 1-23 is not 12-3.
    text = re.sub(r"[\W_]+", "-", text)
    return re.sub(r"(?<!\d)-|-(?!\d)", "", text)


def bare_id(id: str) -> str:
    """As `comparable_id`, and equal too for the folder `patient007` and the cell `7`."""
    return re.sub(r"^(patient|subject|participant|pid|mrn)(?=\d)", "", comparable_id(id))
