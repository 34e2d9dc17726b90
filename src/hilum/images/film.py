"""What the reader returns."""

from dataclasses import dataclass

import cv2
import numpy as np

from hilum.images.geometry import UPRIGHT, WHOLE, Box, Turn

UNPROCESSED = "a DICOM FOR PROCESSING, which holds the detector's raw values; export the one FOR PRESENTATION"


@dataclass(frozen=True, repr=False)  # no repr: a log or a traceback must not show a patient's id
class Header:
    """Facts from a DICOM header; empty where unknown. The patient's name is not among them."""

    patient: str = ""
    view: str = ""
    modality: str = ""
    site: str = ""
    scanner: str = ""
    age: str = ""  # in years
    sex: str = ""
    accession: str = ""
    study: str = ""
    instance: str = ""
    issuer: str = ""  # who gave out the patient's id


@dataclass(frozen=True, eq=False)
class Film:
    """`pixels` is the `kept` part of the file's picture, after the `turn`."""

    pixels: np.ndarray  # uint8 (rows, columns), bone bright
    width: int  # of the whole file, as a viewer shows it
    height: int
    header: Header
    synthetic: bool = False
    kept: Box = WHOLE  # what is left of the file without its margins
    turn: Turn = UPRIGHT  # what a DICOM's PatientOrientation called for

    def over_file(self, layer: np.ndarray, shape: tuple[int, int] | None = None) -> np.ndarray:
        """Lay a mask or heat map of `pixels` over the whole file, with zeros in the margins.

        The result has the layer's type, and the layer's shape unless (rows, columns) are given.
        """
        whole = np.zeros(shape or layer.shape, layer.dtype)
        part = self.kept.crop(whole)
        layer = np.ascontiguousarray(self.turn.inverse().apply(layer))
        part[:] = cv2.resize(layer, part.shape[::-1])
        return whole
