"""Pictures and files made in code, for the tests of reading."""

import io

import cv2
import numpy as np
import pydicom
from PIL import Image, ImageOps
from pydicom import uid


def picture(seed=0, height=80, width=64):
    """Smooth, different for each seed, and using all of 0..255."""
    coarse = np.random.default_rng(seed).random((20, 16), np.float32)
    smooth = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.rint((smooth - smooth.min()) / np.ptp(smooth) * 255).astype(np.uint8)


def framed(pixels, border, colour=255):
    """`border` is a width, or the widths at the left, top, right and bottom."""
    image = Image.fromarray(pixels).convert("L" if isinstance(colour, int) else "RGB")
    return np.array(ImageOps.expand(image, border, colour))


def deep(pixels, bits=12):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, format, **options)
    return file.getvalue()


def dicom(values, photometric="MONOCHROME2", bare=False, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.ComputedRadiographyImageStorage
    dataset.Modality = "CR"
    dataset.set_pixel_data(values, photometric, 8 * values.itemsize)
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    file = io.BytesIO()
    if bare:
        del dataset.file_meta
    dataset.save_as(file, implicit_vr=bare, little_endian=True, enforce_file_format=not bare)
    return file.getvalue()


def compressed(data, syntax, folder):
    """The same DICOM file in one of GDCM's transfer syntaxes."""
    import gdcm

    plain, packed = folder / "plain.dcm", folder / "packed.dcm"
    plain.write_bytes(data)
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(plain))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(packed))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    return packed.read_bytes()


def put(root, files):
    """Write {relative path: bytes, text or the seed of a picture}."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            content = encoded(picture(content))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root
