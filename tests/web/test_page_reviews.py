"""Reviewing films on this machine, in the browser."""

import re

import pytest
from playwright.sync_api import expect
from support import rows
from web.serving import assert_same_table, downloaded, serving, wait_for_film

import hilum


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "reviews.csv"


def press(page, key, on, saved):
    """One key on one film, and the wait until the page calls it saved."""
    wait_for_film(page, on)
    page.keyboard.press(key)
    expect(page.locator("#saved")).to_have_text(saved)


def cells(sheet, *columns):
    return {row["file"].rpartition("/")[2]: tuple(row[column] for column in columns) for row in rows(sheet)}


def test_reviews_by_key_survive_a_reload_a_second_tab_and_a_kill(page, run, few, sheet):
    note = '=1+1, "<img src=x>" é'
    with serving(run, few, "--reviews", sheet) as server:
        page.goto(server.address)
        press(page, "1", "0.png", "Saved clear for 0.png.")
        assert cells(sheet, "label") == {"0.png": ("clear",)}
        press(page, "1", "1.png", "Saved clear for 1.png.")
        press(page, "u", "2.png", "Undid the last change to 1.png.")
        assert list(cells(sheet)) == ["0.png"]
        press(page, "2", "1.png", "Saved opacity for 1.png.")
        press(page, "s", "2.png", "Skipped 2.png.")
        page.keyboard.press("n")
        page.keyboard.type(note)
        press(page, "Enter", "3.png", "Saved the note on 3.png.")
        press(page, "2", "3.png", "Saved opacity for 3.png.")

        page.reload()
        wait_for_film(page, "4.png")
        other = page.context.new_page()
        other.goto(server.address)
        press(other, "1", "4.png", "Saved clear for 4.png.")
        server_kept = ["✓ clear", "✓ opacity", "Skipped", "✓ opacity", "✓ clear"]
        expect(page.locator("#list .review")).to_have_text(server_kept)
        other.close()

        server.kill()
        page.keyboard.press("j")
        press(page, "2", "5.png", "Not saved.")
        expect(page.locator("#trouble")).to_contain_text("does not answer")
        expect(page.locator("#list .review")).to_have_text(server_kept)

    with serving(run, few, "--reviews", sheet, port=server.port):
        page.reload()
        expect(page.locator("#list .review")).to_have_text(server_kept)
        expect(page.locator("#tally")).to_have_text("6 films · 4 reviewed · 1 skipped")
        page.get_by_role("option", name="3.png").click()
        expect(page.locator("#note")).to_have_value(note)
        assert cells(sheet, "note")["3.png"] == (f"'{note}",)
        press(page, "Delete", "3.png", "Cleared the review of 3.png.")
        assert "3.png" not in cells(sheet)


def test_the_answer_stays_hidden_until_hers_and_the_sheet_says_who_saw_it(page, run, few, sheet):
    labels = [answer.label for answer in hilum.predict(run, few)]
    with serving(run, few, "--reviews", sheet) as server:
        page.goto(server.address)
        wait_for_film(page, "0.png")
        expect(page.locator("#csv")).to_be_enabled()  # so the server has every answer
        for giveaway in ("#answer", "#heat", "#confirm", ".said"):
            expect(page.locator(giveaway)).to_be_hidden()
        press(page, "1", "0.png", "Saved clear for 0.png.")
        press(page, "1", "1.png", "Saved clear for 1.png.")
        page.keyboard.press("k")
        expect(page.locator("#label")).to_contain_text(labels[1])
        expect(page.locator("#heat")).to_be_visible()
        press(page, "2", "1.png", "Saved opacity for 1.png.")

        page.get_by_role("switch").uncheck()
        expect(page.locator(".said")).to_have_count(6)
        expect(page.locator("#confirm")).to_contain_text(labels[2])
        press(page, "Enter", "2.png", f"Saved {labels[2]} for 2.png.")
        page.get_by_role("switch").check()
        page.reload()
        press(page, "2", "3.png", "Saved opacity for 3.png.")  # its answer was in the list a moment ago
    assert cells(sheet, "saw_model") == {"0.png": ("no",), "1.png": ("yes",), "2.png": ("yes",), "3.png": ("yes",)}


def test_findings_are_ticked_and_saved_on_a_phone_too(page, few, sheet):
    first, second, third, *_ = hilum.load("chest").classes
    given = few / "given.csv"
    given.write_text(f"file,label\n0.png,{first}|{third}\n1.png,{second}\n2.png,\n3.png,\n")
    before = given.read_bytes()
    with serving("chest", given, "--reviews", sheet, "--token", "s3cret") as server:
        assert server.client.get("/api/page/films/0/pixels").status_code == 401
        page.goto(server.address)
        page.get_by_label("token").fill("s3cret")
        page.keyboard.press("Enter")
        wait_for_film(page, "0.png")
        page.keyboard.type("12")
        expect(page.locator("#own-label")).to_have_text("not saved yet")
        press(page, "Enter", "0.png", f"Saved {second}, {third} for 0.png.")
        press(page, "Enter", "1.png", f"Saved {second} for 1.png.")
        press(page, "0", "2.png", "Saved No finding for 2.png.")

        page.set_viewport_size({"width": 340, "height": 700})
        wait_for_film(page, "3.png")
        page.get_by_label("Note").fill("a click straight from the note counts")
        page.get_by_role("button", name=first).click()
        page.get_by_role("button", name=f"Save {first}").click()
        expect(page.locator("#tally")).to_have_text("4 films · 4 reviewed")
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 340
    assert [row["label"] for row in rows(sheet)] == [f"{second}|{third}", second, "No Finding", first]
    assert "straight from" in rows(sheet)[3]["note"]
    assert given.read_bytes() == before


def test_a_runs_own_films_come_in_both_orders_and_corrections_can_be_downloaded(page, run, films, sheet):
    suspects = rows(run / "label-review.csv")
    top = "/".join(suspects[0]["file"].split("/")[-2:])
    key, corrected = ("1", "clear") if suspects[0]["label"] == "opacity" else ("2", "opacity")
    with serving(run, films, "--reviews", sheet) as server:
        page.goto(server.address)
        expect(page.locator("#csv")).to_be_enabled()
        assert page.locator("#list li").count() < 20  # of 80

        page.locator("#sort").select_option("Most for the model to learn")
        names = server.client.get("/api/page/films").json()["names"]
        order = server.client.get("/api/page/order", params={"by": "learning"}).json()["films"]
        wait_for_film(page, names[order[0]])
        page.keyboard.press("End")
        expect(page.locator("#list [aria-selected=true]")).to_have_attribute("title", names[order[-1]])

        page.locator("#sort").select_option("Label most likely wrong")
        expect(page.locator("#gives-away")).to_be_visible()
        expect(page.locator("#given")).to_contain_text(suspects[0]["label"])
        press(page, key, top, re.compile(f"Saved {corrected}"))
        every = rows(downloaded(page, "All labels"))
    changed = [(row["file"], row["saw_model"]) for row in every if row["label"] != row["given_label"]]
    assert len(every) == 80 and changed == [(suspects[0]["file"], "yes")]


def test_without_reviews_films_are_shown_and_nothing_is_written(page, run, few, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (few / "6.png").write_bytes(b"no picture")
    before = sorted(tmp_path.rglob("*"))
    with serving(run, "few") as server:
        page.goto(server.address)
        wait_for_film(page, "0.png")
        expect(page.locator("#heat")).to_be_visible()
        expect(page.locator("#review")).to_be_hidden()
        page.keyboard.type("1s")
        page.keyboard.press("End")
        expect(page.locator("#reason")).to_contain_text("Unreadable")
        table = downloaded(page)
        assert server.client.post("/api/page/films/0/review", json={}).status_code == 404
    assert sorted(tmp_path.rglob("*")) == before
    hilum.predict(run, "few", csv="p.csv")
    assert_same_table(table, tmp_path / "p.csv")


def test_films_are_given_only_to_whoever_has_the_printed_link(page, run, few):
    with serving(run, few, own_token=True) as server:
        assert server.client.get("/api/page/films/0/pixels").status_code == 401
        page.goto(server.address)
        expect(page.get_by_text("open the whole link")).to_be_visible()
        page.goto(server.link)
        wait_for_film(page, "0.png")
        second_tab = page.context.new_page()
        second_tab.goto(server.link)
        wait_for_film(second_tab, "0.png")
