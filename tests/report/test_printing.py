"""Reports in a real browser, at the width of a printed page."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from report import made_up
from support import rows

import hilum
from hilum.report.run import write_report

A4_TEXT_WIDTH = 673  # pixels, inside the margins
BEYOND_THE_PAGE = """() => [...document.querySelectorAll("td, th, svg, li")]
    .filter((cell) => cell.getBoundingClientRect().right > document.documentElement.clientWidth + 1).length"""


@pytest.fixture(scope="module")
def printed():
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": A4_TEXT_WIDTH, "height": 1000})
        page.emulate_media(media="print")
        yield page


def test_fifteen_classes_fit_the_page_and_each_has_its_own_curve(printed, tmp_path):
    classes = [f"Interstitial_lung_disease_{number}" for number in range(15)]
    printed.goto(write_report(tmp_path, made_up.run_report(classes, [12] * 15, None)).as_uri())
    assert printed.evaluate(BEYOND_THE_PAGE) == 0
    assert printed.locator("thead:has-text('against the rest') th").all_inner_texts().count(classes[14]) == 1
    roc = printed.get_by_role("img", name="ROC curves")
    assert roc.locator("[id*=axes_]").count() == 15 and not roc.locator("[id*=legend]").count()

    text = printed.inner_text("body")
    assert "not marked uncertain" in text and "ward/7.png" in text and "figures/" in text
    assert f"{classes[0]}/99.png" in text and "and 50 more, in left-out.csv" in text
    assert len(rows(tmp_path / "left-out.csv")) == 150


def test_a_comparison_gives_its_methods_and_what_it_left_out(printed, sheet, tmp_path):
    data = pd.concat([sheet, sheet[:1].assign(file="gone.png")])
    result = hilum.compare(data, tmp_path / "out", vary={"balance": ["none", "weights"]}, folds=2)
    printed.goto(result.report.as_uri())
    text = printed.inner_text("body")
    assert printed.evaluate(BEYOND_THE_PAGE) == 0
    assert "compare values of balance" in text and "2 folds, split by patient" in text
    assert "Left out: no file for this row" in text and "gone.png" in text
