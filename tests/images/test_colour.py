import cv2
import numpy as np
import pytest
from images.samples import dicom, encoded, framed, picture
from matplotlib import cbook, colormaps

from hilum.errors import Unreadable
from hilum.images import read_film

FILM = cv2.resize(picture(1)[:40, :32], (256, 256), interpolation=cv2.INTER_CUBIC)


def coloured(name):
    return colormaps[name](FILM, bytes=True)[..., :3].copy()


@pytest.mark.parametrize("name", ["viridis", "jet", "hot", "magma", "turbo"])
def test_false_colour_is_refused_by_name_in_every_form(name):
    rgb = coloured(name)
    for source in (rgb, encoded(rgb, "JPEG", quality=90), encoded(framed(rgb, 150, (255,) * 3)), dicom(rgb, "RGB")):
        with pytest.raises(Unreadable, match="false colour"):
            read_film(source)


def test_tints_and_coloured_marks_are_read():
    sepia = (FILM[..., None] * [1, 0.8, 0.55]).astype(np.uint8)
    marked = np.dstack([FILM] * 3)
    marked[:8, :60], marked[-8:, :60] = (255, 0, 0), (0, 255, 0)
    for source in (coloured("bone"), sepia, marked, encoded(sepia, "JPEG", keep_rgb=True)):
        assert np.median(np.abs(read_film(source).pixels.astype(int) - read_film(FILM).pixels)) < 8


def test_a_photograph_is_left_to_the_view_check():
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        assert read_film(file).width == 512
