"""Reading DICOM tags that may be missing or malformed."""

import logging
import re
import warnings
from typing import Any

import pydicom
from pydicom.multival import MultiValue

from hilum.images.film import Header

YEARS = {"": 1, "Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}

# pydicom's complaints about a tag quote its value, which may identify the patient.
warnings.filterwarnings("ignore", module=r"pydicom\b")
logging.getLogger("pydicom").propagate = False


def every(dataset: pydicom.Dataset, keyword: str) -> list[Any]:
    """A tag's values. A malformed tag counts as absent."""
    try:
        value = dataset.get(keyword)
    except (ValueError, TypeError, NotImplementedError):
        return []
    if value is None:
        return []
    return list(value) if isinstance(value, MultiValue | list) else [value]


def text(dataset: pydicom.Dataset, keyword: str) -> str:
    """A tag's first value, with single spaces."""
    values = every(dataset, keyword)
    return " ".join(str(values[0]).split()) if values else ""


def number(dataset: pydicom.Dataset, keyword: str) -> float | None:
    try:
        return float(text(dataset, keyword))
    except ValueError:
        return None


def header(dataset: pydicom.Dataset) -> Header:
    age = re.fullmatch(r"(\d+)([YMWD]?)", text(dataset, "PatientAge").upper())
    return Header(
        patient=text(dataset, "PatientID"),
        view=text(dataset, "ViewPosition").upper(),
        modality=text(dataset, "Modality").upper(),
        site=text(dataset, "InstitutionName"),
        scanner=f"{text(dataset, 'Manufacturer')} {text(dataset, 'ManufacturerModelName')}".strip(),
        age=f"{int(age[1]) * YEARS[age[2]]:.3g}" if age else "",
        sex=text(dataset, "PatientSex").upper(),
        accession=text(dataset, "AccessionNumber"),
        study=text(dataset, "StudyInstanceUID"),
        instance=text(dataset, "SOPInstanceUID"),
        issuer=text(dataset, "IssuerOfPatientID"),
    )
