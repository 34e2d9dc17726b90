import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from images.samples import deep, dicom
from PIL import Image


@contextmanager
def serving(run, *options):
    """The real command. However it is used, it must log nothing, load no torch and end well on Ctrl-C."""
    script = "import sys; sys.modules['torch'] = None; from hilum.cli import main; main()"
    process = subprocess.Popen(
        [sys.executable, "-c", script, "serve", str(run), "--port", "0", *options],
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
            yield SimpleNamespace(address=address[0], client=client)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20)[0] == ""
        assert process.returncode == 0
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def server(run):
    with serving(run) as started:
        yield started


@pytest.fixture(scope="session")
def chest():
    with serving("chest", "--prevalence", "Effusion=0.02") as started:
        yield started


@pytest.fixture(scope="session")
def locked(run, tmp_path_factory):
    """A second server, with a token, a prevalence, hostile class names and a known manifest."""
    folder = shutil.copytree(run / "model", tmp_path_factory.mktemp("locked") / "model")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest |= {"classes": ["__proto__", "=<img src=x onerror=alert(1)>"], "simulated": True}
    manifest["decision"] |= {"positive": 1, "threshold": 0.2, "sensitivity": 0.9, "prevalence": [0.5, 0.5]}
    manifest["results"] |= {"audit": "shortcut", "cross_validated": True}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with serving(folder, "--token", "s3cret", "--prevalence", "0.1") as started:
        yield SimpleNamespace(**vars(started), token="s3cret", classes=manifest["classes"], run=folder)


@pytest.fixture(scope="session")
def batch(films, tmp_path_factory):
    """Files of every fate, in the order of their names."""
    folder = tmp_path_factory.mktemp("batch")
    clear, opacity = (sorted((films / name).glob("*.png")) for name in ("clear", "opacity"))
    shutil.copy(clear[0], folder / "=a, é.png")
    shutil.copy(opacity[0], folder / "b.png")
    with Image.open(clear[1]) as image:
        (folder / "c.dcm").write_bytes(dicom(deep(np.array(image.convert("L").resize((300, 240))))))
        image.rotate(90).save(folder / "d-turned.png")
    (folder / "e-broken.png").write_bytes(clear[0].read_bytes()[:200])
    return sorted(folder.iterdir())
