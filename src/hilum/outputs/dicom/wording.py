"""The words that the picture and the report share, and users' text made fit for a header."""

from hilum.model import Prediction

RESEARCH_ONLY = "RESEARCH ONLY. Not for diagnosis."
LONG_STRING_BYTES = 64  # the most that DICOM's type LO holds


def answer(prediction: Prediction) -> str:
    return prediction.label.replace("|", ", ") or "no finding"


def printable(text: str) -> str:
    """One line, without control characters or the stray bytes of a file's name."""
    return "".join(character if character.isprintable() else " " for character in text)


def long_string(text: str) -> str:
    """A backslash would divide the value in two."""
    fitted = printable(text).replace("\\", "/").encode()[:LONG_STRING_BYTES]
    return fitted.decode(errors="ignore")
