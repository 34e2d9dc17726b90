"""The path of a large set, with its limits lowered to the size of the simulated one."""

import numpy as np
import pytest
from support import QUICK, rows, table_of

import hilum
from hilum import recipes
from hilum.planning.budget import Budget
from hilum.training.encoder_trainer import EncoderTrainer


@pytest.fixture(autouse=True)
def large(monkeypatch):
    lowered = {"pipeline.experiment.LARGE_SET": 20, "training.feature_cache.BLOCK": 16}
    for name, value in lowered.items():
        monkeypatch.setattr(f"hilum.{name}", value)


def watch(monkeypatch, method, interrupt_at=0):
    """The arguments of each call of one of the trainer's methods."""
    calls, original = [], getattr(EncoderTrainer, method)

    def spy(self, *arguments):
        calls.append((self, *arguments))
        if len(calls) == interrupt_at:
            raise KeyboardInterrupt
        return original(self, *arguments)

    monkeypatch.setattr(EncoderTrainer, method, spy)
    return calls


def test_a_run_is_undersampled_to_its_time_says_so_and_repeats(films, tmp_path, monkeypatch):
    fits = watch(monkeypatch, "fit")
    first = hilum.train(films, tmp_path / "a", folds=1, time="1s")
    trainer, _, training, _ = fits[0]
    assert trainer.examples.counts(training.rows).tolist() == [8, 8]
    assert hilum.load(first).manifest.decision.prevalence == pytest.approx((0.6, 0.4), abs=0.03)
    assert any("time to learn from 16 of" in sentence for sentence in first.summary)
    assert recipes.request(first.folder / "recipe.toml").steps == {"features": [16]}
    again = hilum.train(films, tmp_path / "b", recipe=first.folder / "recipe.toml")
    assert rows(again.folder / "predictions.csv") == rows(first.folder / "predictions.csv")


def test_reading_features_resumes(films, tmp_path, monkeypatch):
    extractions = watch(monkeypatch, "_extract", interrupt_at=3)
    with pytest.raises(KeyboardInterrupt):
        hilum.train(films, tmp_path / "a", folds=1)
    resumed = hilum.train(films, tmp_path / "a", folds=1)
    after_resuming = sum(len(some) for _, some, _ in extractions[3:])
    assert after_resuming == 80 - 2 * 16
    unbroken = hilum.train(films, tmp_path / "b", folds=1)
    assert rows(resumed.folder / "predictions.csv") == rows(unbroken.folder / "predictions.csv")


def test_a_resumed_comparison_keeps_its_film_count_for_every_arm(films, tmp_path, monkeypatch):
    fits = watch(monkeypatch, "fit", interrupt_at=2)

    def compare():
        return hilum.compare(films, tmp_path / "out", vary={"balance": ["none", "weights"]}, folds=1)

    with monkeypatch.context() as slow, pytest.raises(KeyboardInterrupt):
        slow.setattr(Budget, "for_shared_features", lambda self, share: self.before(1e6))
        compare()
    assert "time to learn from 16 of" in compare().report.read_text()
    assert [len(training.rows) for _, _, training, _ in fits] == [16] * 4


def test_a_torch_model_is_scored_after_it_is_quantised(films, tmp_path, monkeypatch):
    monkeypatch.setattr("hilum.training.quantize.FEWEST_CHECKED", 5)
    monkeypatch.setattr("hilum.training.quantize.SAME_LABELS", 0.8)
    monkeypatch.setattr("hilum.training.quantize.MEAN_SHIFT", 0.2)
    result = hilum.train(films, tmp_path / "run", folds=1, settings=QUICK | {"split.val": 0.15})
    model, reported = hilum.load(result), rows(result.folder / "predictions.csv")
    predicted = [each.probabilities["clear"] for each in model.predict([row["file"] for row in reported])]
    assert model.manifest.int8 and predicted == pytest.approx([float(row["p_clear"]) for row in reported], abs=1e-4)


def test_a_shortcut_holds_the_head_back(films, tmp_path, monkeypatch):
    for module in ("pipeline.experiment", "training.encoder_trainer"):
        monkeypatch.setattr(f"hilum.{module}.MOST_FILMS_WITH_SHORTCUT", 10)
    table = table_of(films)
    clean = hilum.train(table, tmp_path / "clean", folds=1)
    confounded = hilum.train(
        table.assign(view=table["label"].map({"clear": "PA", "opacity": "AP"})), tmp_path / "confounded", folds=1
    )
    free, held_back = (np.linalg.norm(hilum.load(each).network.head.weights) for each in (clean, confounded))
    assert held_back < 0.75 * free
    assert ["penalty was raised" in each.report.read_text() for each in (clean, confounded)] == [False, True]
