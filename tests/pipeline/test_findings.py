"""Several findings on one film."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from support import TUNED, as_real, rows, table_of

import hilum


@pytest.fixture(scope="module")
def marked(films, tmp_path_factory):
    """A column for each finding. Every other film has a mass, a few are unsure of it, and Hernia is too rare."""
    folder, table = tmp_path_factory.mktemp("marked"), table_of(films)
    has_mass = table.index % 2 == 0

    def with_mass(pixels):
        mass = cv2.GaussianBlur(cv2.circle(np.zeros_like(pixels), (40, 52), 11, 255, cv2.FILLED), (0, 0), 1.5) / 255
        return np.uint8(pixels * (1 - mass) + 215 * mass)

    changes = [with_mass if has else np.copy for has in has_mass]
    files = [str(as_real(file, folder / f"{i}.png", changes[i])) for i, file in enumerate(table["file"])]
    mass = np.where(table.index % 16 == 0, -1, has_mass.astype(int))
    columns = {
        "Opacity": (table["label"] == "opacity").astype(int),
        "Mass": mass,
        "Hernia": (table.index < 3).astype(int),
    }
    return pd.DataFrame({"file": files, **columns})


@pytest.fixture(scope="module")
def trained(marked, tmp_path_factory):
    return hilum.train(marked[marked.index % 5 > 0], tmp_path_factory.mktemp("runs") / "run", findings="all", folds=3)


def test_each_finding_is_learnt_scored_and_reported(trained):
    each = trained.metrics["per_class"]
    assert list(each) == ["Mass", "Opacity"] and min(own["auc"]["value"] for own in each.values()) > 0.85
    assert np.sum(trained.metrics["confusion"][0]) == 60  # the four unknown labels are not scored
    assert any("too rare" in line and "Hernia" in line for line in trained.summary)
    assert "AUC of each finding" in trained.report.read_text()


def test_predict_gives_a_probability_a_flag_and_a_heat_map_for_each(trained, marked, tmp_path):
    with_both = marked.query("Mass == 1 and Opacity == 1")["file"].tolist()
    both = max(hilum.predict(trained, with_both), key=lambda answer: min(answer.probabilities.values())).file
    neither, name = marked["file"][5], Path(both).name
    hilum.predict(trained, [both, neither], csv=tmp_path / "p.csv", heatmaps=tmp_path / "heat")
    first, second = rows(tmp_path / "p.csv")
    assert list(first) == ["file", "status", "label", "reason", "p_Mass", "p_Opacity", "uncertain", "heatmap"]
    assert (first["label"], second["label"]) == ("Mass|Opacity", "")
    written = {path.relative_to(tmp_path / "heat").as_posix() for path in (tmp_path / "heat").rglob("*.png")}
    assert written == {name, "5.png", f"Mass/{name}", f"Opacity/{name}"}

    (plain,), (rare,) = (hilum.load(trained).predict(both, heatmaps=True, prevalence=p) for p in (None, "Mass=0.01"))
    row, column = np.unravel_index(plain.heats["Mass"].argmax(), (128, 128))
    assert np.hypot(row - 52, column - 40) < 16
    assert rare.probabilities["Mass"] < plain.probabilities["Mass"] and rare.label == plain.label
    assert rare.probabilities["Opacity"] == plain.probabilities["Opacity"]


def test_evaluate_and_adapt_take_data_that_lacks_a_finding(trained, marked, tmp_path):
    local = marked[marked.index % 5 == 0].drop(columns="Opacity")
    each = hilum.evaluate(trained, local, tmp_path / "out").metrics["per_class"]
    assert each["Mass"]["auc"]["value"] > 0.85 and each["Opacity"]["auc"]["value"] is None
    adapted = hilum.adapt(trained, local, tmp_path / "adapted", sensitivity=0.8)
    (mass, opacity), (_, before) = (hilum.load(each).manifest.decisions for each in (adapted, trained))
    assert mass.sensitivity == 0.8 and opacity == before


def test_adapting_falls_back_on_the_training_films_when_too_few_are_new(trained, marked, tmp_path):
    mostly_seen = marked[(marked.index % 5 > 0) | (marked.index < 11)]
    adapted = hilum.adapt(trained, mostly_seen, tmp_path / "adapted")
    assert not adapted.metrics["head_moved"] and any("was trained on" in line for line in adapted.summary)


def test_compare_and_fine_tuning_work_with_findings(marked, tmp_path):
    settings = TUNED | {"backbone": "small-cnn", "fit.max_steps": 2}
    result = hilum.compare(marked, tmp_path / "out", findings="Mass,Opacity", folds=1, settings=settings)
    assert list(result.metrics["arms"]) == ["none", "weights"]
    assert all(list(arm["per_class"]) == ["Mass", "Opacity"] for arm in result.metrics["arms"].values())


def test_chest_is_ready_made_unless_a_folder_has_its_name(run, films, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = hilum.load("chest")
    assert {"Effusion", "Cardiomegaly", "Atelectasis"} <= set(model.classes)
    assert all(own["auc"]["low"] > 0.55 for own in model.manifest.results["metrics"]["per_class"].values())
    assert list(hilum.predict("chest", next(films.glob("*/*")))[0].probabilities) == model.classes
    (tmp_path / "chest").symlink_to(run)
    assert hilum.load("chest").classes == ["clear", "opacity"]


def test_chest_ranks_another_hospitals_films_and_knows_its_own(real, tmp_path):
    indiana = pd.read_csv(real / "indiana" / "labels.csv")
    chosen = pd.concat([indiana[indiana["label"].str.contains("Effusion")], indiana[::20]]).drop_duplicates()
    metrics = hilum.evaluate("chest", chosen, tmp_path / "indiana", images=real / "indiana" / "images").metrics
    assert metrics["per_class"]["Effusion"]["auc"]["value"] > 0.85 and metrics["seen_in_training"]["images"] == 0
    with pytest.raises(hilum.HilumError, match="trained on this image"):
        hilum.evaluate("chest", pd.read_csv(real / "nih" / "labels.csv")[:12], tmp_path / "nih", images=real / "nih")
