import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from support import QUICK, TUNED, as_real, rows

import hilum
from hilum import recipes
from hilum.anatomy.lungs import usable
from hilum.images import read_film
from hilum.synthesis import synthesizer
from hilum.training.learner import Learner
from hilum.workflows import procedure, saving
from hilum.workflows.study import positive_class


@pytest.fixture(scope="module")
def sheet(films):
    """Two films a patient, at two sites."""
    paths = sorted(films.glob("*/*"))
    return pd.DataFrame(
        {
            "file": map(str, paths),
            "label": [path.parent.name for path in paths],
            "patient": [f"Secret-{i // 2}" for i in range(len(paths))],
            "site": [("north", "south")[i // 2 % 2] for i in range(len(paths))],
        }
    )


def test_a_run_has_its_files_and_learns(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["auc"]["value"] > 0.8
    assert metrics["accuracy"]["low"] < metrics["accuracy"]["value"] <= metrics["accuracy"]["high"]
    assert metrics["audit"]["verdict"] in {"clear", "inconclusive", "shortcut"}
    assert list(rows(run / "split.csv")[0]) == ["file", "label", "patient", "split"]
    assert "simulated" in (run / "report.html").read_text() and list((run / "figures").glob("*.svg"))
    assert not (run / ".work").exists()


def test_a_tuned_model_matches_torch_and_its_recipe_repeats_it(films, tmp_path, monkeypatch):
    trained, export = [], saving.export
    monkeypatch.setattr(saving, "export", lambda one, *rest: trained.append(one) or export(one, *rest))
    first = hilum.train(films, tmp_path / "a", folds=1, seed=3, settings=TUNED | {"sensitivity": 0.9})
    model, paths = hilum.load(first), sorted(films.glob("*/*"))[::8]
    pixels = np.stack([read_film(path).pixels for path in paths])
    framed = model.manifest.framing.frame(pixels, usable(model.lungs.masks(pixels))[0])
    with torch.no_grad():
        logits = trained[0].fitted.net.cpu().eval()(torch.from_numpy(framed) / 255).numpy()
    answers = [list(answer.probabilities.values()) for answer in model.predict(paths)]
    np.testing.assert_allclose(answers, model.manifest.decision.probabilities(logits), atol=1e-4)
    assert model.manifest.decision.threshold is not None

    again = hilum.train(films, tmp_path / "b", recipe=first.folder / "recipe.toml")
    assert rows(again.folder / "predictions.csv") == rows(first.folder / "predictions.csv")


def test_nothing_fitted_sees_the_patients_that_score_it(sheet, tmp_path, monkeypatch):
    seen, fit, train, current = {}, Learner.fit, procedure.Procedure.train, []

    def spy_train(self, fold, *rest, **options):
        current[:] = [fold]
        seen[fold.name] = set(self.examples.groups[fold.test]), set(), set()
        return train(self, fold, *rest, **options)

    def spy_fit(self, name, used, val, *rest):
        seen[current[0].name][1].update(self.examples.groups[np.r_[used, val]])
        return fit(self, name, used, val, *rest)

    def spy_gan(name, films, labels, groups, *rest):
        seen[current[0].name][2].update(groups)
        assert len(films) == len(current[0].train)
        return synthesizer.train_synthesizer(name, films, labels, groups, *rest)

    monkeypatch.setattr(procedure.Procedure, "train", spy_train)
    monkeypatch.setattr(Learner, "fit", spy_fit)
    monkeypatch.setattr(procedure, "train_synthesizer", spy_gan)
    result = hilum.train(sheet, tmp_path / "run", folds=2, settings=QUICK | {"balance": "trial", "gan.max_steps": 2})
    assert set(seen) == {"fold1", "fold2", "final"}
    for tested, fitted, generated in seen.values():
        assert fitted and generated and not tested & (fitted | generated)
    assert sorted(row["file"] for row in rows(result.folder / "predictions.csv")) == sorted(sheet["file"])
    assert any("GAN was tried" in sentence for sentence in result.summary)
    assert set(result.metrics["sites"]) == set(result.metrics["sites_held_out"]) == {"north", "south"}
    assert not any(b"Secret" in file.read_bytes() for file in result.folder.rglob("*.*"))


def test_shuffled_labels_score_at_chance(sheet, tmp_path):
    # One shuffle of 40 patients has a standard deviation of about 0.09.
    shuffles = (np.repeat(np.random.default_rng(seed).permutation(sheet["label"][::2]), 2) for seed in range(3))
    runs = [
        hilum.train(sheet.assign(label=y), tmp_path / str(i), folds=3, settings=QUICK) for i, y in enumerate(shuffles)
    ]
    assert np.mean([run.metrics["auc"]["value"] for run in runs]) == pytest.approx(0.5, abs=0.12)
    assert all(run.metrics["audit"]["verdict"] != "shortcut" for run in runs)


@pytest.mark.parametrize("name", [name for name in recipes.names() if name != "auto"])
def test_each_published_recipe_runs_whole(name, films, tmp_path):
    for film in sorted(films.glob("*/*"))[::3]:
        as_real(film, tmp_path / "data" / film.parent.name / f"real-{film.name}")
    small = {"image.size": 75 if "inception" in name else 32, "fit.batch": 4, "fit.max_steps": 2}
    small |= {"gan.batch": 4, "gan.max_steps": 2, "gan.most": 8, "gan.judged": 0}
    result = hilum.train(tmp_path / "data", tmp_path / "run", recipe=name, folds=1, time="9m", settings=small)
    tested = rows(result.folder / "predictions.csv")
    answers = hilum.load(result).predict([row["file"] for row in tested], heatmaps=True)
    assert [answer.label for answer in answers] == [row["predicted"] for row in tested]
    assert all(answer.heat is not None for answer in answers)
    assert "no GAN saw them" in result.report.read_text()
    assert (result.folder / "model" / "trees.json").exists() == ("xgboost" in name)


def test_a_recipe_trains_its_own_view_filter_and_unet(sheet, films, tmp_path):
    hilum.segment(films, tmp_path / "masks")
    turned = [as_real(file, tmp_path / f"side-{i}.png", np.transpose) for i, file in enumerate(sheet["file"][::6])]
    sides = sheet[::6].assign(file=list(map(str, turned)), view="L")
    fronts = [str(as_real(file, tmp_path / "data" / Path(file).name)) for file in sheet["file"]]
    table = pd.concat([sheet.assign(file=fronts, view="PA"), sides]).drop(columns="site")
    small = {"backbone": "resnet18", "image.size": 64, "fit.batch": 4, "fit.max_steps": 2, "masks": tmp_path / "masks"}
    small |= {"lungs.widths": "4,8", "lungs.size": 32, "lungs.max_steps": 4}
    result = hilum.train(table, tmp_path / "run", recipe="unet-inception", settings=small)
    model = hilum.load(result)
    assert (model.lungs.graph.side, model.view.graph.side) == (32, 64)
    assert np.mean(["lateral" in answer.reason for answer in model.predict(turned)]) > 0.8
    assert ".work" not in (result.folder / "recipe.toml").read_text()


def test_a_folder_is_never_taken_from_another_use(run, films, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(hilum.HilumError, match="other files"):
        hilum.train(films, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    copy = shutil.copytree(run, tmp_path / "run")
    with pytest.raises(hilum.HilumError, match="another run"):
        hilum.train(films, copy, seed=9)
    same = hilum.train(films, copy, folds=1, settings=QUICK | {"split.test": 0.3})
    assert same.report.read_bytes() == (run / "report.html").read_bytes()


@pytest.mark.parametrize(
    "classes",
    [
        ("covid_negative", "covid_positive"),
        ("neg", "pos"),
        ("Normals", "TB"),
        ("COVID-negative", "Pneumonia"),
        ("No Finding", "Nodule"),
        ("normal", "abnormal"),
        ("0", "1"),
        ("non-COVID", "COVID-19", "Viral"),
    ],
)
def test_the_class_to_detect_is_the_disease_even_when_health_is_rarer(classes):
    table = pd.DataFrame({"label": [classes[0], *classes[1:] * 2]})
    assert positive_class(SimpleNamespace(classes=list(classes), table=table), None) == 1
