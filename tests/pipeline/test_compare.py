import pytest
from support import QUICK, TUNED, as_real

import hilum
from hilum.training import loop


def test_compare_scores_five_arms_on_the_same_images(films, tmp_path):
    result = hilum.compare(films, tmp_path / "out", folds=2, settings={"gan.max_steps": 2})
    arms = result.metrics["arms"]
    assert list(arms) == ["none", "weights", "oversample", "classical", "gan"]
    assert {arm["images"] for arm in arms.values()} == {80} and result.metrics["reference"] != "gan"
    assert "GAN" in result.summary[0] and result.report.exists()


def test_compare_varies_any_key_and_sets_a_test_split_aside(films, tmp_path):
    for i, film in enumerate(sorted(films.glob("*/*"))):
        as_real(film, tmp_path / "data" / ("train" if i % 4 else "test") / film.parent.name / f"{i}.png")
    result = hilum.compare(tmp_path / "data", tmp_path / "out", vary={"region": ["lungs", "no-lungs"]})
    arms = result.metrics["arms"]
    assert arms["lungs"]["images"] == 60 and any("backbones differ" in line for line in result.summary)
    assert arms["lungs"]["auc"]["value"] > arms["no-lungs"]["auc"]["value"]


def test_tuned_arms_get_the_same_steps(films, tmp_path, monkeypatch):
    taken, run = [], loop.run
    monkeypatch.setattr(loop, "run", lambda *arguments: taken.append(run(*arguments)) or taken[-1])
    settings = TUNED | {"fit.max_steps": 0, "fit.epochs": 0.5}
    hilum.compare(films, tmp_path / "out", vary={"balance": ["none", "oversample"]}, folds=1, settings=settings)
    assert taken[0].planned < taken[1].planned and taken[0].steps == taken[1].steps


def test_an_arm_measures_what_train_ships(run, films, tmp_path):
    options = {"folds": 1, "settings": {"split.test": 0.3}}
    arms = hilum.compare(films, tmp_path / "out", vary={"fit.views": [1, 2]}, **options).metrics["arms"]
    trained = hilum.train(films, run, **options).metrics
    keys = ("auc", "calibration_error", "answered_ok", "confusion")
    assert {key: arms["1"][key] for key in keys} == {key: trained[key] for key in keys}
    assert arms["2"]["calibration_error"] != arms["1"]["calibration_error"]


@pytest.mark.parametrize(
    ("key", "values", "same"), [("image.read_size", [256, 75], False), ("fit.rate", [0.1, 0.2], True)]
)
def test_arms_differ_or_are_said_not_to(films, tmp_path, key, values, same):
    result = hilum.compare(films, tmp_path / "out", vary={key: values[::-1]}, folds=1, settings=QUICK)
    assert any("very same predictions" in line for line in result.summary) == same
