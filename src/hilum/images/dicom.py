"""DICOM radiographs. Imported only when one is met, because pydicom is slow to load."""

import io
from functools import partial

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut, get_decoder

from hilum.errors import Unreadable
from hilum.images.colour import array_colour
from hilum.images.dicom_codecs import HIGH_THROUGHPUT, complete, decode_safely
from hilum.images.dicom_layout import patient_turn, shutter_opening
from hilum.images.dicom_levels import grey_levels
from hilum.images.dicom_tags import header, number, text
from hilum.images.film import UNPROCESSED, Header
from hilum.images.grey import to_grey
from hilum.images.isolated import decode_apart
from hilum.images.limits import check_dimensions
from hilum.images.marks import DICOM_MANUFACTURER, OWN_PICTURE
from hilum.images.picture import Picture

RADIOGRAPHS = {"", "CR", "DX", "DR", "RG", "XR", "OT", "SC"}
DAMAGED = "the DICOM file is cut short or damaged"


def dicom_header(data: bytes) -> Header:
    return header(pydicom.dcmread(io.BytesIO(data), force=True, stop_before_pixels=True))


def dicom_picture(data: bytes) -> Picture:
    """Grey values as a viewer would show them, and the header."""
    try:
        dataset = pydicom.dcmread(io.BytesIO(data), force=True)
        _check(dataset)
        complete(dataset)
        return _shown(dataset, _decode(dataset, data))
    except Unreadable:
        raise
    except Exception as error:  # pydicom raises a dozen kinds on damaged files
        raise Unreadable(DAMAGED) from error


def _check(dataset: pydicom.Dataset) -> None:
    modality = text(dataset, "Modality").upper()
    if modality == "SR":
        raise Unreadable("a DICOM structured report, not an image")
    if text(dataset, "Manufacturer") == DICOM_MANUFACTURER:
        raise Unreadable(OWN_PICTURE)
    if (number(dataset, "NumberOfFrames") or 1) > 1:
        raise Unreadable("a multi-frame DICOM, not one radiograph")
    if modality not in RADIOGRAPHS:
        raise Unreadable(f"a DICOM of modality {modality[:16]}, not a radiograph")
    if not (dataset.get("Rows") and dataset.get("Columns")):
        raise Unreadable("a DICOM file that holds no image")
    if _is_unprocessed(dataset):
        raise Unreadable(UNPROCESSED)
    check_dimensions(dataset.Columns, dataset.Rows)
    if not dataset.get("PixelData"):
        raise Unreadable(DAMAGED)


def _is_unprocessed(dataset: pydicom.Dataset) -> bool:
    """Values that are the logarithm of the exposure already look like a film; linear ones do not."""
    intent = text(dataset, "PresentationIntentType").upper()
    if not intent and text(dataset, "SOPClassUID") == uid.DigitalXRayImageStorageForProcessing:
        intent = "FOR PROCESSING"
    return intent == "FOR PROCESSING" and text(dataset, "PixelIntensityRelationship").upper() != "LOG"


def _decode(dataset: pydicom.Dataset, data: bytes) -> np.ndarray:
    stored = decode_safely(dataset)
    if stored is not None:
        return stored
    try:
        return decode_apart(data)
    except RuntimeError as error:
        raise Unreadable(_why_not_decoded(dataset.file_meta.TransferSyntaxUID)) from error


def _why_not_decoded(syntax: uid.UID) -> str:
    name = syntax.name if syntax in uid.AllTransferSyntaxes else "an unknown compression"
    try:
        installed = get_decoder(syntax).is_available
    except NotImplementedError:
        return f"the DICOM's pixels ({name}) have no decoder; export the film uncompressed"
    if syntax in HIGH_THROUGHPUT and not installed:
        return "this HTJ2K DICOM needs another decoder: pip install pylibjpeg pylibjpeg-openjpeg"
    return f"the DICOM's pixels ({name}) are damaged or cannot be decoded"


def _shown(dataset: pydicom.Dataset, stored: np.ndarray) -> Picture:
    visible = shutter_opening(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        if visible is not None:
            stored = np.where(visible[..., None], stored, 0)
        values, colour, unclipped = to_grey(stored), array_colour(stored), None
    else:
        values, colour = grey_levels(dataset, stored, visible), None
        unclipped = partial(grey_levels, dataset, stored, visible, clip=False)
    size = (values.shape[1], values.shape[0])
    return Picture(values, size, colour, header(dataset), patient_turn=patient_turn(dataset), unclipped=unclipped)
