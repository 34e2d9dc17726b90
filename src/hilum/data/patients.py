"""Who each image shows: by the sheet, else the DICOM header, else the file's name."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hilum.data.facts import UNKNOWN
from hilum.errors import HilumError

IN_FILE_NAME = re.compile(
    r"""(?<![a-z0-9])(
        person\d+(?=_(?:bacteria|virus))          # Kermany, pneumonia
      | (?:normal\d-)?im-\d{4}(?=-\d{4})          # Kermany, normal
      | ^\d{8}(?=_\d{3}(?!\d))                    # NIH
    )""",
    re.IGNORECASE | re.VERBOSE,
)
IN_PATH = re.compile(r"(?<![a-z0-9])(sub-[a-z]*\d+|patient[-_ ]?\d+)(?![a-z0-9])", re.IGNORECASE)
PLACEHOLDERS = UNKNOWN | {"anonymous", "anonymized", "anonymised", "anon"}
ONE_PATIENT_AT_MOST = 20


class Identity(NamedTuple):
    """An id is unique only within its site."""

    id: str
    site: str = ""

    @property
    def key(self) -> str:
        return f"{self.site}/{self.id}" if self.site else self.id


def patient_in_name(parts: Sequence[str]) -> str:
    found = IN_FILE_NAME.search(parts[-1]) or IN_PATH.search("/".join(parts))
    return found[1] if found else ""


def identities(stated: Sequence[Identity]) -> tuple[Identity, ...]:
    """Those that name somebody, in a form that can be compared."""
    known = (Identity(id.casefold(), site.casefold()) for id, site in stated)
    return tuple(dict.fromkeys(one for one in known if one.id and one.id not in PLACEHOLDERS))


def patient_keys(aliases: Sequence[tuple[Identity, ...]]) -> list[str]:
    """The first of each image's identities. One without a site takes it from the same id elsewhere."""
    sites = defaultdict(set)
    for known in aliases:
        if known and known[0].site:
            sites[known[0].id].add(known[0].site)
    return [
        Identity(known[0].id, known[0].site or min(sites[known[0].id], default="")).key if known else ""
        for known in aliases
    ]


def check_not_constant(ids: Sequence[str], labels: Sequence[str]) -> None:
    """An anonymiser that gave everyone one id leaves nothing to split by."""
    counts = Counter(id.casefold() for id in ids if id)
    if not counts:
        return
    commonest, count = counts.most_common(1)[0]
    if count == len(ids):
        constant = count > ONE_PATIENT_AT_MOST or (count > 3 and len(set(labels)) > 1)
    else:
        constant = count > max(ONE_PATIENT_AT_MOST, len(ids) / 2) and commonest not in PLACEHOLDERS
    if constant:
        raise HilumError(
            f"{count} of {len(ids)} images have the same patient id, as anonymisers leave them; "
            "give the real patients in a sheet's patient column, or pass --column patient=none "
            "if each image is of another person."
        )
