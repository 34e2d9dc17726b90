import io

import cv2
import numpy as np
import pytest
from images.samples import deep, encoded, framed, picture
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from hilum.images import read_film, read_many, read_mask, read_whole
from hilum.images.geometry import WHOLE

FILM = picture(3, 200, 160) // 2 + 20  # dim, so that a trace of white would spoil its range


def difference(source, reference=FILM):
    return np.abs(read_film(source, 64).pixels.astype(int) - read_film(reference, 64).pixels)


def plotted(axes=True, colour_bar=False, face="white", **options):
    figure = Figure(facecolor=face)
    plot = figure.subplots()
    image = plot.imshow(FILM, cmap="gray")
    plot.axis("on" if axes else "off")
    if colour_bar:
        figure.colorbar(image)
        plot.set_title("Case 12, PA")
    file = io.BytesIO()
    figure.savefig(file, **options)
    return file.getvalue()


PAGES = {
    "white": framed(FILM, 40),
    "thin": framed(FILM, 3),
    "bars": framed(FILM, (30, 0)),
    "one side": framed(FILM, (0, 0, 0, 30)),
    "light grey": framed(FILM, 40, 210),
    "cream": framed(FILM, 40, (250, 240, 215)),
    "navy": framed(FILM, 40, (0, 0, 90)),
    "outlined page": framed(framed(FILM, 40), 1, 0),
    "white on grey": framed(framed(FILM, 40), 20, 180),
}


@pytest.mark.parametrize("page", PAGES)
def test_a_film_reads_the_same_inside_a_margin(page):
    assert difference(PAGES[page]).max() == 0
    assert difference(encoded(PAGES[page])).max() == 0


@pytest.mark.parametrize(
    "options",
    [{}, {"axes": False}, {"colour_bar": True, "bbox_inches": "tight"}, {"face": "lightblue"}, {"format": "jpg"}],
    ids=str,
)
def test_a_matplotlib_export_reads_as_its_film(options):
    assert difference(plotted(**options)).mean() < 4


def test_a_16_bit_margin_costs_a_12_bit_film_no_grey_levels():
    assert difference(np.pad(deep(FILM), 40, constant_values=65535), deep(FILM)).max() == 0


def test_a_large_jpeg_keeps_the_detail_of_the_film_inside_it():
    assert difference(encoded(framed(FILM, 600), "JPEG", quality=95)).mean() < 2


def test_what_belongs_to_a_film_stays():
    fading = np.linspace(-300, 400, len(FILM)).clip(0)[:, None]
    overexposed = (cv2.GaussianBlur(FILM, (0, 0), 9) + fading).clip(0, 255).astype(np.uint8)
    black_bars, bright_edge, blank = framed(FILM, 30, 0), framed(FILM, (0, 0, 4, 0)), np.full((64, 64), 255, np.uint8)
    assert [film.kept for film in read_many([overexposed, black_bars, bright_edge, blank])] == [WHOLE] * 4


@pytest.mark.parametrize("orientation", range(1, 9))
def test_maps_and_masks_fit_the_file_as_a_viewer_shows_it(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(framed(FILM, (50, 10, 0, 30)), exif=exif)
    inside = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))) < 255
    film = read_film(data)
    assert (film.height, film.width) == read_whole(data).shape == inside.shape
    assert np.array_equal(film.over_file(np.ones((8, 8), np.uint8), inside.shape), inside)
    heat = film.over_file(np.ones((128, 128), np.float32))
    assert heat.shape == (128, 128) and heat.mean() == pytest.approx(inside.mean(), abs=0.01)
    assert np.array_equal(read_mask(data, film), film.pixels)


def test_a_mask_is_trimmed_by_its_films_margins_and_never_by_its_own():
    mask = np.zeros_like(FILM)
    mask[:, :60] = 255  # this would pass for a white margin
    plain = read_mask(mask, read_film(FILM), None)
    assert np.array_equal(plain, mask)
    assert np.array_equal(read_mask(framed(mask, 40, 0), read_film(framed(FILM, 40)), None), mask)


def test_real_films_are_not_trimmed(real):
    files = [file for name in ("nih", "lungs", "rsna") for file in sorted((real / name / "images").iterdir())[:100]]
    assert {film.kept for film in read_many(files, 64)} == {WHOLE}
