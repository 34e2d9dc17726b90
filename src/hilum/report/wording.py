"""Numbers and lists in plain words, for the reports and the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

NOTICE = "For research use only. Hilum is not a medical device, and must not be used to diagnose or treat anyone."
SIMULATED = "These images are simulated, not X-rays of people: the scores show how Hilum works, and nothing more."
SIMULATED_MODEL = (
    "The model learnt from simulated images, not X-rays of people: its scores show how Hilum works, and nothing more."
)
REGIONS = {"whole": "the whole film", "lungs": "the lung region", "no-lungs": "the film without its lungs"}


def percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{100 * share:.{digits}f} %"


def estimate(score: Mapping[str, Any], unit: str = "percent") -> tuple[str, str]:
    """A score's value and its interval as text. `unit` is percent, decimal, number, points or change."""
    if score["value"] is None:
        return "–", ""
    scale, form, suffix = {
        "percent": (100, ".1f", " %"),
        "decimal": (1, ".3f", ""),
        "number": (1, ".2f", ""),
        "points": (100, "+.1f", ""),
        "change": (1, "+.3f", ""),
    }[unit]
    value, low, high = (format(scale * score[end], form).replace("-", "−") for end in ("value", "low", "high"))
    return value + suffix, f"{low} to {high}"


def stated(score: Mapping[str, Any], unit: str = "percent") -> str:
    """The value, with its interval in brackets."""
    value, span = estimate(score, unit)
    return f"{value} ({span})" if span else value


def p_value(p: float | None) -> str:
    if p is None:
        return "–"
    if p < 0.001:
        return "< 0.001"
    return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def listing(items: Sequence[str], most: int = 4) -> str:
    """`a, b and c`; or, of more than `most`, `a, b, c and 5 more`."""
    shown = list(items)
    if len(shown) > most:
        shown = [*shown[: most - 1], f"{len(shown) - most + 1} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def interval_unit(patients_known: bool) -> str:
    """What the intervals were resampled by."""
    return "patient" if patients_known else "patient where that is known, and otherwise by film"


def named(name: str) -> str:
    """A class's name for use in a sentence, where a bare number would read as a count."""
    return f"class {name}" if name.isdigit() else name
