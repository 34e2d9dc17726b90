"""How soon the review page lists many films, and how soon it shows the next one.

Starts its own server and Chromium. The films are links to those of FOLDER, over and over, and nothing is cached
between them. The model goes on answering the list in the background, as it does for a reviewer.
"""

import argparse
import itertools
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pydicom
from playwright.sync_api import sync_playwright
from serve import server

from hilum.images import find_films, read_whole

MOST_FILMS = 12
# From the key to the first frame after the film, and any heat map that is due, are in place.
TIME_NEXT_FILM = """async ([key, withAnswer]) => {
    const element = (id) => document.getElementById(id);
    const frame = () => new Promise(requestAnimationFrame);
    const before = element("name").textContent;
    const hasAnswer = () => !element("heat").hidden || element("reason").matches("#answer:not([hidden]) .rejected");
    const isThere = () => element("name").textContent !== before && !element("film").hidden;
    const start = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    do await frame(); while (!isThere() || (withAnswer && !hasAnswer()));
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - start;
}"""


def as_dicom(film, path, side):
    """The film as a detector would store it: 12 bits, uncompressed."""
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
    pixels = cv2.resize(read_whole(film).astype(np.uint16) * 16, (side, side))
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
    dataset.WindowCenter, dataset.WindowWidth = 2048, 4000
    dataset.save_as(path, enforce_file_format=True)
    return path


def measure(page, address, steps, look):
    start = time.perf_counter()
    page.goto(address)
    page.locator("#list li").first.wait_for()
    print(f"The list opens in {time.perf_counter() - start:.2f} s ({page.locator('#tally').inner_text()})")
    page.locator("#film").wait_for()
    print(f"The first film shows after {time.perf_counter() - start:.2f} s")

    def report(title, key, with_answer, pause):
        times = []
        for _ in range(steps):
            time.sleep(pause)
            times.append(page.evaluate(TIME_NEXT_FILM, [key, with_answer]))
        print(f"{title}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms of {steps}")

    report(f"A skip saved and the next film shown, after a look of {look} s", "s", False, look)
    page.get_by_role("switch").uncheck()
    report(f"The next film with its answer and heat map, after a look of {look} s", "j", True, look)
    report("The same, with no look at all", "j", True, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("folder", type=Path, help=f"of films; the first {MOST_FILMS} are used")
    parser.add_argument("--films", type=int, default=10_000)
    parser.add_argument("--dicom", type=int, metavar="SIDE", help="first enlarge them to DICOM files this wide")
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--look", type=float, default=1.0, help="seconds spent on each film")
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        originals = [Path(item.name).resolve() for item in find_films(given.folder)[:MOST_FILMS]]
        if given.dicom:
            originals = [as_dicom(film, Path(scratch, f"{i}.dcm"), given.dicom) for i, film in enumerate(originals)]
        films = Path(scratch, "films")
        films.mkdir()
        for number, film in zip(range(given.films), itertools.cycle(originals)):
            (films / f"{number:06}{film.suffix}").symlink_to(film)

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        start = time.perf_counter()
        with server(given.run, films, "--reviews", Path(scratch, "reviews.csv")) as (address, process):
            print(f"The server starts in {time.perf_counter() - start:.2f} s")
            measure(page, address, given.steps, given.look)
            print(f"Server memory: {process.memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
