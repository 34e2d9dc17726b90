"""One spelling for what sheets and headers say about an image."""

import math
import re

from hilum.images import Header

UNKNOWN = {"na", "n/a", "#n/a", "nan", "<na>", "null", "none", "unknown", "-", "?"}
SEXES = {"MALE": "M", "MAN": "M", "FEMALE": "F", "WOMAN": "F"}
UNITS_IN_A_YEAR = {"y": 1, "m": 12, "w": 52.18, "d": 365.25}
OLDEST = 125
OTHER_MODALITIES = {"CT", "MR", "MRI", "US", "ULTRASOUND", "PT", "PET", "NM", "MG"}
# What a PACS exports beside a study's films: reports, presentation states, key object notes and documents.
DOCUMENT_MODALITIES = {"SR", "PR", "KO", "DOC"}
LATERAL = re.compile(r"L$|LL|RL|LAT")  # how a lateral view's name starts, in capitals


def known(text: str) -> str:
    return "" if text.casefold() in UNKNOWN else text


def merged_facts(stated: dict[str, str], header: Header) -> dict[str, str | float]:
    """The sheet's word, else the header's."""

    def fact(role: str) -> str:
        return known(stated.get(role, "")) or known(getattr(header, role))

    sex = fact("sex").upper()
    return {
        "view": fact("view").upper(),
        "modality": fact("modality").upper(),
        "site": fact("site"),
        "scanner": fact("scanner"),
        "sex": SEXES.get(sex, sex),
        "age": _years(fact("age")),
    }


def _years(text: str) -> float:
    """`58`, `58,5`, `058Y`, `6M`. Ranges, and the impossible ages that some public sets hold, are unknown."""
    found = re.fullmatch(r"(\d+(?:[.,]\d+)?) ?(?:([ymwd])[a-z]*)?", text.lower())
    if not found:
        return math.nan
    years = float(found[1].replace(",", ".")) / UNITS_IN_A_YEAR[found[2] or "y"]
    return years if years <= OLDEST else math.nan
