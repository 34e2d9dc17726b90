"""The path of a large set, with its limits lowered to the size of the simulated one."""

import socket

import pytest
from support import QUICK, rows

import hilum
from hilum import recipes
from hilum.training import learner
from hilum.training.quantize import Int8

SETTINGS = QUICK | {"split.val": 0.15, "views": 2}


@pytest.fixture(autouse=True)
def large(monkeypatch):
    lowered = {
        "workflows.procedure.CROSSED_UNDER": 20,
        "workflows.auto.CROSSED_UNDER": 20,
        "workflows.saving.FEWEST_CHECKED": 5,
        "training.learner.PART": 16,
        "training.quantize.FAITHFUL": 0.5,  # small pictures have fewer pixels to average the rounding over
    }
    for name, value in lowered.items():
        monkeypatch.setattr(f"hilum.{name}", value)


def test_a_run_is_cut_to_its_time_says_so_and_repeats(films, tmp_path, monkeypatch):
    fitted, fit = [], learner.Learner.fit
    monkeypatch.setattr(learner.Learner, "fit", lambda self, *rest: fitted.append((self, rest[1])) or fit(self, *rest))
    first = hilum.train(films, tmp_path / "a", folds=1, time="1s", settings=SETTINGS)
    own, used = fitted[0]
    assert own.examples.counts(used).tolist() == [8, 8] and isinstance(own.int8, Int8) != own.machine.gpu
    assert any("time to learn from 16 of" in sentence for sentence in first.summary)
    assert recipes.load(first.folder / "recipe.toml").steps == {"features": [16]}

    reported = rows(first.folder / "predictions.csv")
    answers = hilum.load(first).predict([row["file"] for row in reported])
    assert [a.probabilities["clear"] for a in answers] == pytest.approx(
        [float(r["p_clear"]) for r in reported], abs=1e-4
    )
    again = hilum.train(films, tmp_path / "b", recipe=first.folder / "recipe.toml")
    assert rows(again.folder / "predictions.csv") == reported


def test_reading_features_resumes_and_needs_no_network(run, films, tmp_path, monkeypatch):
    """`run` has put the weights in the cache."""
    tried, extracted, extract, settings = [], [], learner.extract, SETTINGS | {"int8": False}

    def no_network(*address):
        tried.append(address)
        raise OSError("offline")

    def counted(net, examples, some, *rest):
        extracted.append(len(some))
        if len(extracted) == 5:
            raise KeyboardInterrupt
        return extract(net, examples, some, *rest)

    monkeypatch.setattr(socket, "getaddrinfo", no_network)
    monkeypatch.setattr(socket.socket, "connect", no_network)
    monkeypatch.setattr(learner, "extract", counted)
    with pytest.raises(KeyboardInterrupt):
        hilum.train(films, tmp_path / "a", folds=1, settings=settings)
    resumed = hilum.train(films, tmp_path / "a", folds=1, settings=settings)
    rest = sum(extracted[5:])
    unbroken = hilum.train(films, tmp_path / "b", folds=1, settings=settings)
    assert sum(extracted[5:]) - 2 * rest == 4 * 16 and not tried
    assert rows(resumed.folder / "predictions.csv") == rows(unbroken.folder / "predictions.csv")


def test_a_resumed_comparison_keeps_its_cut_for_every_arm(films, tmp_path, monkeypatch):
    used, fit = [], learner.Learner.fit

    def counted(self, name, some, *rest):
        used.append(len(some))
        if len(used) == 2:
            raise KeyboardInterrupt
        return fit(self, name, some, *rest)

    def compare():
        return hilum.compare(films, tmp_path / "out", vary={"balance": ["none", "weights"]}, folds=1, settings=QUICK)

    monkeypatch.setattr(learner.Learner, "fit", counted)
    with monkeypatch.context() as slow, pytest.raises(KeyboardInterrupt):
        slow.setattr(learner, "fitting_seconds", lambda *sizes: 1e6)
        compare()
    assert "time to learn from 16 of" in compare().report.read_text() and used == [16, 16, 16]
