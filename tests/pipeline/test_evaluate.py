import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from support import as_real, rows

import hilum
from hilum.evaluation.transfer import held_up


def test_evaluate_leaves_out_what_the_model_was_trained_on(run, films, tmp_path):
    for film in films.glob("*/*"):  # as resized JPEG copies, under other names
        copy = tmp_path / "data" / film.parent.name.upper() / f"x{film.stem[-9:]}.jpg"
        as_real(film, copy, lambda pixels: cv2.resize(pixels, (200, 200)))
    result = hilum.evaluate(run, tmp_path / "data", tmp_path / "out")
    tested = len(rows(run / "predictions.csv"))
    assert (result.metrics["images"], result.metrics["seen_in_training"]["images"]) == (tested, 80 - tested)


def test_evaluate_takes_one_class_and_names_a_mismatch(run, films, tmp_path):
    for film in films.glob("clear/*"):
        as_real(film, tmp_path / "data" / "healthy" / f"x{film.name}")
    with pytest.raises(hilum.HilumError, match="clear=healthy"):
        hilum.evaluate(run, tmp_path / "data", tmp_path / "out")
    metrics = hilum.evaluate(run, tmp_path / "data", tmp_path / "out", classes="clear=healthy").metrics
    assert metrics["auc"]["value"] is None and metrics["specificity"]["value"] > 0.6


def test_films_are_called_new_only_where_that_was_checked(run, films, elsewhere, tmp_path):
    bare = shutil.copytree(run / "model", tmp_path / "model")
    unchecked = hilum.evaluate(bare, films, tmp_path / "unchecked")
    assert unchecked.metrics["images"] == 80 and any("may include some" in line for line in unchecked.summary)
    assert "new to the model" not in unchecked.report.read_text()
    assert "On 40 images new to the model" in hilum.evaluate(run, elsewhere, tmp_path / "checked").report.read_text()


def test_unreadable_films_count_against_the_sensitivity_and_share_holds_totals_only(run, elsewhere, tmp_path):
    table = elsewhere.copy()
    for row in table.index[table["label"] == "opacity"][:5]:
        table.loc[row, "file"] = str(tmp_path / f"Secret-cut-{row}.png")
        (tmp_path / f"Secret-cut-{row}.png").write_bytes(b"\x89PNG\r\n\x1a\n cut short")
    table.loc[0, "label"] = "opacity"  # so that the report has a mistake to picture
    result = hilum.evaluate(run, table, tmp_path / "out")
    metrics = result.metrics
    assert metrics["left_out"] == {"clear": 0, "opacity": 5}
    assert metrics["sensitivity_with_refusals"]["value"] == pytest.approx(metrics["sensitivity"]["value"] * 16 / 21)
    assert any(line.startswith("5 labelled films could not be used") for line in result.summary)

    assert "data:image" in result.report.read_text() and "Secret" in result.report.read_text()
    shared = [file for file in (result.folder / "share").rglob("*") if file.is_file()]
    assert {file.suffix for file in shared} == {".html", ".json", ".svg"}
    for private in ("Secret", "P000", "data:image", str(run), tmp_path.name):
        assert [file.name for file in shared if private in file.read_text()] == []
    # These ids only repeat the files' names.
    assert "Patients are unknown" in (result.folder / "share" / "report.html").read_text()
    assert json.loads((result.folder / "share" / "metrics.json").read_text())["auc"] == metrics["auc"]


def test_a_model_at_chance_is_said_to_have_failed(run, elsewhere, tmp_path):
    random_labels = elsewhere.assign(label=np.tile(["clear", "opacity"], 20))
    result = hilum.evaluate(run, random_labels, tmp_path / "out")
    assert result.metrics["held_up"]["verdict"] == "chance" and "no better than chance" in result.summary[1]
    assert "callout clear" not in result.report.read_text()
    for text in (result.summary[0], result.report.read_text()):
        assert "The model learnt from simulated images" in text and "These images are simulated" not in text


def score(value, reach=0.04):
    return {"value": value, "low": value and value - reach, "high": value and min(1, value + reach)}


@pytest.mark.parametrize(
    ("auc", "sensitivity", "specificity", "verdict"),
    [
        (score(0.89), score(0.88), score(0.75), "held"),
        (score(0.88), score(1.0), score(0.05), "threshold"),
        (score(0.72), score(0.88), score(0.3), "ranking"),
        (score(0.8, 0.2), score(0.9, 0.3), score(0.7, 0.3), "unclear"),
        (score(0.95, 0.3), score(0.9, 0.4), score(0.9, 0.4), "unclear"),
        (score(None), score(None), score(0.4), "labels"),
    ],
)
def test_whether_a_model_held_up(auc, sensitivity, specificity, verdict):
    home = {"auc": score(0.9), "sensitivity": score(0.9), "specificity": score(0.75)}
    here = {"auc": auc, "sensitivity": sensitivity, "specificity": specificity, "findings": False}
    assert held_up(here, {"metrics": home})["verdict"] == verdict


def test_a_lateral_beside_its_patients_frontal_is_no_missed_film(run, real, tmp_path):
    sheet = pd.read_csv(real / "cohen" / "metadata.csv", dtype=str)
    sheet = sheet[[(real / "cohen" / "images" / name).exists() for name in sheet["filename"]]]
    lateral, other_lateral = (
        sheet[sheet["view"] == "L"].drop_duplicates("patientid")["filename"].iloc[i] for i in (0, 1)
    )
    frontals = sheet[sheet["view"] == "PA"].drop_duplicates("patientid")["filename"][:3]
    table = pd.DataFrame({"file": [*frontals, lateral, other_lateral], "label": "opacity", "patient": list("ABCAD")})
    metrics = hilum.evaluate(run, table, tmp_path / "out", images=real / "cohen" / "images").metrics
    assert (metrics["images"], metrics["left_out"]["opacity"], metrics["skipped"]["opacity"]) == (3, 1, 2)


def test_a_class_under_another_name_is_asked_about_with_the_right_pairs(run, elsewhere, tmp_path):
    few = elsewhere[elsewhere.index % 20 < 2]
    for names, hint in (
        ({"clear": "Normal", "opacity": "Abnormal"}, "clear=Normal,opacity=Abnormal"),
        ({"opacity": "shadow"}, "clear=clear,opacity=shadow"),
    ):
        with pytest.raises(hilum.HilumError, match=hint):
            hilum.evaluate(run, few.replace({"label": names}), tmp_path / "out")


def test_adapting_at_chance_is_said_to_have_failed(run, elsewhere, tmp_path, monkeypatch):
    monkeypatch.setattr("hilum.evaluation.transfer.NEAR_CHANCE", 1)  # a dozen films may be ranked well by luck
    random_labels = elsewhere[:12].assign(label=["clear", "opacity", "opacity", "clear"] * 3)
    result = hilum.adapt(run, random_labels, tmp_path / "out")
    assert result.summary[0].startswith("The model learnt from simulated images")
    assert "no better than chance" in result.summary[1] and "no better than chance" in result.report.read_text()
