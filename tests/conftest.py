import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import table_of

import hilum

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def few_films_checked():
    """Heat maps and re-saving would take most of a small run's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hilum.pipeline.experiment.FEWEST_CHECKED", 4)
        patch.setattr("hilum.pipeline.experiment.MOST_CHECKED", 4)
        patch.setattr("hilum.pipeline.experiment.CHECKED_WITH_TORCH", 2)
        yield


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["HILUM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real():
    """The folder of real X-rays beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real X-rays are not here")
    return folder


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    """Simulated chests in class folders."""
    from hilum.synthesis.simulate import write_simulated

    folder = tmp_path_factory.mktemp("films")
    write_simulated(folder, clear=48, opacity=32)
    return folder


@pytest.fixture(scope="session")
def run(films, tmp_path_factory, private_cache):
    """The default recipe, trained on `films` with one split."""
    out = tmp_path_factory.mktemp("runs") / "run"
    return hilum.train(films, out, folds=1, settings={"split.test": 0.3}).folder


@pytest.fixture(scope="session")
def sheet(films):
    """`films`, with two for each patient, at two sites."""
    table = table_of(films)
    patients = table.index // 2
    return table.assign(patient=[f"Secret-{i}" for i in patients], site=[("north", "south")[i % 2] for i in patients])
