"""The words that the picture and the report share, and users' text made fit for a header."""

from hilum.model import Prediction
from hilum.words import one_line

RESEARCH_ONLY = "RESEARCH ONLY. Not for diagnosis."
LONG_STRING_BYTES = 64  # the most that DICOM's type LO holds


def answer(prediction: Prediction) -> str:
    return prediction.label.replace("|", ", ") or "no finding"


def long_string(text: str) -> str:
    """A backslash would divide the value in two."""
    fitted = one_line(text).replace("\\", "/").encode()[:LONG_STRING_BYTES]
    return fitted.decode(errors="ignore")
