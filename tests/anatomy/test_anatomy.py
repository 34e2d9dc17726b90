import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from hilum.anatomy.graph import WEIGHTS
from hilum.anatomy.lungs import LungFinder, plausible, standard_mask, usable
from hilum.anatomy.region import Preprocessing, portrait
from hilum.anatomy.view import ViewCheck
from hilum.images import read_film


@pytest.fixture(scope="module")
def chests(films):
    return np.stack([read_film(path).pixels for path in sorted(films.glob("*/*"))[::10]])


def test_shipped_models_are_small():
    sizes = {path.name: path.stat().st_size for path in WEIGHTS.glob("*.onnx")}
    assert sizes.pop("encoder.onnx") < 15e6 and sum(sizes.values()) < 5e6


def test_the_view_check_names_what_is_wrong(chests):
    view = ViewCheck()
    assert set(view.views(chests)) == {"frontal"}
    assert set(view.views(255 - chests)) == {"negative"}
    for turns in (1, 2, 3):
        assert set(view.views(np.rot90(chests, turns, (1, 2)))) == {"rotated"}
    noise = np.random.default_rng(0).integers(256, size=(256, 256), dtype=np.uint8)
    others = [np.zeros_like(noise), np.full_like(noise, 200), noise, load_sample_image("china.jpg")]
    assert set(view.views(np.stack([read_film(picture).pixels for picture in others]))) == {"other"}


def test_real_dicom_chests_pass_and_a_limb_does_not(real):
    files = sorted((real / "dicom").iterdir())
    views = ViewCheck().views(np.stack([read_film(file).pixels for file in files]))
    assert [view == "frontal" for view in views] == [file.stem != "not-a-chest" for file in files]


def test_real_lungs_are_found(real):
    films = sorted((real / "lungs" / "images").iterdir())[1::64]
    masks = [real / "lungs" / "masks" / f"{film.stem}.png" for film in films]
    assert LungFinder().overlap(films, masks)[:, 0].mean() > 0.94


def test_an_implausible_mask_is_replaced():
    one, stacked, empty = standard_mask(), standard_mask().T.copy(), np.zeros_like(standard_mask())
    one[:, 64:] = 0
    masks, good = usable(np.stack([standard_mask(), one, stacked, empty]))
    assert good.tolist() == [True, False, False, False]
    assert all(plausible(mask) for mask in masks)


def test_corners_reach_neither_the_classifier_nor_the_report(chests):
    masks, marked = LungFinder().masks(chests), chests.copy()
    for film in marked:
        cv2.putText(film, "AB", (2, 20), 0, 0.6, 255, 2)
    plain, changed = (Preprocessing(64, 256, "lungs", True, "chest", 0).apply(x, masks) for x in (chests, marked))
    assert (plain[:, 0] == changed[:, 0])[plain[:, 2] > 0].all()
    assert (portrait(chests[0], masks[0], 64) == portrait(marked[0], masks[0], 64)).all()


def test_no_lungs_hides_them(chests):
    masks = LungFinder().masks(chests)
    shown = Preprocessing(128, 256, "no-lungs", True, "none", 0).apply(chests, masks)[:, 2]
    assert shown[masks == 255].max() == 0 and shown[:, 0, 0].min() == 255
