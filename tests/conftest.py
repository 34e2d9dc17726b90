import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings
from support import as_real, table_of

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


@pytest.fixture(scope="session")
def elsewhere(tmp_path_factory):
    """Films that `run` has not seen, with secrets wherever a user might have them."""
    from hilum.synthesis.simulate import write_simulated

    drawn, folder = tmp_path_factory.mktemp("drawn"), tmp_path_factory.mktemp("Secret-ward")
    write_simulated(drawn, 20, 20, seed=7)
    table = table_of(drawn)
    files = [str(as_real(file, folder / f"Secret-{i}.png")) for i, file in enumerate(table["file"])]
    return table.assign(file=files, patient=[f"Secret-{i}" for i in table.index], site="Secret hospital")


@pytest.fixture(scope="session")
def adapted(run, elsewhere, tmp_path_factory):
    """`run`, adapted on six films of each class of `elsewhere`."""
    return hilum.adapt(run, elsewhere[elsewhere.index % 20 < 6], tmp_path_factory.mktemp("runs") / "Secret-run").folder


@pytest.fixture(scope="session")
def evaluation(run, adapted, elsewhere, tmp_path_factory):
    """`run` on `elsewhere` and a missing file, against two models and two readers, and by two columns."""
    rows = elsewhere.index
    data = elsewhere.assign(age=30 + rows, sex=["F", "M"] * 20, Ward=[f"/Secret/{row // 2 % 2}" for row in rows])
    data = pd.concat([data, data[:1].assign(file="Secret-gone.png")], ignore_index=True)
    truth = elsewhere["label"]
    reads = pd.DataFrame({"file": elsewhere["file"], "Dr Secret": truth, "Secret-2": truth.where(rows < 35, "clear")})
    options = {"against": [run, adapted], "readers": reads, "by": ["Ward", "patient"], "sensitivity": 0.8}
    return hilum.evaluate(run, data, tmp_path_factory.mktemp("runs") / "evaluation", **options)
