from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hilum
from hilum.anatomy.lungs import LungFinder

RELEASED = Path(__file__).parents[1] / "model" / "format-1"


@pytest.fixture(scope="session")
def loaded():
    return hilum.load(RELEASED), LungFinder()


@pytest.fixture
def released(loaded, monkeypatch, tmp_path):
    """A small released run, whose networks are loaded only once. The test works in an empty folder."""
    model, finder = loaded
    monkeypatch.setattr("hilum.outputs.predictions.Model", lambda _: model)
    monkeypatch.setattr("hilum.outputs.masks.LungFinder", lambda _: finder)
    monkeypatch.chdir(tmp_path)
    return RELEASED


@pytest.fixture(scope="session")
def chests():
    """Three simulated chests, as arrays."""
    return [np.array(Image.open(path)) for path in sorted(RELEASED.glob("films/*/*"))[:3]]
