"""The page when the server fails, stops, hangs or changes, and when a file goes."""

import shutil
import signal
import socket

import numpy as np
import pytest
from images.samples import encoded
from playwright.sync_api import expect
from support import rows
from web.serving import assert_same_table, downloaded, serving, upload

import hilum


def try_again(page):
    page.get_by_role("button", name="Try again").click()


def add_while_away(page, server, paths):
    page.goto(server.address)
    expect(page.locator("#empty")).to_be_visible()
    page.route("**/api/predict*", lambda route: route.abort(), times=1)
    page.locator("#files").set_input_files(paths)
    expect(page.locator("#trouble")).to_contain_text("does not answer")


def test_no_film_is_lost_when_the_server_is_away(page, server, batch):
    add_while_away(page, server, batch[:2])
    expect(page.locator("#csv")).to_be_disabled()
    try_again(page)
    expect(page.locator("#list li")).to_have_count(2)
    expect(page.locator("#trouble")).to_be_hidden()


@pytest.mark.parametrize("status", [408, 500])
def test_a_fault_of_the_servers_is_not_the_films(page, server, batch, status):
    page.route("**/api/predict*", lambda route: route.fulfill(status=status), times=1)
    upload(page, server, batch[1:3])
    expect(page.locator("#list li").last).to_contain_text("Not answered")
    expect(page.locator("#trouble")).to_contain_text("no answer for 1 file")
    try_again(page)
    expect(page.locator("#trouble")).to_be_hidden()
    assert [row["file"] for row in rows(downloaded(page)) if row["label"]] == ["b.png", "c.dcm"]


def test_a_waiting_file_that_disappears_is_named_and_blocks_nothing(page, server, batch, tmp_path):
    paths = [tmp_path / name for name in ("first.png", "renamed.png", "last.png")]
    for path in paths:
        shutil.copy(batch[1], path)
    add_while_away(page, server, paths)
    paths[1].rename(tmp_path / "other.png")
    try_again(page)
    first, renamed, last = rows(downloaded(page))
    assert first["label"] and last["label"] and "moved, renamed or changed" in renamed["reason"]
    expect(page.locator("#trouble")).to_be_hidden()


def test_a_stop_during_a_slow_upload_loses_no_film(page, run, batch, tmp_path):
    large = tmp_path / "large.png"
    large.write_bytes(batch[1].read_bytes() + encoded(np.zeros((1000, 1000), np.uint8), "BMP"))
    network = page.context.new_cdp_session(page)

    def limit_uploads(bytes_a_second):
        conditions = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": bytes_a_second}
        network.send("Network.enable")
        network.send("Network.emulateNetworkConditions", conditions)

    with serving(run) as server:
        page.goto(server.address)
        expect(page.locator("#empty")).to_be_visible()
        limit_uploads(1000)
        with page.expect_request("**/api/predict*"):
            page.locator("#files").set_input_files(large)
        # Beside the page's, an upload that the server is certain to be waiting for when it stops.
        with socket.create_connection(("127.0.0.1", int(server.port)), timeout=30) as slow:
            headers = "Host: localhost\r\nContent-Type: multipart/form-data; boundary=b\r\nContent-Length: 999"
            slow.sendall(f"POST /api/predict HTTP/1.1\r\n{headers}\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b" 100 " in slow.recv(1000)
            server.stop()
            assert b" 503 " in slow.recv(1000)
    limit_uploads(-1)
    expect(page.locator("#tally")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#trouble")).to_be_visible()
    expect(page.locator("#tally")).to_have_text("0 of 1 file")

    with serving(run, port=server.port):
        try_again(page)
        assert rows(downloaded(page))[0]["label"] == hilum.predict(run, large)[0].label
        expect(page.locator("#restarted")).to_be_hidden()


def test_a_hung_server_is_reported_until_it_answers_again(page, server):
    page.clock.install()
    page.goto(server.address)
    expect(page.locator("#empty")).to_be_visible()
    server.process.send_signal(signal.SIGSTOP)
    try:
        for _ in range(3):  # one pulse may have been answered already
            page.clock.fast_forward(11_000)
        expect(page.locator("#trouble")).to_contain_text("has stopped answering")
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#trouble")).to_be_hidden()


def test_after_a_restart_every_answer_and_figure_is_the_new_models(
    page, run, four_classes, batch, tmp_path, monkeypatch
):
    monkeypatch.chdir(batch[0].parent)
    with serving(run) as server:
        upload(page, server, batch[:2])
    for number, (other, prevalence) in enumerate([(run, "opacity=0.01"), (four_classes, "clear a=0.5")]):
        table = tmp_path / f"{number}.csv"
        hilum.predict(other, [path.name for path in batch[:2]], csv=table, prevalence=prevalence)
        with serving(other, "--prevalence", prevalence, port=server.port):
            page.get_by_role("button", name="Close").click()  # the notice of the restart
            expect(page.locator("#title")).to_contain_text(prevalence.partition("=")[0])
            expect(page.locator("#decision")).to_contain_text("restated")
            assert_same_table(downloaded(page), table)
