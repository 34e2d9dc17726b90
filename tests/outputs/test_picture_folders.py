import os
from pathlib import Path

import numpy as np
import pytest
from images.samples import dicom, encoded, framed, put
from PIL import Image, PngImagePlugin
from support import rows

import hilum
from hilum.errors import Unreadable
from hilum.images import OWN_PICTURE, read_film, read_mask


def names(folder):
    return sorted(path.name for path in Path(folder).glob("*.png"))


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)


def save_with_mark(path, values, **options):
    info = PngImagePlugin.PngInfo()
    info.add_text("Software", "Hilum")
    Image.fromarray(values).save(path, pnginfo=info, **options)


def test_no_picture_of_an_earlier_film_stays_under_a_new_films_name(released, chests):
    earlier = ["ann/IM1.png", "bob/IM1.png", "bob/IM2.png", "bob/IM2-7.png"]
    put(Path("monday"), dict.fromkeys(earlier, encoded(chests[0])))
    put(Path("tuesday"), {"IM1.dcm": dicom(255 - chests[1]), "IM2.dcm": dicom(chests[2])})
    hilum.predict(released, "monday", heatmaps="heat")
    assert names("heat") == ["IM1-2.png", "IM1.png", "IM2-7.png", "IM2.png"]
    hilum.predict(released, "tuesday", heatmaps="heat", csv="answers.csv")
    assert names("heat") == ["IM2-7.png", "IM2.png"]
    rejected, answered = rows(Path("answers.csv"))
    assert list(answered)[-1] == "heatmap"
    assert (rejected["status"], rejected["heatmap"]) == ("rejected", "")
    assert Path(answered["heatmap"]) == Path("heat/IM2.png")


def test_no_mask_or_overlay_of_an_earlier_film_stays(released, chests):
    put(Path("in"), dict.fromkeys(["broken.png", "new.png", "same.png"], encoded(chests[0])))
    hilum.segment("in", "out", overlays=True)
    put(Path("in"), {"broken.png": "text", "new.png": encoded(chests[1])})
    hilum.segment("in", "out")
    assert names("out") == ["new.png", "same.png"]
    assert names("out/overlays") == ["same.png"]


def test_heat_maps_and_masks_never_replace_each_other(released, chests):
    hilum.segment(chests[0], "masks")
    hilum.predict(released, chests[0], heatmaps="heat")
    with pytest.raises(hilum.HilumError, match=r"The mask .* would be overwritten"):
        hilum.predict(released, chests[0], heatmaps="masks")
    with pytest.raises(hilum.HilumError, match=r"The heat map .* would be overwritten"):
        hilum.segment(chests[0], "heat")


def test_a_mask_of_the_released_version_is_replaced_unless_it_was_edited(released, chests):
    path = hilum.segment(chests[0], "masks")[0].mask
    save_with_mark(path, pixels(path), compress_level=1)  # as Hilum 0.2 wrote it
    hilum.segment(chests[0], "masks")
    save_with_mark(path, 255 - pixels(path))
    with pytest.raises(hilum.HilumError, match="has been edited"):
        hilum.segment(chests[0], "masks")


@pytest.mark.skipif(os.name != "posix", reason="Windows limits the whole path")
def test_very_long_names(released, chests):
    long = ["x" * 250 + "1.png", "x" * 250 + "2.png", "é" * 125 + ".png", "x" * 255, "again/" + "x" * 250 + "1.png"]
    put(Path("in"), dict.fromkeys(long, encoded(chests[0])))
    table = Path("t" * 251 + ".csv")
    for _ in range(2):
        hilum.predict(released, "in", heatmaps="heat", csv=table)
    assert sorted(Path(row["heatmap"]).name for row in rows(table)) == names("heat")
    assert len(names("heat")) == len(long)


def test_masks_and_overlays_fit_a_file_with_margins_or_on_its_side(released, chests):
    chest = chests[0]
    on_its_side = dicom(np.ascontiguousarray(chest.T), PatientOrientation=["F", "L"])
    results = hilum.segment([chest, framed(chest, (50, 20, 0, 0)), on_its_side], "out", overlays=True)
    plain, padded, turned = (pixels(result.mask) for result in results)
    assert plain.any() and np.array_equal(padded, framed(plain, (50, 20, 0, 0), 0))
    assert np.mean(plain != turned.T) < 0.002
    outline = pixels("out/overlays/image 1.png")
    assert outline.shape[:2] == padded.shape and (outline[:, :50] == 255).all()


def test_hilums_pictures_are_no_films_but_its_masks_are_masks(released, chests):
    mask = hilum.segment(chests[0], "out", overlays=True)[0].mask
    hilum.predict(released, chests[0], heatmaps="out/heat")
    for path in Path("out").rglob("*.png"):
        with pytest.raises(Unreadable, match=OWN_PICTURE):
            read_film(path)
    assert np.array_equal(read_mask(mask, read_film(chests[0]), None), pixels(mask))
    assert hilum.predict(released, mask)[0].reason == OWN_PICTURE
    with pytest.raises(hilum.HilumError, match="Hilum drew"):
        hilum.predict(released, "out")
    with pytest.raises(hilum.HilumError, match="would be overwritten"):
        hilum.segment(mask, "out")
