"""The content tree of the structured report."""

import hashlib

from highdicom import sr
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from hilum.images.dicom_identity import Identity
from hilum.model import Prediction
from hilum.outputs.dicom.provenance import DECIMALS, Provenance
from hilum.outputs.dicom.wording import RESEARCH_ONLY, answer, long_string
from hilum.words import one_line

SCHEME = "99HILUM"  # the name of a private coding scheme starts with 99
CODE_DIGITS = 16  # the most that a code's value holds
CONTAINS = sr.RelationshipTypeValues.CONTAINS

TITLE = Code("RESULT", SCHEME, "Hilum chest X-ray result (research only)")
ANSWER = Code("ANSWER", SCHEME, "Answer")
STATUS = Code("STATUS", SCHEME, "Status")
REASON = Code("REASON", SCHEME, "Reason")
PREVALENCE = Code("PREVALENCE", SCHEME, "Assumed prevalence")
PROBABILITIES = Code("PROBABILITIES", SCHEME, "Probabilities")
THRESHOLDS = Code("THRESHOLDS", SCHEME, "Thresholds")


def report_content(film: Identity, prediction: Prediction, provenance: Provenance) -> sr.ContainerContentItem:
    texts = [
        (codes.DCM.Comment, RESEARCH_ONLY),
        (codes.DCM.AlgorithmName, f"Hilum model {provenance.title}"),
        (codes.DCM.AlgorithmVersion, provenance.software),
        (ANSWER, answer(prediction)),
        (STATUS, prediction.status),
        (REASON, prediction.reason),
        (PREVALENCE, provenance.prevalence),
    ]
    items = [sr.TextContentItem(name, one_line(text), CONTAINS) for name, text in texts if text]
    numbers = [(PROBABILITIES, prediction.probabilities), (THRESHOLDS, provenance.thresholds)]
    containers = [_numbers(title, by_name) for title, by_name in numbers if by_name]
    source = sr.ImageContentItem(
        codes.DCM.SourceOfMeasurement, film.sop_class, film.instance, relationship_type=CONTAINS
    )
    root = sr.ContainerContentItem(TITLE, is_content_continuous=False)
    root.ContentSequence = sr.ContentSequence([*items, *containers, source])
    return root


def _numbers(title: Code, by_name: dict[str, float]) -> sr.ContainerContentItem:
    container = sr.ContainerContentItem(title, is_content_continuous=False, relationship_type=CONTAINS)
    container.ContentSequence = sr.ContentSequence(
        [
            sr.NumContentItem(_code(name), round(value, DECIMALS), codes.UCUM.NoUnits, relationship_type=CONTAINS)
            for name, value in by_name.items()
        ]
    )
    return container


def _code(name: str) -> Code:
    """Classes are the user's own words, for which no standard code can be looked up."""
    value = hashlib.sha256(ascii(name).encode()).hexdigest()[:CODE_DIGITS]
    return Code(value, SCHEME, long_string(name))
