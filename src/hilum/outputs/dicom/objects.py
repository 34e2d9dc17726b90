"""A film's two DICOM objects: the secondary capture and the structured report."""

from collections.abc import Mapping
from typing import Any

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes

from hilum.images.dicom_identity import Identity
from hilum.images.marks import DICOM_MANUFACTURER
from hilum.model import Prediction
from hilum.outputs.dicom.content import SCHEME, report_content
from hilum.outputs.dicom.provenance import Provenance, derived_uid
from hilum.outputs.dicom.wording import RESEARCH_ONLY, long_string

UTF_8 = "ISO_IR 192"
# Viewers sort series by number, and these must come after the films.
CAPTURE_SERIES, REPORT_SERIES = 9001, 9002


def secondary_capture(film: Identity, pixels: np.ndarray, provenance: Provenance, uid: str) -> Dataset:
    capture = highdicom.sc.SCImage(
        pixels,
        photometric_interpretation="RGB",
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=film.study,
        series_number=CAPTURE_SERIES,
        series_description="RESEARCH ONLY: Hilum heat map",
        **_common_arguments(provenance, uid),
    )
    # highdicom insists on an orientation, but the standard lets it be empty, and a guess could swap left and right.
    capture.PatientOrientation = list(film.orientation)
    capture.BodyPartExamined = "CHEST"
    capture.ConversionType = "WSD"  # made on a workstation
    capture.BurnedInAnnotation = "YES"  # the film may have a name burnt into it
    capture.ImageComments = RESEARCH_ONLY
    capture.SourceImageSequence = [_reference_to(film)]
    _set_tags(capture, film.patient_and_study)
    return capture


def structured_report(film: Identity, prediction: Prediction, provenance: Provenance, uid: str) -> Dataset:
    scheme = highdicom.coding_schemes.CodingSchemeIdentificationItem(SCHEME, name="Hilum's own terms")
    report = highdicom.sr.ComprehensiveSR(
        evidence=[_evidence(film)],
        content=report_content(film, prediction, provenance),
        is_complete=True,
        coding_schemes=[scheme],
        series_number=REPORT_SERIES,
        series_description="RESEARCH ONLY: Hilum probabilities",
        **_common_arguments(provenance, uid),
    )
    _set_tags(report, film.patient_and_study)
    return report


def _common_arguments(provenance: Provenance, uid: str) -> dict[str, Any]:
    return {
        "sop_instance_uid": uid,
        "series_instance_uid": derived_uid(uid, "series"),
        "instance_number": 1,
        "manufacturer": DICOM_MANUFACTURER,
        "manufacturer_model_name": long_string(provenance.title),
        "software_versions": provenance.software,
        "specific_character_set": UTF_8,
    }


def _set_tags(dataset: Dataset, by_keyword: Mapping[str, str | None]) -> None:
    for keyword, value in by_keyword.items():
        setattr(dataset, keyword, value)


def _reference_to(film: Identity) -> Dataset:
    reference = Dataset()
    reference.ReferencedSOPClassUID = film.sop_class
    reference.ReferencedSOPInstanceUID = film.instance
    purpose = highdicom.sr.CodedConcept.from_code(codes.DCM.SourceImageForImageProcessingOperation)
    reference.PurposeOfReferenceCodeSequence = [purpose]
    return reference


def _evidence(film: Identity) -> Dataset:
    """The film's UIDs, with the patient left blank: highdicom's warnings about an untidy name would quote it."""
    evidence = Dataset()
    _set_tags(evidence, dict.fromkeys(film.patient_and_study))
    evidence.StudyInstanceUID = film.study
    evidence.SeriesInstanceUID = film.series
    evidence.SOPInstanceUID = film.instance
    evidence.SOPClassUID = film.sop_class
    return evidence
