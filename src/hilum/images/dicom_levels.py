"""A DICOM's stored values to the grey levels that a viewer shows: padding, modality, VOI, inversion."""

import numpy as np
import pydicom
from pydicom.pixels import apply_windowing

from hilum.images.dicom_tags import every, number, text

WORD = 2**16
MOSTLY_FLAT = 0.9  # a window or table that gives this share of the pixels one level is a mistake
MALFORMED = (ValueError, TypeError, IndexError, AttributeError, NotImplementedError)


def grey_levels(
    dataset: pydicom.Dataset, stored: np.ndarray, visible: np.ndarray | None, clip: bool = True
) -> np.ndarray:
    """Bone is bright. Padding is black, and so is all outside `visible`; neither affects the range.

    Without `clip`, the levels go on beyond the ends of the file's window.
    """
    # Each step is a function of the stored value, so work on the levels in use and look the pixels up.
    if stored.itemsize <= 2:
        lowest = int(stored.min())
        index = stored.astype(np.intp) - lowest
        levels = np.arange(lowest, int(stored.max()) + 1).astype(stored.dtype)
    else:
        levels, index = np.unique(stored, return_inverse=True)
        index = index.reshape(stored.shape)
    counts = np.bincount(index.ravel() if visible is None else index[visible], minlength=len(levels))
    counts[_is_padding(dataset, levels)] = 0
    if not counts.any():
        return np.zeros(stored.shape, np.uint8)

    measured = _modality(dataset, levels)
    values = _voi(dataset, measured, counts).astype(np.float32)
    if not clip:
        values = _continued(values, measured)
    inverse = text(dataset, "PresentationLUTShape").upper() == "INVERSE"
    if inverse or dataset.PhotometricInterpretation == "MONOCHROME1":  # two names for one inversion
        values = -values
    black = values[counts > 0].min()
    values[counts == 0] = black
    return values[index] if visible is None else np.where(visible, values[index], black)


def _signed(value: float) -> float:
    """Tags that hold a signed pixel value are often written unsigned."""
    return value - WORD if value >= WORD // 2 else value


def _is_padding(dataset: pydicom.Dataset, levels: np.ndarray) -> np.ndarray:
    ends = [number(dataset, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    known = [end for end in ends if end is not None]
    if not known:
        return np.zeros(len(levels), bool)
    if dataset.PixelRepresentation:
        known = [_signed(end) for end in known]
    return (levels >= min(known)) & (levels <= max(known))


def _modality(dataset: pydicom.Dataset, levels: np.ndarray) -> np.ndarray:
    looked_up = _through_table(dataset, "ModalityLUTSequence", levels)
    if looked_up is not None:
        return looked_up
    return levels * (number(dataset, "RescaleSlope") or 1.0) + (number(dataset, "RescaleIntercept") or 0.0)


def _voi(dataset: pydicom.Dataset, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The file's table, else its first window, unless it is malformed or flattens the picture."""
    flattest = max(MOSTLY_FLAT, _commonest_share(values, counts))
    for shown in (_through_table(dataset, "VOILUTSequence", values), _through_window(dataset, values)):
        if shown is not None and _commonest_share(shown, counts) <= flattest:
            return shown
    return values


def _continued(shown: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Where a window is flat at either end, continue its mean slope."""
    start = measured[shown == shown.min()].max()
    end = measured[shown == shown.max()].min()
    if end <= start:
        return shown
    slope = np.ptp(shown) / (float(end) - float(start))
    beyond = measured.astype(np.float32) - measured.clip(start, end)
    return (shown + slope * beyond).astype(np.float32)


def _through_table(dataset: pydicom.Dataset, keyword: str, values: np.ndarray) -> np.ndarray | None:
    """The values looked up in a sequence's first table, or None if it is missing or malformed.

    pydicom's own lookup is not used: with 8-bit entries its index wraps at 256, and it refuses other common depths.
    """
    try:
        table = getattr(dataset, keyword)[0]
        length, first, bits = table.LUTDescriptor
        entries = _entries(table, length % WORD or WORD, bits, dataset.file_meta.TransferSyntaxUID.is_little_endian)
    except MALFORMED:
        return None
    if values.min() < 0 or values.max() < first:
        first = _signed(first)
    return entries.take(np.rint(values).astype(np.int64) - first, mode="clip")


def _entries(table: pydicom.Dataset, length: int, bits: int, little_endian: bool) -> np.ndarray:
    """The depth that a table declares is often wrong, so the amount of data tells how it is stored."""
    if isinstance(table.LUTData, bytes):
        words = np.frombuffer(table.LUTData, "<u2" if little_endian else ">u2")
    else:
        words = np.array(every(table, "LUTData")).astype(np.uint16)
    if len(words) >= length:
        return words[:length]
    if bits <= 8 and len(words) == (length + 1) // 2:  # two entries to a word, the low byte first
        return words.astype("<u2").view(np.uint8)[:length]
    raise ValueError("the table is shorter than it says")


def _through_window(dataset: pydicom.Dataset, values: np.ndarray) -> np.ndarray | None:
    centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth")
    if centre is None or width is None or width <= 1:
        return None
    # A clean data set, so that empty rescale tags in the real one cannot upset pydicom.
    window = pydicom.Dataset()
    window.PhotometricInterpretation = "MONOCHROME2"
    window.BitsStored = 16
    window.PixelRepresentation = 0
    try:
        window.WindowCenter, window.WindowWidth = centre, width
        window.VOILUTFunction = text(dataset, "VOILUTFunction") or "LINEAR"
        return apply_windowing(values, window)
    except MALFORMED:
        return None


def _commonest_share(values: np.ndarray, counts: np.ndarray) -> float:
    """The share of the pixels that have the commonest value."""
    _, groups = np.unique(values, return_inverse=True)
    return float(np.bincount(groups, counts).max() / counts.sum())
