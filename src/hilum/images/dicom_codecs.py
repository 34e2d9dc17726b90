"""A DICOM file's stored values, from whichever library can decode them."""

import io
from contextlib import suppress

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import pixel_array

HIGH_THROUGHPUT = (uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL)
# These raise on a damaged stream, where GDCM may abort the process.
SAFE_DECODERS = {
    uid.JPEGBaseline8Bit: "pillow",
    uid.JPEG2000: "pillow",
    uid.JPEG2000Lossless: "pillow",
    uid.RLELossless: "pydicom",
}
PIXEL_DATA = (0x7FE0, 0x0010)


def complete(dataset: pydicom.Dataset) -> None:
    """Fill in the tags that old exports leave out."""
    if not dataset.file_meta.get("TransferSyntaxUID"):
        little_endian = dataset.original_encoding[1]
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
    usual = {
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "PixelRepresentation": 0,
        "BitsStored": dataset.BitsAllocated,
        "NumberOfFrames": 1,
    }
    for keyword, value in usual.items():
        if not dataset.get(keyword):
            setattr(dataset, keyword, value)


def decode_safely(dataset: pydicom.Dataset) -> np.ndarray | None:
    """The stored values, or None if they need a decoder that must not run in this process."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes:
        return pixel_array(dataset, index=0)
    if syntax in HIGH_THROUGHPUT:
        return _decode_high_throughput(dataset)
    if syntax in SAFE_DECODERS:
        with suppress(RuntimeError):
            return pixel_array(dataset, index=0, decoding_plugin=SAFE_DECODERS[syntax])
    return None


def decode_with_any(data: bytes) -> np.ndarray:
    """The stored values, from any installed decoder. This may abort the process."""
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    complete(dataset)
    try:
        return pixel_array(dataset, index=0)
    except RuntimeError:
        if dataset.file_meta.TransferSyntaxUID != uid.JPEGExtended12Bit or dataset.SamplesPerPixel != 1:
            raise
        return _decode_12_bit_jpeg(dataset)


def _decode_high_throughput(dataset: pydicom.Dataset) -> np.ndarray | None:
    """Pillow's OpenJPEG decodes HTJ2K from version 2.5 on, but pydicom offers it only plain JPEG 2000."""
    syntax = dataset.file_meta.TransferSyntaxUID
    dataset.file_meta.TransferSyntaxUID = uid.JPEG2000
    try:
        return decode_safely(dataset)
    finally:
        dataset.file_meta.TransferSyntaxUID = syntax


def _decode_12_bit_jpeg(dataset: pydicom.Dataset) -> np.ndarray:
    """GDCM decodes this form, but pydicom does not offer it to GDCM."""
    import gdcm

    fragment = gdcm.Fragment()
    fragment.SetByteStringValue(get_frame(dataset.PixelData, 0, number_of_frames=1))
    fragments = gdcm.SequenceOfFragments.New()
    fragments.AddFragment(fragment)
    element = gdcm.DataElement(gdcm.Tag(*PIXEL_DATA))
    element.SetValue(fragments.__ref__())

    image = gdcm.Image()
    image.SetNumberOfDimensions(2)
    image.SetDimensions((dataset.Columns, dataset.Rows, 1))
    image.SetDataElement(element)
    image.SetPhotometricInterpretation(gdcm.PhotometricInterpretation(gdcm.PhotometricInterpretation.MONOCHROME2))
    image.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGExtendedProcess2_4))
    image.SetPixelFormat(gdcm.PixelFormat(1, 16, 12, 11, dataset.PixelRepresentation))

    decoded = image.GetBuffer().encode("utf-8", "surrogateescape")  # GDCM hands its bytes over as text
    kind = np.int16 if dataset.PixelRepresentation else np.uint16
    return np.frombuffer(decoded, kind).reshape(dataset.Rows, dataset.Columns)
