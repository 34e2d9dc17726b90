import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as sk
from support import held_out

from hilum.evaluation import metrics
from hilum.evaluation.differences import against
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.task import UNKNOWN, Task
from hilum.evaluation.transfer import specificity_at_sensitivity


def score(*predictions, positive=None, uncertain=None, **options):
    return metrics.score(held_out(*predictions, positive, uncertain), **options)


def guesses(n, k, seed, skill=1.5):
    random = np.random.default_rng(seed)
    truth = random.permutation(np.arange(n) % k)
    odds = np.exp((skill * np.eye(k)[truth] + random.normal(size=(n, k))).round())  # rounded, to make ties
    odds /= odds.sum(1, keepdims=True)
    return truth, odds, odds.argmax(1)


def intervals(scores):
    for entry in scores.values():
        if isinstance(entry, dict):
            yield from [entry] if "low" in entry else intervals(entry)


def width(entry):
    return entry["high"] - entry["low"]


@given(n=st.integers(8, 60), k=st.integers(2, 4), seed=st.integers(0, 1000))
def test_values_agree_with_sklearn(n, k, seed):
    truth, odds, predicted = guesses(n, k, seed)
    scores = score(truth, odds, predicted, np.arange(n) // 2, "abcd"[:k])
    assert scores["confusion"] == sk.confusion_matrix(truth, predicted).tolist()
    assert scores["accuracy"]["value"] == pytest.approx(sk.accuracy_score(truth, predicted))
    assert scores["balanced_accuracy"]["value"] == pytest.approx(sk.balanced_accuracy_score(truth, predicted))
    auc = sk.roc_auc_score(truth, odds[:, 1] if k == 2 else odds, multi_class="ovr")
    assert scores["auc"]["value"] == pytest.approx(auc)
    for c, own in enumerate(scores["per_class"].values()):
        wanted, called = truth == c, predicted == c
        expected = {
            "sensitivity": sk.recall_score(wanted, called),
            "specificity": sk.recall_score(~wanted, ~called),
            "ppv": sk.precision_score(wanted, called) if called.any() else None,
            "npv": None if called.all() else sk.precision_score(~wanted, ~called),
            "f1": sk.f1_score(wanted, called),
            "pr_auc": sk.average_precision_score(wanted, odds[:, c]),
        }
        assert {key: own[key]["value"] for key in expected} == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 5)), max_size=20))
def test_any_predictions_give_json_with_intervals_of_some_width(rows):
    truth, predicted, groups = np.array(rows, int).reshape(-1, 3).T
    scores = score(truth, np.eye(3)[predicted], predicted, groups, "abc", positive=0, left_out={"b": 1})
    json.dumps(scores, allow_nan=False)
    for entry in intervals(scores):
        if entry["value"] is not None:
            assert 0 <= entry["low"] <= entry["value"] <= entry["high"] <= 1
            assert width(entry) > 0


@pytest.mark.parametrize("right", [0, 18, 35, 36])
def test_independent_patients_get_the_exact_binomial_interval(right):
    truth = np.arange(36) % 2
    predicted = np.where(np.arange(36) < right, truth, 1 - truth)
    accuracy = score(truth, np.eye(2)[predicted], predicted, np.arange(36), "ab")["accuracy"]
    assert (accuracy["low"], accuracy["high"]) == pytest.approx(binomtest(right, 36).proportion_ci(), abs=0.015)


def test_more_films_of_the_same_patients_do_not_narrow_the_interval():
    once = (*guesses(40, 2, 0), np.arange(40))
    often = [np.repeat(column, 5, axis=0) for column in once]
    first, second = score(*once, "ab"), score(*often, "ab")
    assert (second["images"], second["patients"]) == (200, 40)
    for key in ("accuracy", "auc"):
        assert second[key] == pytest.approx(first[key], abs=1e-4)


def test_refusals_uncertain_answers_and_calibration():
    truth, predicted = np.array([1, 1, 1, 1, 0, 0]), np.array([1, 1, 1, 0, 0, 0])
    odds = np.where(np.eye(2)[predicted], 0.75, 0.25)
    unsure = np.arange(6) == 3
    scores = score(truth, odds, predicted, np.arange(6), "ab", positive=1, uncertain=unsure, left_out={"b": 2})
    assert scores["left_out"] == {"a": 0, "b": 2}
    assert scores["sensitivity"]["value"] == 3 / 4
    assert scores["sensitivity_with_refusals"]["value"] == 3 / 6
    assert (scores["answered_ok"]["value"], scores["error_when_ok"]["value"]) == (5 / 6, 0)
    assert scores["calibration_error"]["value"] == pytest.approx((0.25 + (1 / 3 - 0.25)) / 2)


def test_pairing_sees_a_small_steady_gain_and_no_gain_in_a_copy():
    truth, odds, predicted = guesses(600, 2, 0)
    mended = np.where(np.arange(600) < 100, truth, predicted)
    gain = against(*(held_out(truth, odds, each, np.arange(600), "ab") for each in (mended, predicted)))
    assert gain["balanced_accuracy"]["low"] > 0
    assert width(gain["balanced_accuracy"]) < width(score(truth, odds, predicted, np.arange(600), "ab")["accuracy"])
    assert gain["auc"]["low"] < gain["auc"]["value"] == 0 < gain["auc"]["high"]


def test_memory_is_bounded_on_many_images():
    tracemalloc.start()
    score(*guesses(20_000, 2, 0), np.arange(20_000), "ab")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize("called", [[1, 1, 1, 0], [1, 1, 0, 0]])
def test_counting_refusals_as_misses_never_raises_the_lower_end(called):
    truth, called = np.array([1, 1, 1, 0]), np.array(called)
    scores = score(
        truth, np.eye(2)[called], called, np.arange(4), "ab", positive=1, left_out={"b": 2}, share_tested=0.2
    )
    assert scores["sensitivity_with_refusals"]["low"] <= scores["sensitivity"]["low"]


def test_a_refused_film_counts_for_its_chance_of_being_tested():
    truth = np.array([1, 1, 1, 0])
    scores = score(truth, np.eye(2)[truth], truth, np.arange(4), "ab", positive=1, left_out={"b": 5}, share_tested=0.2)
    assert scores["left_out"]["b"] == 5
    assert scores["sensitivity_with_refusals"]["value"] == pytest.approx(3 / 4)


@given(st.integers(0, 1000))
def test_each_finding_is_scored_on_the_films_whose_label_is_known(seed):
    random = np.random.default_rng(seed)
    targets = np.stack([random.permutation(np.arange(40) % 3 - 1) for _ in range(3)], 1)
    probabilities = random.random((40, 3)).round(1)
    labels, task = (probabilities > 0.5).astype(int), Task(("a", "b", "c"), findings=True)
    scores = metrics.score(HeldOut(task, targets, probabilities, labels, labels < 0, np.arange(40)))
    for c, own in enumerate(scores["per_class"].values()):
        known = targets[:, c] != UNKNOWN
        truth, called = targets[known, c], labels[known, c]
        assert own["auc"]["value"] == pytest.approx(sk.roc_auc_score(truth, probabilities[known, c]))
        assert own["pr_auc"]["value"] == pytest.approx(sk.average_precision_score(truth, probabilities[known, c]))
        assert own["specificity"]["value"] == pytest.approx(sk.recall_score(truth, called, pos_label=0))
        assert own["accuracy"]["value"] == pytest.approx(sk.accuracy_score(truth, called))
    assert scores["auc"]["value"] == pytest.approx(np.mean([c["auc"]["value"] for c in scores["per_class"].values()]))


@given(st.integers(0, 1000), st.sampled_from([0.5, 0.9, 0.99]))
def test_specificity_at_a_sensitivity_is_that_of_the_roc_curve(seed, sensitivity):
    truth, odds, predicted = guesses(50, 2, seed)
    found = specificity_at_sensitivity(held_out(truth, odds, predicted, np.arange(50), "ab", 1), sensitivity)
    false_alarms, hits, _ = sk.roc_curve(truth, odds[:, 1], drop_intermediate=False)
    assert found["value"] == pytest.approx(1 - false_alarms[hits >= sensitivity].min())


def test_a_refusal_among_many_films_of_three_classes():
    scores = score(*guesses(1200, 3, 0), np.arange(1200), "abc", left_out={"b": 1})
    assert scores["sensitivity_with_refusals"]["value"] < scores["sensitivity"]["value"]
