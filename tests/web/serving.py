"""Starting the real server, and the steps that several tests take on its page."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pandas as pd
from playwright.sync_api import expect

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from hilum.cli import main; main()"


class Server:
    def __init__(self, process, address, client):
        self.process, self.address, self.client = process, address, client
        self.port = address.rpartition(":")[2]

    def stop(self):
        """However it was used, it must have logged nothing, and must end well on Ctrl-C."""
        self.process.send_signal(signal.SIGINT)
        assert self.process.communicate(timeout=20)[0] == ""
        assert self.process.returncode == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def serving(run, *options, port=0, own_token=False):
    options = options if own_token else ("--token", "", *options)
    process = subprocess.Popen(
        [sys.executable, "-c", WITHOUT_TORCH, "serve", *map(str, [run, *options, "--port", port])],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"HILUM_TOKEN": ""},
    )
    try:
        first = process.stdout.readline()
        address = re.search(r"http://127\.0\.0\.1:\d+", first)
        assert address, first
        process.stdout.readline()  # the notice
        with httpx.Client(base_url=address[0], timeout=60, trust_env=False) as client:
            server = Server(process, address[0], client)
            server.link = first.split()[2]
            yield server
        if process.returncode is None:
            server.stop()
    finally:
        process.kill()
        process.wait()


def upload(page, server, paths):
    """Open the server's page, if one is given, add the files, and wait for their answers."""
    if server:
        page.goto(server.address)
    expect(page.locator("#empty")).to_be_visible()
    page.locator("#files").set_input_files(paths)
    expect(page.locator("#tally")).to_have_text(re.compile(f"^{len(paths)} file"))


def wait_for_film(page, name):
    expect(page.locator("#name")).to_have_text(name)
    expect(page.locator("#film")).to_be_visible()


def assert_same_table(one, other):
    """A probability's last digit can depend on which films went through the network together."""
    pd.testing.assert_frame_equal(pd.read_csv(one), pd.read_csv(other), check_exact=False, atol=1e-4)


def downloaded(page, button="Download CSV"):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path()
