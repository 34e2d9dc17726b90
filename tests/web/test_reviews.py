"""The list of films, and the reviews file, through the routes that the page uses."""

import json
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from fastapi.testclient import TestClient
from images.samples import put
from support import as_real, rows, table_of

import hilum
from hilum.data import load_dataset
from hilum.web.app import create_app
from hilum.web.review.sheet import HEADER
from hilum.web.review.worklist import open_worklist


class Reviewer:
    def __init__(self, client):
        self.client = client
        self.listed = self.get("films")

    def get(self, path, **params):
        return self.client.get(path, params=params).raise_for_status().json()

    def post(self, film, label, note="", replaces=None):
        change = {"review": {"label": label, "note": note}, "replaces": replaces}
        return self.client.post(f"films/{film}/review", json=change)

    def give(self, film, label, note=""):
        self.post(film, label, note, self.get("reviews")["reviews"].get(str(film))).raise_for_status()

    def undo(self):
        return self.client.post("undo")


@contextmanager
def reviewing(run, films, sheet=None, **options):
    model = hilum.load(run)
    with open_worklist(model, films, sheet, **options) as worklist:
        app = create_app(model, local=True, token=None, prevalence=None, worklist=worklist)
        yield Reviewer(TestClient(app, base_url="http://localhost/api/page"))


def with_classes(run, tmp_path, classes):
    model = shutil.copytree(run / "model", tmp_path / "model")
    manifest = json.loads((model / "manifest.json").read_text())
    (model / "manifest.json").write_text(json.dumps(manifest | {"classes": classes}))
    return model


def labels_read(sheet, **options):
    table = load_dataset(sheet, min_classes=1, **options).table
    return {file.rpartition("/")[2]: label for file, label in zip(table["file"], table["label"], strict=True)}


def test_train_and_adapt_read_the_file_after_undo_skip_and_a_second_review(run, films, tmp_path):
    # Copies without their mark, since adapt leaves out simulated films.
    truth = table_of(films)[24:72].reset_index()
    for number, file in enumerate(truth["file"]):
        as_real(file, tmp_path / "new" / f"{number:02}.png")
    sheet = tmp_path / "elsewhere" / "reviews.csv"
    with reviewing(run, tmp_path / "new", sheet) as reviewer:
        reviewer.give(0, "opacity")
        reviewer.undo().raise_for_status()
        reviewer.give(1, "", "too dark, =see; again")
        reviewer.give(2, "opacity")
        for number in range(2, len(truth)):
            reviewer.give(number, truth["label"][number])
        reviewer.give(3, "opacity")
        reviewer.undo().raise_for_status()
    wanted = {str(tmp_path / "new" / f"{number:02}.png"): label for number, label in truth["label"][2:].items()}

    trained = hilum.train(sheet, tmp_path / "trained", folds=1)
    assert {row["file"]: row["label"] for row in rows(trained.folder / "split.csv")} == wanted
    adapted = hilum.adapt(run, sheet, tmp_path / "adapted")
    assert {row["file"]: row["label"] for row in rows(adapted.folder / "predictions.csv")} == wanted


def test_a_sheet_of_ones_and_zeros_is_reviewed_in_the_models_names(run, few, tmp_path):
    first, second, third, fourth, *_ = sorted(path for path in few.iterdir() if path.suffix == ".png")
    sheet, reviews = tmp_path / "labels.csv", tmp_path / "reviews.csv"
    sheet.write_text(f"file,label\n{first},1.0\n{second},0.0\n{third},1\n{fourth},1\n{fourth},0\n")
    with pytest.raises(hilum.HilumError, match="give the --classes"), reviewing(run, sheet, reviews):
        pass
    with pytest.raises(hilum.HilumError, match="and not 'TB'"), reviewing(run, sheet, classes="clear=0,TB=1"):
        pass
    assert not reviews.exists()

    with reviewing(run, sheet, reviews, classes="clear=0,opacity=1") as reviewer:
        assert reviewer.listed["labels"] == ["opacity", "clear", "opacity", ""]
        reviewer.give(0, "clear")
        (tmp_path / "all.csv").write_bytes(reviewer.client.get("labels").content)
    assert labels_read(tmp_path / "all.csv") == {first.name: "clear", second.name: "clear", third.name: "opacity"}


def test_all_labels_keeps_findings_that_are_unknown_or_that_the_model_lacks(few, tmp_path):
    first, second, third, *_ = sorted(path for path in few.iterdir() if path.suffix == ".png")
    sheet = tmp_path / "labels.csv"
    sheet.write_text(f"file,Effusion,Tube\n{first},-1,1\n{second},-1,1\n{third},0,0\n")
    with reviewing("chest", sheet, tmp_path / "reviews.csv") as reviewer:
        assert "Effusion" in reviewer.listed["unknown"][1] and "Effusion" not in reviewer.listed["unknown"][2]
        reviewer.give(0, "Effusion")
        (tmp_path / "all.csv").write_bytes(reviewer.client.get("labels").content)
    dataset = load_dataset(tmp_path / "all.csv", findings="Effusion,Tube,Cardiomegaly")
    np.testing.assert_array_equal(dataset.targets, [[1, 1, 0], [np.nan, 1, np.nan], [0, 0, np.nan]])


@pytest.mark.parametrize("classes", [None, "healthy,TB"])
def test_all_labels_has_one_name_for_each_class(run, few, tmp_path, classes):
    (few / "labels.csv").write_text("file,label\n0.png,healthy\n1.png,TB\n2.png,healthy\n3.png,healthy\n")
    reviews = tmp_path / "r.csv"
    reviews.write_text(f"{HEADER}\nfew/3.png,tb\n")  # from a day with another model
    model = with_classes(run, tmp_path, ["Normal", "tuberculosis"])
    with reviewing(model, few / "labels.csv", reviews, classes=classes) as reviewer:
        assert reviewer.listed["meanings"] == {"Normal": ["Normal"], "tuberculosis": ["tuberculosis"]}
        reviewer.give(2, "tuberculosis")
        (tmp_path / "all.csv").write_bytes(reviewer.client.get("labels").content)
    assert [row["label"] for row in rows(tmp_path / "all.csv")] == ["Normal", *["tuberculosis"] * 3]


def test_a_folder_with_another_usual_name_for_a_class_labels_its_films(run, tmp_path):
    films = put(tmp_path / "films", {"TB/a.png": 0, "other/b.png": 1})
    with reviewing(with_classes(run, tmp_path, ["Normal", "tuberculosis"]), films) as reviewer:
        assert sorted(reviewer.listed["labels"]) == ["other", "tuberculosis"]


@pytest.mark.parametrize("findings", [None, "Pleural effusion"])
def test_all_labels_has_one_column_for_each_finding(few, tmp_path, findings):
    (few / "labels.csv").write_text("file,Pleural effusion\n0.png,1\n1.png,0\n2.png,-1\n3.png,0\n")
    reviews = tmp_path / "r.csv"
    reviews.write_text(f"{HEADER}\nfew/3.png,Pleural effusion\n")  # from a day with another model
    with reviewing("chest", few / "labels.csv", reviews, findings=findings) as reviewer:
        (tmp_path / "all.csv").write_bytes(reviewer.client.get("labels").content)
    written = rows(tmp_path / "all.csv")
    assert [row["Effusion"] for row in written] == ["1", "0", "uncertain", "1"]
    assert "Pleural effusion" not in written[0]


def test_labels_that_look_like_formulas_are_read_back_as_they_were(run, few, tmp_path):
    with reviewing(with_classes(run, tmp_path, ["-", "+"]), few, tmp_path / "r.csv") as reviewer:
        reviewer.give(0, "-")
        reviewer.give(1, "+")
    assert [row["label"] for row in rows(tmp_path / "r.csv")] == ["'-", "'+"]
    assert labels_read(tmp_path / "r.csv") == {"0.png": "-", "1.png": "+"}


def test_findings_are_read_back_as_findings(few, tmp_path):
    first, second, *_ = hilum.load("chest").classes
    with reviewing("chest", few, tmp_path / "r.csv") as reviewer:
        for film, label in enumerate([f"{first}|{second}", "No Finding", second, ""]):
            reviewer.give(film, label)
    dataset = load_dataset(tmp_path / "r.csv", findings="all")
    assert dataset.classes == [first, second] and dataset.targets.tolist() == [[1, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("beside", [False, True])
def test_odd_names_are_found_again_in_a_folder_or_a_zip(run, tmp_path, packed, beside):
    names = ["=a.png", "p/IM1.png", "q/IM1.png", "two  spaces/b,  é.png"]
    films = put(tmp_path / "data" / "-films", {name: seed for seed, name in enumerate(names)})
    if packed:
        films = shutil.make_archive(str(films), "zip", films)
    sheet = tmp_path / ("data" if beside else "other") / "r.csv"
    with reviewing(run, films, sheet) as reviewer:
        assert reviewer.listed["names"] == names
        for film in range(4):
            reviewer.give(film, ("clear", "opacity")[film % 2])
    table = load_dataset(sheet).table
    wanted = {f"{films}/{name}": ("clear", "opacity")[film % 2] for film, name in enumerate(names)}
    assert dict(zip(table["file"], table["label"], strict=True)) == wanted
    with reviewing(run, films, sheet) as reviewer:
        assert len(reviewer.get("reviews")["reviews"]) == 4


def test_a_name_that_is_not_utf8_can_be_reviewed(run, few, tmp_path):
    name = os.fsdecode(b"0\xe9.png")
    try:
        (few / "0.png").rename(few / name)
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    with reviewing(run, few, tmp_path / "r.csv") as reviewer:
        reviewer.give(0, "clear")
        assert reviewer.get("films/0/answer")["file"].endswith("0_.png")
    assert labels_read(tmp_path / "r.csv") == {name: "clear"}


@pytest.mark.parametrize("form", ["sheet", "folders"])
def test_a_corrected_film_stays_with_its_patient(run, tmp_path, form):
    names = [
        f"{label}/A{patient}/{visit}.png" for label, patient in [("clear", 5001), ("opacity", 5002)] for visit in "ab"
    ]
    films = put(tmp_path / "films", {name: seed for seed, name in enumerate(names)})
    if form == "sheet":
        films = put(tmp_path / "flat", {f"{seed}.png": seed for seed in range(4)}) / "labels.csv"
        films.write_text("Image,Who,Dx\n0.png,p,clear\n1.png,p,clear\n2.png,q,opacity\n3.png,q,opacity\n")
    columns = {"patient": "Who", "label": "Dx"} if form == "sheet" else None
    with reviewing(run, films, tmp_path / "r.csv", columns=columns) as reviewer:
        assert reviewer.listed["labels"] == ["clear", "clear", "opacity", "opacity"]
        for film, label in enumerate(["clear", "opacity", "opacity", "opacity"]):
            reviewer.give(film, label)
    a, b, c, d = load_dataset(tmp_path / "r.csv").table["group"]
    assert a == b != c == d


def test_reviews_among_the_films_are_not_taken_for_their_labels(run, few):
    hilum.predict(run, few, csv=few / "predictions.csv")
    with reviewing(run, few, few / "r.csv") as reviewer:
        reviewer.give(1, "clear")
    moved = few.rename(few.with_name("moved"))
    with reviewing(run, moved, moved / "r.csv") as reviewer:
        assert reviewer.listed["labels"] == [""] * 6 and not reviewer.listed["notes"]
        assert reviewer.get("reviews")["reviews"] == {"1": {"label": "clear", "note": ""}}


def test_only_the_films_that_a_sheet_names_are_given_out(run, few):
    (few / "some.csv").write_text("file\n4.png\nmissing.png\n2.png\n")
    with reviewing(run, few / "some.csv") as reviewer:
        assert reviewer.listed["names"] == ["4.png", "2.png"]
        assert reviewer.listed["notes"] == ["No file was found for 1 row of the sheet."]
        asked = ["1", "2", "-1", "0.png", "..%2F0.png"]
        assert [reviewer.client.get(f"films/{film}/pixels").status_code for film in asked] == [200, 404, 404, 422, 404]
        assert reviewer.client.get("news", params={"film": 2}).status_code == 404


def test_the_orders_are_those_of_the_run_and_of_the_models_doubt(run, films, tmp_path):
    moved = shutil.copytree(films, tmp_path / "moved")
    unlabelled = shutil.copy(next(moved.glob("clear/*")), moved / "new.png")
    with reviewing(run, moved) as reviewer:
        names = reviewer.listed["names"]
        suspects = [row["file"].removeprefix(f"{films}/") for row in rows(run / "label-review.csv")]
        order = [names[film] for film in reviewer.get("order", by="suspicion")["films"]]
        assert order[: len(suspects)] == suspects and sorted(order) == sorted(names)

        answers = {film: reviewer.get(f"films/{film}/answer")["probabilities"]["opacity"] for film in (0, 1, 60, 61)}
        likeliest = reviewer.get("order", by="probability", of="opacity")
        assert likeliest["films"][:4] == sorted(answers, key=answers.get, reverse=True) and likeliest["answered"] == 4
        first, *rest = reviewer.get("order", by="learning")["films"]
        assert names[first] == unlabelled.name and set(rest[:4]) == set(answers)


def test_an_answer_that_was_seen_is_remembered_after_a_restart(run, few, tmp_path):
    with reviewing(run, few, tmp_path / "r.csv") as reviewer:
        reviewer.give(0, "clear")
        reviewer.get("films/0/answer")
        reviewer.get("films/1/answer")
    with reviewing(run, few, tmp_path / "r.csv") as reviewer:
        reviewer.give(0, "clear", "a note changes no label")
        reviewer.give(1, "clear")
        reviewer.give(2, "clear")
    assert [row["saw_model"] for row in rows(tmp_path / "r.csv")] == ["no", "yes", "no"]
    assert load_dataset(tmp_path / "r.csv", min_classes=1).table["saw_model"].tolist() == [False, True, False]


def test_no_review_and_no_edit_by_hand_is_overwritten(run, few, tmp_path):
    sheet = tmp_path / "r.csv"
    with reviewing(run, few, sheet) as reviewer:
        reviewer.give(0, "clear")
        assert sheet.stat().st_mode & 0o077 == 0
        assert "changed elsewhere" in reviewer.post(0, "opacity").json()["detail"]
        assert "not a label of this model" in reviewer.post(1, "pneumonia").json()["detail"]

        header, row = sheet.read_text().splitlines()
        sheet.write_text(f"{header},ward\n{row},7\nanother/film.png,opacity\n")
        assert "nothing to undo" in reviewer.undo().json()["detail"]
        reviewer.give(0, "opacity")
        found = [(row["file"], row["label"], row["ward"]) for row in rows(sheet)]
        assert found == [("few/0.png", "opacity", "7"), ("another/film.png", "opacity", "")]

        sheet.write_text("my own words")
        assert reviewer.post(1, "clear").status_code == 409
        assert sheet.read_text() == "my own words"


def test_a_review_that_cannot_be_written_is_not_shown_as_saved(run, few, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with reviewing(run, few, tmp_path / "r.csv") as reviewer:
        reviewer.give(0, "clear")
        monkeypatch.setattr(os, "fsync", full)
        assert "was not saved" in reviewer.post(1, "clear").json()["detail"]
        assert list(reviewer.get("reviews")["reviews"]) == ["0"] and len(rows(tmp_path / "r.csv")) == 1


def test_wrong_arguments_are_refused_and_nothing_is_touched(run, few, tmp_path):
    own = put(tmp_path, {"own.csv": "file,label\nfew/0.png,clear\n", "empty/notes.txt": "x"}) / "own.csv"
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for films, options, words in [
        (own, {"reviews": own}, "not a reviews file"),
        (None, {"reviews": tmp_path / "r.csv"}, "need FILMS"),
        (few, {"reviews": tmp_path / "r.xlsx"}, ".csv"),
        (few, {"reviews": own / "r.csv"}, "cannot be written"),
        (few, {"reviews": tmp_path / "r.csv", "prevalence": 5}, "between 0 and 1"),
        (tmp_path / "empty", {"reviews": tmp_path / "r.csv"}, "no films"),
        (tmp_path / "absent", {}, "does not exist"),
    ]:
        with pytest.raises(hilum.HilumError, match=words):
            hilum.serve(run, films, port=0, **options)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before

    with reviewing(run, few, tmp_path / "r.csv"), pytest.raises(hilum.HilumError, match="Another hilum serve"):
        hilum.serve(run, few, reviews=tmp_path / "r.csv", port=0)
