"""Full resolution, zoom, pan, window and level, and invert, judged by the pixels on the screen."""

import io

import numpy as np
import pytest
from images.samples import dicom, encoded
from PIL import Image
from playwright.sync_api import expect
from web.serving import upload, wait_for_film

from hilum.images import read_levels, read_whole

SIDE = 1600
GREYS = """async () => {
    await new Promise(requestAnimationFrame);
    const canvas = document.getElementById("film");
    const row = canvas.getContext("2d").getImageData(canvas.width / 2 - 50, canvas.height / 2, 100, 1).data;
    return [...row.filter((_, place) => place % 4 === 0)];
}"""


def greys(page):
    """A hundred pixels across the middle of the stage."""
    return np.array(page.evaluate(GREYS))


def drag(page, x, y, button="left"):
    page.locator("#stage").hover()
    box = page.locator("#stage").bounding_box()
    page.mouse.down(button=button)
    page.mouse.move(box["x"] + box["width"] / 2 + x, box["y"] + box["height"] / 2 + y)
    page.mouse.up(button=button)


def test_lines_one_pixel_wide_and_two_levels_deep_can_be_seen(page, server, tmp_path):
    values = np.full((SIDE, SIDE), 2048, np.uint16)
    values[:, ::2] += 2
    values[:100], values[-100:] = 0, 4095
    (tmp_path / "lines.dcm").write_bytes(dicom(values))
    upload(page, server, [tmp_path / "lines.dcm"])
    wait_for_film(page, "lines.dcm")
    expect(page.locator("#readout")).to_contain_text(f"{SIDE} × {SIDE}")
    assert set(greys(page)) <= {127, 128}

    page.keyboard.press("z")
    expect(page.locator("#readout")).to_contain_text("zoom 100 %")
    for _ in range(4):
        drag(page, -600, 0, button="right")
    lines = greys(page)
    assert np.abs(np.diff(lines)).min() > 25

    page.keyboard.press("i")
    assert np.abs(greys(page) - (255 - lines)).max() <= 1
    page.keyboard.press("r")
    assert set(greys(page)) <= {127, 128}
    page.keyboard.press("w")
    drag(page, 0, 75)
    assert greys(page) == pytest.approx(64, abs=2)  # the level has risen by a quarter of the window


def test_the_layers_move_with_the_film(page, server, batch):
    upload(page, server, batch[2:3])
    wait_for_film(page, batch[2].name)
    expect(page.locator("#heat")).to_be_visible()
    fitted = page.locator("#heat").bounding_box()
    assert fitted["width"] / fitted["height"] == pytest.approx(300 / 240, abs=0.01)

    page.mouse.move(fitted["x"] + fitted["width"] / 4, fitted["y"] + fitted["height"] / 2)
    page.mouse.wheel(0, -300)
    expect(page.locator("#frame")).not_to_have_css("left", "0px")
    before, zoomed = greys(page), page.locator("#heat").bounding_box()
    assert zoomed["width"] == pytest.approx(2 * fitted["width"], abs=1)
    assert zoomed["x"] + zoomed["width"] / 4 == pytest.approx(fitted["x"] + fitted["width"] / 4, abs=2)

    drag(page, 40, 0)
    assert np.abs(greys(page)[40:] - before[:-40]).max() <= 3 < np.ptp(before)
    assert page.locator("#outline").bounding_box()["x"] == pytest.approx(zoomed["x"] + 40, abs=1)


def test_two_fingers_zoom(page, server, batch):
    upload(page, server, batch[2:3])
    wait_for_film(page, batch[2].name)
    fitted, screen = page.locator("#frame").bounding_box(), page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 100), ("touchMove", 200)):
        fingers = [{"x": 600, "y": 400, "id": 0}, {"x": 600 + apart, "y": 400, "id": 1}]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(page.locator("#frame")).to_have_css("width", f"{2 * fitted['width']:g}px")


def test_the_preview_stands_in_when_the_full_film_cannot_be_had(page, server, batch):
    page.route("**/api/page/pixels", lambda route: route.abort())
    upload(page, server, batch[2:3])
    expect(page.locator("#readout")).to_contain_text("Preview only")
    assert np.ptp(greys(page)) > 20


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_a_film_opens_in_its_files_window_and_keeps_what_lies_beyond(photometric):
    data = dicom(np.tile(np.arange(0, 4000, 4, np.uint16), (32, 1)), photometric, WindowCenter=2000, WindowWidth=1000)
    pixels, black, white = read_levels(data)
    opened = ((pixels - black) / (white - black)).clip(0, 1) * 255
    assert np.abs(opened - read_whole(data)).max() < 2
    assert len(np.unique(pixels)) == 1000


def test_a_film_is_turned_as_its_layers_are():
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encoded(np.tile(np.linspace(0, 255, 64).astype(np.uint8), (32, 1)), exif=exif)
    assert Image.open(io.BytesIO(data)).size == (64, 32)
    assert np.array_equal(read_levels(data).pixels, read_whole(data))
