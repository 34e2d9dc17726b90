import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from images.samples import deep, dicom
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support import table_of
from web.serving import serving

import hilum

expect.set_options(timeout=30_000)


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


@pytest.fixture(scope="session")
def four_classes(films, tmp_path_factory):
    table = table_of(films)
    table["label"] += np.where(table.index % 2, " a", " b")
    return hilum.train(table, tmp_path_factory.mktemp("four") / "run", folds=1).folder


@pytest.fixture
def few(films, tmp_path):
    """Six films without labels, 0.png to 5.png. The even ones are clear."""
    folder = tmp_path / "few"
    folder.mkdir()
    clear, opacity = (sorted((films / name).glob("*.png")) for name in ("clear", "opacity"))
    for number in range(6):
        shutil.copy((opacity if number % 2 else clear)[number], folder / f"{number}.png")
    return folder


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """Neither this page nor any tab beside it may raise an error, break a policy or ask anything of another host."""
    context, faults = browser.new_context(viewport={"width": 1400, "height": 850}), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    context.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "data:", "blob:")) or faults.append(r.url))
    yield context.new_page()
    context.close()
    assert not faults
