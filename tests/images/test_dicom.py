import io
from pathlib import Path

import numpy as np
import pydicom
import pytest
from images.samples import compressed, deep, dicom, encoded, framed, picture
from pydicom import uid
from pydicom.encaps import encapsulate

from hilum.errors import Unreadable
from hilum.images import isolated, read_film, read_header, read_mask, read_whole

PICTURE = picture()
DEEP = deep(PICTURE)


def same(data, reference=PICTURE):
    return np.abs(read_film(data, 64).pixels.astype(int) - read_film(reference, 64).pixels).max() <= 2


def table(values, bits=16, length=None, first=0, stored_as="<u2"):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [length or len(values), first, bits])
    if stored_as == "US":
        item.add_new("LUTData", "US", values.tolist())
    else:
        item.add_new("LUTData", "OW", np.asarray(values, stored_as).tobytes())
    return [item]


def holding(stream, syntax, values=DEEP, **tags):
    """A DICOM file whose pixels are this compressed stream."""
    dataset = pydicom.dcmread(io.BytesIO(dicom(values, **tags)))
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate([stream])
    file = io.BytesIO()
    dataset.save_as(file)
    return file.getvalue()


FALLING = np.arange(4096)[::-1]  # a table that is ignored leaves a negative


FORMS = {
    "monochrome1": dicom(4095 - DEEP, "MONOCHROME1"),
    "inverted once": dicom(4095 - DEEP, "MONOCHROME1", PresentationLUTShape="INVERSE"),
    "no preamble": dicom(DEEP, bare=True),
    "window of no width": dicom(DEEP, WindowCenter=0, WindowWidth=0),
    "window that misses": dicom(DEEP, WindowCenter=30000, WindowWidth=100),
    "several windows": dicom(DEEP, WindowCenter=[2048, 100], WindowWidth=[4096, 50]),
    "empty rescale": dicom(DEEP, RescaleSlope=None, RescaleIntercept=None, WindowCenter=2048, WindowWidth=4096),
    "negative slope": dicom(4095 - DEEP, RescaleSlope=-2, RescaleIntercept=5),
    "signed": dicom(DEEP.astype(np.int16) - 2000),
    "table": dicom(4095 - DEEP, VOILUTSequence=table(np.arange(4096)[::-1])),
    "flat table": dicom(DEEP, VOILUTSequence=table([4095] * 4096)),
    "8-bit entries": dicom(4095 - DEEP, VOILUTSequence=table(FALLING // 16, 8)),
    "8-bit entries as numbers": dicom(4095 - DEEP, VOILUTSequence=table(FALLING // 16, 8, stored_as="US")),
    "packed entries": dicom(4095 - DEEP, VOILUTSequence=table(FALLING // 16, 8, stored_as="u1")),
    "12-bit entries said to be 8": dicom(4095 - DEEP, VOILUTSequence=table(FALLING, 8)),
    "table from a negative value": dicom(2047 - DEEP.astype(np.int16), VOILUTSequence=table(FALLING, first=63488)),
    "short table": dicom(DEEP, VOILUTSequence=table(FALLING[:1000], length=4096)),
    "12-bit modality table": dicom(4095 - DEEP, ModalityLUTSequence=table(FALLING, 12)),
    "short modality table": dicom(DEEP, ModalityLUTSequence=table(FALLING[:1000], length=4096)),
    "lateral orientation": dicom(DEEP, PatientOrientation=["P", "F"]),
    "shutter with no edges": dicom(DEEP, ShutterShape="RECTANGULAR"),
    "closed shutter": dicom(DEEP, ShutterShape="CIRCULAR", CenterOfCircularShutter=[0, 0], RadiusOfCircularShutter=0),
    "logarithmic raw": dicom(DEEP, PresentationIntentType="FOR PROCESSING", PixelIntensityRelationship="LOG"),
    "linear but processed": dicom(DEEP, PresentationIntentType="FOR PRESENTATION", PixelIntensityRelationship="LIN"),
    "white margin": dicom(framed(PICTURE, 9)),
    "jpeg 2000 labelled high-throughput": holding(encoded(DEEP, "JPEG2000", no_jp2=True), uid.HTJ2KLossless),
    "colour": dicom(np.dstack([PICTURE] * 3), "RGB"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_shows_the_same_picture(form):
    assert same(FORMS[form])


def test_the_window_is_applied_after_the_rescale():
    data = dicom(DEEP, RescaleSlope=1, RescaleIntercept=-1000, WindowCenter=1000, WindowWidth=2000)
    assert same(data, DEEP.clip(1000, 2999))


def test_padding_is_black_even_in_a_negative():
    stored, shown = 5000 - DEEP, PICTURE.copy()
    stored[:4], shown[:4] = 0, 0
    assert same(dicom(stored, "MONOCHROME1", PixelPaddingValue=0), shown)


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless", "RLELossless"])
@pytest.mark.filterwarnings("ignore:End of file")
def test_compressed(syntax, tmp_path):
    data = compressed(dicom(DEEP, BitsStored=12, HighBit=11), syntax, tmp_path)
    assert same(data)
    with pytest.raises(Unreadable):
        read_film(data[:-500])


def test_a_stream_that_aborts_the_decoder_costs_only_its_own_file(tmp_path):
    data = compressed(dicom(DEEP), "JPEGLosslessProcess14_1", tmp_path)
    precision = data.index(b"\xff\xc3", data.index(b"\xe0\x7f\x10\x00")) + 4
    with pytest.raises(Unreadable, match="damaged"):
        read_film(data[:precision] + b"\x63" + data[precision + 1 :])
    assert same(data)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (dicom(np.stack([DEEP] * 3)), "multi-frame"),
        (dicom(DEEP, Modality="CT"), "CT"),
        (dicom(DEEP, Modality="SR"), "structured report"),
        (dicom(DEEP)[:-100], "cut short"),
        (dicom(DEEP, PresentationIntentType="FOR PROCESSING", PixelIntensityRelationship="LIN"), "FOR PROCESSING"),
        (holding(b"no picture", uid.HTJ2K), "HTJ2K"),
        (holding(b"no picture", uid.MPEG2MPML), "no decoder"),
    ],
    ids=["frames", "ct", "report", "short", "raw", "htj2k", "video"],
)
def test_refused(data, reason):
    with pytest.raises(Unreadable, match=reason):
        read_film(data)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        ("LF", PICTURE),
        ("RF", np.fliplr(PICTURE)),
        ("LH", np.flipud(PICTURE)),
        ("RH", np.rot90(PICTURE, 2)),
        ("FL", PICTURE.T),
        ("FR", np.rot90(PICTURE)),
        ("HL", np.rot90(PICTURE, -1)),
        ("HR", np.rot90(PICTURE, 2).T),
    ],
)
def test_a_film_is_turned_upright_and_its_maps_fit_the_stored_pixels(orientation, stored):
    stored = framed(np.ascontiguousarray(stored), (12, 5, 0, 0))
    data = dicom(stored, PatientOrientation=list(orientation))
    film = read_film(data, None)
    upright = read_film(PICTURE, None).pixels
    assert np.array_equal(film.pixels, upright)
    assert (film.height, film.width) == read_whole(data).shape == stored.shape
    laid = film.over_file(PICTURE, stored.shape)
    assert np.array_equal(laid[5:, 12:], stored[5:, 12:])
    assert np.array_equal(read_mask(laid, film, None), upright)


RECTANGLE = {
    "ShutterLeftVerticalEdge": 5,
    "ShutterRightVerticalEdge": 60,
    "ShutterUpperHorizontalEdge": 11,
    "ShutterLowerHorizontalEdge": 80,
}
ROWS, COLUMNS = np.indices(PICTURE.shape)
IN_RECTANGLE = (ROWS >= 10) & (COLUMNS >= 4) & (COLUMNS < 60)
IN_CIRCLE = np.hypot(ROWS - 44, COLUMNS - 30) <= 30


@pytest.mark.parametrize(
    ("shape", "visible"),
    [
        ("RECTANGULAR", IN_RECTANGLE),
        ("POLYGONAL", IN_RECTANGLE),
        ("CIRCULAR", IN_CIRCLE),
        (["RECTANGULAR", "CIRCULAR"], IN_RECTANGLE & IN_CIRCLE),
    ],
)
def test_what_a_shutter_hides_is_black_and_leaves_the_range_alone(shape, visible):
    tags = {"CenterOfCircularShutter": [45, 31], "RadiusOfCircularShutter": 30, **RECTANGLE}
    tags["VerticesOfThePolygonalShutter"] = [11, 5, 11, 60, 80, 60, 80, 5]
    data = dicom(np.where(visible, DEEP + 1000, 9000).astype(np.uint16), ShutterShape=shape, **tags)
    assert same(data, np.where(visible, PICTURE, PICTURE[visible].min()))


def test_12_bit_lossy_jpeg():
    sample = pydicom.dcmread(Path(pydicom.__file__).parent / "data" / "test_files" / "JPGExtended.dcm")
    stream = pydicom.encaps.get_frame(sample.PixelData, 0, number_of_frames=1)
    blank = np.zeros((sample.Rows, sample.Columns), np.uint16)
    stored = isolated.decode_apart(holding(stream, uid.JPEGExtended12Bit, blank, BitsStored=12, HighBit=11))
    assert (stored[420, 140], stored[230, 120]) == pytest.approx((244, 95), abs=1)


def test_a_lack_of_memory_is_not_called_damage(monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    data = dicom(DEEP)
    monkeypatch.setattr(pydicom, "dcmread", fail)
    with pytest.raises(Unreadable, match="out of memory"):
        read_film(data)
    assert isolated._answer(data) == isolated.NO_MEMORY


def test_header():
    data = dicom(
        DEEP, PatientID="007", PatientName="Roe^Ann", PatientAge="018M", ViewPosition="PA", InstitutionName="North"
    )
    header = read_film(data).header
    assert header == read_header(data)
    assert (header.patient, header.age, header.view, header.site, header.sex) == ("007", "1.5", "PA", "North", "")
    assert read_header(dicom(DEEP, IssuerOfPatientID="North")).issuer == "North"
    assert "007" not in repr(header)
    assert "Roe" not in str(vars(header))


def test_real_chests_have_a_bright_spine(real):
    for name in ("monochrome1-jpeg2000.dcm", "monochrome2-jpeg.dcm"):
        pixels = read_film(real / "dicom" / name).pixels
        assert pixels[100:160, 118:138].mean() > pixels[80:130, 60:90].mean() + 30
