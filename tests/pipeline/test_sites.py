"""Several hospitals: holding each out, and adapting a model to one."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import as_real, rows, table_of

import hilum
from hilum.synthesis.simulate import write_simulated

FORMAT_1 = Path(__file__).parents[1] / "model" / "format-1"


@pytest.fixture(scope="module")
def hospitals(films, tmp_path_factory):
    """North is a folder. South is a sheet, whose films are all hazier, the healthy ones too."""
    root, drawn = tmp_path_factory.mktemp("hospitals"), tmp_path_factory.mktemp("drawn")
    for i, film in enumerate(sorted(films.glob("*/*"))[::2]):
        as_real(film, root / "north" / film.parent.name / f"n{i}.png")
    write_simulated(drawn, 30, 30, seed=11)
    table = table_of(drawn)

    def hazy(pixels):
        return cv2.addWeighted(pixels, 0.6, cv2.GaussianBlur(pixels, (0, 0), 8), 0.4, 0)

    files = [str(as_real(file, root / "pictures" / f"s{i}.png", hazy)) for i, file in enumerate(table["file"])]
    table.assign(file=files).to_csv(root / "south.csv", index=False)
    return root / "north", root / "south.csv", table.assign(file=files)


def test_a_site_held_out_agrees_with_training_on_one_and_evaluating_on_the_other(hospitals, tmp_path):
    north, south, _ = hospitals
    settings = {"sensitivity": 0.9}
    assert hilum.inspect([north, south])["sites"] == {"south": 60, "north": 40}
    both = hilum.train([north, south], tmp_path / "both", folds="site", settings=settings)
    alone = hilum.train(north, tmp_path / "north", folds=2, settings=settings)
    evaluated = hilum.evaluate(alone, south, tmp_path / "evaluated")
    for key in ("auc", "sensitivity", "specificity"):
        assert both.metrics["sites_held_out"]["south"][key]["value"] == pytest.approx(evaluated.metrics[key]["value"])
    assert both.metrics["images"] == 100 and any("each site held out in turn" in line for line in both.summary)
    assert {row["site"]: row["fold"] for row in rows(both.folder / "predictions.csv")} == {
        "south": "site1",
        "north": "site2",
    }


def test_adapting_mends_a_threshold_and_leaves_the_original_alone(run, hospitals, tmp_path):
    bare, table = shutil.copytree(run / "model", tmp_path / "model"), hospitals[2]
    manifest = json.loads((bare / "manifest.json").read_text())
    manifest["decision"]["bias"] = [-6, 6]  # it calls every film an opacity
    (bare / "manifest.json").write_text(json.dumps(manifest))
    before = {file.name: file.read_bytes() for file in bare.iterdir()}
    local, rest = table[table.index % 3 > 0], table[table.index % 3 == 0]
    failed = hilum.evaluate(bare, table, tmp_path / "failed")
    assert failed.metrics["held_up"]["verdict"] == "threshold" and any("hilum adapt" in s for s in failed.summary)

    adapted = hilum.adapt(bare, local, tmp_path / "adapted", sensitivity=0.9)
    assert {file.name: file.read_bytes() for file in bare.iterdir()} == before
    assert any("would halve the intervals" in line for line in adapted.summary)
    tested = hilum.evaluate(adapted, table, tmp_path / "tested")
    assert tested.metrics["images"] == len(rest) and tested.metrics["seen_in_training"]["images"] == len(local)
    assert tested.metrics["sensitivity"]["value"] >= 0.8 and tested.metrics["specificity"]["value"] >= 0.6
    assert "new to the model" not in tested.report.read_text()  # the original's own record never came with it


def test_a_format_1_model_is_adapted_and_its_head_moves_where_the_films_support_that(hospitals, tmp_path):
    table = hospitals[2]
    dark = [
        str(as_real(file, tmp_path / f"{i}.png", lambda p, i=i: np.uint8(255 * (p / 255) ** (3 if i % 2 else 0.5))))
        for i, file in enumerate(table["file"])
    ]
    other_task = table.assign(file=dark, label=np.tile(["clear", "opacity"], 30))
    adapted = hilum.adapt(FORMAT_1, other_task, tmp_path / "adapted")
    assert adapted.metrics["head_moved"] and adapted.metrics["auc"]["value"] > 0.8
    labels = [each.label for each in hilum.load(adapted).predict(dark)]
    assert np.mean(other_task["label"] == labels) > 0.8
    assert hilum.evaluate(adapted, FORMAT_1 / "films", tmp_path / "out").metrics["seen_in_training"]["images"] == 2


def test_adapting_on_the_training_films_says_so_and_too_few_are_refused(run, films, hospitals, tmp_path):
    trained_on = [row for row in rows(run / "split.csv") if row["split"] != "test"]
    table = table_of(films).query("file in @files", local_dict={"files": [row["file"] for row in trained_on]})
    adapted = hilum.adapt(run, table, tmp_path / "again", sensitivity=0.95)
    assert not adapted.metrics["head_moved"] and any("was trained on" in line for line in adapted.summary)
    assert hilum.load(adapted).manifest.decision.sensitivity == 0.95
    once_more = hilum.adapt(adapted, hospitals[2], tmp_path / "once-more")
    assert hilum.load(once_more).manifest.decision.sensitivity == 0.95
    with pytest.raises(hilum.HilumError, match="at least 5 patients of each kind, and 'opacity' has 3"):
        hilum.adapt(run, hospitals[2][:33], tmp_path / "few")
    with pytest.raises(hilum.HilumError, match="another run"):
        hilum.adapt(run, hospitals[2], run)
