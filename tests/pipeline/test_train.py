import json
import shutil
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import QUICK, TUNED, as_real, rows

import hilum
from hilum import recipes
from hilum.anatomy.lungs import usable
from hilum.evaluation.resaving import RESAVINGS
from hilum.images import read_film
from hilum.pipeline import experiment
from hilum.synthesis import synthesizer
from hilum.training.examples import Examples
from hilum.training.feature_cache import FeatureCache
from hilum.training.torch_classifier import TorchClassifier


def test_a_run_has_its_files_and_learns(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["auc"]["value"] > 0.8
    assert metrics["accuracy"]["low"] < metrics["accuracy"]["value"] <= metrics["accuracy"]["high"]
    assert metrics["audit"]["verdict"] != "shortcut"
    assert list(metrics["stability"]) == list(RESAVINGS) and max(metrics["stability"].values()) <= 0.25
    assert metrics["seen_by_shipped_networks"] == {"encoder": 0, "lungs": 0, "view": 0}
    assert stat.S_IMODE(run.stat().st_mode) == 0o700
    assert list(rows(run / "split.csv")[0]) == ["file", "label", "patient", "split"]
    assert "simulated" in (run / "report.html").read_text() and list((run / "figures").glob("*.svg"))
    assert not (run / ".work").exists()


def test_a_tuned_model_matches_torch_and_its_recipe_repeats_it(films, tmp_path, monkeypatch):
    trained, export = [], TorchClassifier.export
    monkeypatch.setattr(TorchClassifier, "export", lambda self, *rest: trained.append(self) or export(self, *rest))
    first = hilum.train(films, tmp_path / "a", folds=1, seed=3, settings=TUNED | {"sensitivity": 0.9})
    model, paths = hilum.load(first), sorted(films.glob("*/*"))[::8]
    pixels = np.stack([read_film(path).pixels for path in paths])
    inputs = model.manifest.preprocessing.apply(pixels, usable(model.lungs.masks(pixels))[0])
    with torch.no_grad():
        logits = trained[0].net.cpu().eval()(torch.from_numpy(inputs) / 255).numpy()
    answers = [list(answer.probabilities.values()) for answer in model.predict(paths)]
    np.testing.assert_allclose(answers, model.manifest.decision.probabilities(logits), atol=1e-4)
    assert model.manifest.decision.threshold is not None

    again = hilum.train(films, tmp_path / "b", recipe=first.folder / "recipe.toml")
    assert rows(again.folder / "predictions.csv") == rows(first.folder / "predictions.csv")


def test_nothing_that_is_fitted_or_chosen_sees_the_patients_that_score_it(sheet, tmp_path, monkeypatch):
    """While a fold trains, this records every patient whose film, features or GAN input is touched."""
    touched, tested, fold_now = {}, {}, []
    groups, train = [], experiment._FoldRunner.train

    def spy_on(owner, name, patients_in):
        original = getattr(owner, name)

        def spy(*arguments, **options):
            if fold_now:
                touched[fold_now[0]].setdefault(name, set()).update(patients_in(*arguments))
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, spy)

    def spy_train(self, fold, *rest, **options):
        groups[:] = [self.trainer.examples]
        fold_now[:], touched[fold.name], tested[fold.name] = [fold.name], {}, set(self.cohort.groups[fold.test])
        model = train(self, fold, *rest, **options)
        fold_now.clear()
        return model

    monkeypatch.setattr(experiment._FoldRunner, "train", spy_train)
    spy_on(Examples, "inputs", lambda examples, some: examples.groups[some])
    spy_on(FeatureCache, "take", lambda cache, some, *views: groups[0].groups[some])  # heads, calibration, detector
    spy_on(synthesizer, "train_synthesizer", lambda name, films, labels, patients, *rest: patients)
    monkeypatch.setattr(experiment, "MOST_FILMS_WITH_SHORTCUT", 0)  # so that these small folds are audited too
    spy_on(experiment, "has_shortcut", lambda films: films.groups)
    settings = {"balance": "trial", "gan.max_steps": 1, "gan.judged": 0, "gan.most": 16}
    result = hilum.train(sheet, tmp_path / "run", folds=2, settings=settings)

    assert set(touched) == {"fold1", "fold2", "site1", "site2", "final"}
    for name, by_spy in touched.items():
        assert all(by_spy[spy] for spy in ("take", "train_synthesizer", "has_shortcut"))
        assert not tested[name] & set().union(*by_spy.values())
    assert sorted(row["file"] for row in rows(result.folder / "predictions.csv")) == sorted(sheet["file"])
    assert any("GAN was tried" in sentence for sentence in result.summary)
    assert set(result.metrics["sites"]) == set(result.metrics["sites_held_out"]) == {"north", "south"}
    assert not any(b"Secret" in file.read_bytes() for file in result.folder.rglob("*.*"))


def test_random_labels_score_at_chance_on_real_patients_with_a_folder_each(real, tmp_path):
    """A patient's films are alike enough to give the label away, as the run that ignores the folders shows."""
    nih = pd.read_csv(real / "nih-128" / "labels.csv").groupby("Patient ID")["Image Index"].apply(list)
    patients = [names[:5] for names in nih if len(names) >= 5][:48]
    grouped = []
    for seed in range(2):
        labels = np.random.default_rng(seed).permutation(["a", "b"] * 24)
        for patient, (label, names) in enumerate(zip(labels, patients, strict=True)):
            for number, name in enumerate(names):
                for path in (
                    f"folders/{label}/MRN{5000 + patient}/{number}.jpg",
                    f"flat/{label}/{number}x{patient}.jpg",
                ):
                    (tmp_path / str(seed) / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(real / "nih-128" / "images" / name, tmp_path / str(seed) / path)
        grouped.append(hilum.train(tmp_path / str(seed) / "folders", tmp_path / f"grouped-{seed}"))
    leaky = hilum.train(tmp_path / "0" / "flat", tmp_path / "leaky")
    # One draw of 48 patients' labels has a standard deviation of about 0.07.
    assert np.mean([run.metrics["auc"]["value"] for run in grouped]) == pytest.approx(0.5, abs=0.1)
    assert leaky.metrics["auc"]["value"] > grouped[0].metrics["auc"]["value"] + 0.1
    assert any("folder" in line for line in grouped[0].summary)
    assert any("Patients are unknown" in line for line in leaky.summary)
    assert "split by patient" not in leaky.report.read_text()
    assert leaky.metrics["seen_by_shipped_networks"]["encoder"] > 200
    assert any("pretrained on" in line for line in leaky.summary)


def test_the_sick_are_detected_even_when_they_are_the_larger_class(sheet, tmp_path):
    table = sheet[20:].drop(columns="site").replace({"label": {"clear": 0.0, "opacity": 1.0}})
    metrics = hilum.train(table, tmp_path / "run", folds=2, settings={"sensitivity": 0.9}).metrics
    assert metrics["positive"] == "1" and metrics["sensitivity"]["value"] > 0.8
    with pytest.raises(hilum.HilumError, match="--positive"):
        hilum.train(table.replace({"label": {0.0: "x", 1.0: "y2"}}), tmp_path / "other", settings={"sensitivity": 0.9})


def test_a_frozen_torch_backbone_runs_with_a_kernel_head_and_an_odd_read_size(films, tmp_path):
    result = hilum.train(films, tmp_path / "run", folds=2, settings=QUICK | {"head": "kernel", "read_size": 299})
    assert result.metrics["auc"]["value"] > 0.75 and hilum.load(result).manifest.backbone == "resnet18"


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
    assert "No GAN that this run trained saw" in result.report.read_text()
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
    same = hilum.train(films, copy, folds=1, settings={"split.test": 0.3})
    assert same.report.read_bytes() == (run / "report.html").read_bytes()
