"""The tags that say which patient, study and image a DICOM file is, for results that must be filed beside it.

Only `predict --dicom` reads these. They include the patient's name, which must reach no other output.
"""

import io
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import pydicom

from hilum.images.dicom_tags import every, text
from hilum.images.marks import is_dicom
from hilum.images.sources import Source, read_start

USUAL_HEADER_BYTES = 64 * 1024
# A PACS matches on these, so they are repeated as they are, even where they break the standard.
VERBATIM = ("PatientID", "PatientName", "AccessionNumber", "StudyID", "ReferringPhysicianName")
VERBATIM_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")
SEXES = {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O", "OTHER": "O"}
TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?")
DIRECTION = re.compile(r"[APRLHF]{1,3}")


@dataclass(frozen=True, repr=False)  # no repr: a log or a traceback must not show a patient's name
class Identity:
    """A UID that the file lacks is empty."""

    study: str
    series: str
    instance: str
    sop_class: str
    orientation: tuple[str, ...]  # PatientOrientation, or nothing
    patient_and_study: dict[str, str]  # by keyword: the tags that every object of the study repeats

    @property
    def missing_uids(self) -> list[str]:
        uids = {
            "StudyInstanceUID": self.study,
            "SeriesInstanceUID": self.series,
            "SOPInstanceUID": self.instance,
            "SOPClassUID": self.sop_class,
        }
        return [keyword for keyword, value in uids.items() if not value]


def read_identity(source: Source) -> Identity | None:
    """None for anything but a DICOM file whose header can be read."""
    try:
        start = read_start(source, USUAL_HEADER_BYTES)
        if not is_dicom(start):
            return None
        with suppress(Exception):  # the header may be longer than usual
            dataset = _parsed(start)
            if "Rows" in dataset:  # it comes after every tag that is wanted
                return _identity(dataset)
        return _identity(_parsed(read_start(source)))
    except Exception:  # read_film is what tells the user why
        return None


def _parsed(data: bytes) -> pydicom.FileDataset:
    return pydicom.dcmread(io.BytesIO(data), force=True, stop_before_pixels=True)


def _identity(dataset: pydicom.FileDataset) -> Identity:
    tags = {keyword: _verbatim(dataset, keyword) for keyword in VERBATIM}
    tags |= {keyword: value for keyword in VERBATIM_IF_PRESENT if (value := _verbatim(dataset, keyword))}
    tags["PatientSex"] = SEXES.get(text(dataset, "PatientSex").upper(), "")
    tags["PatientBirthDate"] = _valid_date(text(dataset, "PatientBirthDate"))
    tags["StudyDate"] = _valid_date(text(dataset, "StudyDate"))
    tags["StudyTime"] = _valid_time(text(dataset, "StudyTime"))
    return Identity(
        study=text(dataset, "StudyInstanceUID"),
        series=text(dataset, "SeriesInstanceUID"),
        instance=text(dataset, "SOPInstanceUID") or text(dataset.file_meta, "MediaStorageSOPInstanceUID"),
        sop_class=text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID"),
        orientation=_valid_orientation(dataset),
        patient_and_study=tags,
    )


def _verbatim(dataset: pydicom.Dataset, keyword: str) -> str:
    return "\\".join(map(str, every(dataset, keyword)))


def _valid_date(value: str) -> str:
    """2024.01.31 becomes 20240131, and an anonymiser's 00000000 nothing."""
    try:
        return date.fromisoformat(re.sub(r"[-./]", "", value)).isoformat().replace("-", "")
    except ValueError:
        return ""


def _valid_time(value: str) -> str:
    value = value.replace(":", "")
    return value if TIME.fullmatch(value) else ""


def _valid_orientation(dataset: pydicom.Dataset) -> tuple[str, ...]:
    directions = tuple(str(value).strip().upper() for value in every(dataset, "PatientOrientation"))
    is_pair = len(directions) == len(set(directions)) == 2
    return directions if is_pair and all(map(DIRECTION.fullmatch, directions)) else ()
