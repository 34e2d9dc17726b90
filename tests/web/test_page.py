"""Films that are dropped on the page."""

import base64
import csv
import re
from pathlib import Path

import pytest
from images.samples import put
from playwright.sync_api import expect
from web.serving import assert_same_table, downloaded, serving, upload

import hilum
from hilum.report.wording import NOTICE

DROP = """([name, data]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
THRESHOLD = "(track) => track.style.getPropertyValue('--threshold')"


def shown_share(locator):
    return float(re.search(r"[\d.]+(?=\s%)", locator.inner_text())[0]) / 100


def test_a_batch_is_reviewed_by_keyboard(page, server, run, batch, tmp_path, monkeypatch):
    monkeypatch.chdir(batch[0].parent)
    expected = hilum.predict(run, [path.name for path in batch], csv=tmp_path / "p.csv")
    ranked = sorted(expected, key=lambda answer: -answer.probabilities.get("opacity", -1))
    page.goto(server.address)
    expect(page.get_by_text(NOTICE)).to_be_visible()
    expect(page.locator("#scores")).to_contain_text("AUC")
    page.locator("#sort").select_option("opacity")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Add films").press("Enter")
    chooser.value.set_files(batch)
    expect(page.locator("#list .file")).to_have_text([answer.file for answer in ranked])
    expect(page.locator("#name")).to_have_text(ranked[0].file)
    expect(page.locator("#label")).to_contain_text(ranked[0].label)
    expect(page.locator("#heat-note")).to_contain_text("of the heat lies in the lungs")

    for key, layer in (("h", "#heat"), ("l", "#outline")):
        expect(page.locator(layer)).to_be_visible()
        page.keyboard.press(key)
        expect(page.locator(layer)).to_be_hidden()
    page.locator("#sort").press("Tab")
    for answer in ranked[1:]:
        page.keyboard.press("ArrowDown")
        expect(page.locator("#list:focus [aria-selected=true] .file")).to_have_text(answer.file)
        expect(page.locator("#reason")).to_contain_text(answer.reason)
    expect(page.locator("#blank")).to_contain_text("could not be read")

    assert_same_table(downloaded(page), tmp_path / "p.csv")
    page.locator("#sort").select_option("clear")
    expect(page.locator("#list .file").first).to_have_text(ranked[2].file)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove all").press("Enter")
    expect(page.locator("#empty")).to_be_visible()
    expect(page.locator("#list li")).to_have_count(0)


def test_a_token_and_hostile_names_on_a_phone(page, locked, batch):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(locked.address)
    page.get_by_label("token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token was refused.")).to_be_visible()
    page.get_by_label("token").fill(locked.token)
    page.keyboard.press("Enter")
    for words in ("Simulated model", "Shortcut found", "estimate for the procedure", "restated"):
        expect(page.locator("#model")).to_contain_text(words)

    name = '@"><img src=x onerror=alert(2)>' + "long" * 30 + ".png"
    page.evaluate(DROP, [name, base64.b64encode(batch[1].read_bytes()).decode()])
    expect(page.locator("#name")).to_have_text(name)
    expect(page.locator("#probabilities dt")).to_have_text(locked.classes)
    expect(page.locator("#threshold")).to_contain_text("2.7")
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 340
    [row] = csv.DictReader(downloaded(page).read_text("utf-8").splitlines())
    assert row["file"] == f"'{name}"
    assert sum(float(row[f"p_{each}"]) for each in locked.classes) == pytest.approx(1, abs=1e-4)


def test_a_model_with_a_threshold_says_so_and_follows_it(page, locked, batch):
    page.goto(locked.address)
    page.get_by_label("token").fill(locked.token)
    page.keyboard.press("Enter")
    upload(page, None, batch[:3])
    for answer in hilum.predict(locked.run, batch[:3], prevalence=0.1):
        page.get_by_role("option", name=Path(answer.file).name).click()
        is_positive = answer.probabilities[locked.classes[1]] >= 1 / 37
        expect(page.locator("#label")).to_have_text(f"The model says {locked.classes[is_positive]}")
    assert float(page.locator(".track:has(.mark)").evaluate(THRESHOLD)) == pytest.approx(1 / 37)


def test_four_classes_each_have_a_bar_and_an_order(page, four_classes, batch):
    expected = hilum.predict(four_classes, batch[:3])
    classes = list(expected[0].probabilities)
    with serving(four_classes) as server:
        upload(page, server, batch[:3])
        expect(page.locator("#probabilities dt")).to_have_text(classes)
        expect(page.locator("#scope")).to_contain_text("not the other classes")
        assert len(classes) == 4 and page.locator(".mark").count() == 0
        for name in classes:
            page.locator("#sort").select_option(name)
            ranked = sorted(expected, key=lambda answer: -answer.probabilities[name])
            expect(page.locator("#list .file")).to_have_text([Path(answer.file).name for answer in ranked])


def test_each_finding_has_its_probability_threshold_flag_heat_map_and_figures(page, chest, batch):
    about = chest.client.get("/api/model").json()
    sent = chest.client.post("/api/predict?heatmaps=true", files={"file": batch[1].read_bytes()})
    [answer] = sent.json()["predictions"]
    upload(page, chest, batch[1:2])
    expect(page.get_by_text(NOTICE)).to_be_visible()
    for place, name in enumerate(about["classes"]):
        bar = page.locator("#probabilities > div").nth(place)
        expect(bar.locator("dt")).to_have_text(f"{name} Uncertain" if name in answer["uncertain"] else name)
        assert float(bar.locator(".track").evaluate(THRESHOLD)) == about["thresholds"][name]
        assert shown_share(bar.locator("dd")) == pytest.approx(answer["probabilities"][name], abs=0.001)
        page.keyboard.press("m")
        expect(page.locator("#heat")).to_have_attribute("src", answer["pictures"]["heats"][name])
    for figures in about["figures"]:
        table = page.get_by_role("table", name=figures["title"])
        for own in filter(lambda each: each["images"], figures["findings"]):
            expect(table.get_by_role("row", name=own["finding"])).to_contain_text(own["scores"]["auc"]["text"][0])


def test_a_row_gives_its_label_with_that_labels_own_probability(page, server, run, batch):
    [answer] = hilum.predict(run, batch[0])
    other = next(name for name in answer.probabilities if name != answer.label)
    upload(page, server, batch[:1])
    page.locator("#sort").select_option(other)
    expect(page.locator(".said")).to_contain_text(answer.label)
    assert shown_share(page.locator(".said")) == pytest.approx(answer.probabilities[answer.label], abs=0.001)
    expect(page.locator(".chance")).to_contain_text(other)
    expect(page.locator("#scope")).to_contain_text("“clear” only means “not opacity”")


def test_a_dropped_folder_loses_its_clutter_and_namesakes_are_told_apart(page, server, batch, tmp_path):
    film = batch[2].read_bytes()
    clutter = dict.fromkeys(("DICOMDIR", "P1/Thumbs.db", "README.TXT", "__MACOSX/IM0001"), b"x")
    put(tmp_path / "cd", {f"P{number}/STUDY/SERIES/IM0001": film for number in (1, 2, 3)} | clutter)
    page.goto(server.address)
    expect(page.locator("#empty")).to_be_visible()
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(tmp_path / "cd")], "dragOperationsMask": 1}
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data})
    expect(page.locator("#tally")).to_have_text(re.compile("^3 files"))
    expect(page.locator("#list .file")).to_have_text(["P1/IM0001", "P2/IM0001", "P3/IM0001"])

    page.reload()
    upload(page, None, sorted(tmp_path.rglob("SERIES/IM0001")))
    expect(page.locator("#list .file")).to_have_text(["IM0001", "IM0001 (2)", "IM0001 (3)"])


def test_a_new_film_and_the_banner_come_into_view_on_a_phone(page, server, batch):
    page.set_viewport_size({"width": 360, "height": 700})
    upload(page, server, [*batch[:3], *batch[:3]])
    page.locator("#files").set_input_files(batch[3])  # it is rejected, and so listed last
    expect(page.locator("#name")).to_have_text(batch[3].name)
    expect(page.get_by_role("option", name=batch[3].name)).to_be_in_viewport(ratio=0.9)

    page.get_by_role("link").scroll_into_view_if_needed()
    page.route("**/api/**", lambda route: route.abort())
    expect(page.locator("#trouble")).to_be_in_viewport(ratio=0.9)


def test_the_worklist_is_not_lost_unasked(page, server, batch):
    upload(page, server, batch[:1])
    with page.expect_popup():
        page.get_by_role("link").click()
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.get_by_role("button", name="Remove all").click()
    with page.expect_event("dialog"):
        page.evaluate("() => setTimeout(() => location.reload())")
    expect(page.locator("#list li")).to_have_count(1)
    assert asked == ["confirm", "beforeunload"]
