import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import held_out

from hilum.evaluation.decision import Decision
from hilum.evaluation.metrics import score


def logits(negatives, positives, seed=0, apart=1.83):
    """Overconfident, and 96.6 % accurate at the default distance."""
    truth = np.repeat([0, 1], [negatives, positives])
    z = 3 * (np.random.default_rng(seed).normal(size=len(truth)) + apart * (2 * truth - 1))
    return np.c_[-z, z], truth


def fit(data, prevalence=(2, 1), trained_prior=(1, 1), **options):
    return Decision.fit(*data, trained_prior=trained_prior, prevalence=prevalence, positive=1, **options)


def test_a_good_model_answers_most_films_and_is_seldom_wrong_on_them():
    z, truth = logits(1400, 700, seed=99)
    runs = []
    for seed in range(5):
        decision = fit(logits(600, 290, seed))
        answers = (decision.probabilities(z), decision.labels(z), np.arange(len(z)))
        scores = score(held_out(truth, *answers, "ab", uncertain=decision.uncertain(z)))
        runs.append([scores[key]["value"] for key in ("answered_ok", "error_when_ok", "calibration_error")])
    answered, wrong, calibration = np.mean(runs, axis=0)
    assert answered >= 0.85 and wrong <= 0.015 and calibration <= 0.02


def test_the_rare_class_keeps_its_coverage():
    z, _ = logits(0, 2000, seed=99, apart=0.8)
    decisions = [fit(logits(400, 25, seed, apart=0.8), prevalence=(16, 1)) for seed in range(40)]
    assert np.mean([(each.labels(z) == 0) & ~each.uncertain(z) for each in decisions]) <= 0.05


@pytest.mark.parametrize(("rare", "coverage"), [(200, 0.985), (19, 0.95), (9, 0.9), (3, 0.8)])
def test_coverage_is_what_the_data_allow(rare, coverage):
    assert fit(logits(300, rare)).coverage == pytest.approx(coverage)


def test_coverage_holds_when_each_patient_has_many_alike_films():
    new, _ = logits(0, 4000, seed=99, apart=0.3)
    missed = []
    for seed in range(150):
        z, truth = logits(20, 20, seed, apart=0.3)
        films = np.repeat(np.arange(40), 10)
        jitter = np.random.default_rng(seed).normal(0, 0.05, (400, 1)) * (-1, 1)
        decision = fit((z[films] + jitter, truth[films], films))
        missed.append((decision.evidence(new)[:, 1] < decision.conformal_thresholds[1]).mean())
    assert decision.coverage == 0.95 and np.mean(missed) < 0.055


@pytest.mark.parametrize(("positives", "asked", "supported"), [(5, 0.99, 5 / 6), (30, 0.9, 0.9)])
def test_the_sensitivity_that_is_stated_is_reached(positives, asked, supported):
    new, _ = logits(0, 2000, seed=999, apart=0.7)
    decisions = [fit(logits(200, positives, seed, apart=0.7), sensitivity=asked) for seed in range(150)]
    assert decisions[0].supported_sensitivity == pytest.approx(supported)
    assert np.mean([each.labels(new) for each in decisions]) > supported - 0.015


@pytest.mark.parametrize("options", [{}, {"balanced": True}, {"sensitivity": 0.9}])
def test_the_operating_threshold_is_where_the_label_turns(options):
    decision, (z, _) = fit(logits(300, 50, apart=0.7), (6, 1), **options), logits(200, 200, 1, apart=0.5)
    for prevalence in (None, np.array([0.99, 0.01])):
        reached = decision.probabilities(z, prevalence)[:, 1] >= decision.operating_threshold(prevalence)
        assert (reached == decision.labels(z)).all()


def test_separated_logits_give_no_certainty():
    decision = fit(logits(10, 10, apart=50))
    assert 0.8 < np.median(decision.probabilities(logits(0, 10, apart=50)[0])[:, 1]) < 0.98
    assert decision.probabilities(np.array([[-1e9, 1e9]])).max() < 1


@pytest.mark.parametrize("apart", [0, -1])
def test_useless_logits_give_the_prevalence(apart):
    decision = fit(logits(300, 300, apart=apart), prevalence=(9, 1), trained_prior=(9, 1))
    assert decision.temperature > 0
    assert decision.probabilities(logits(50, 50, 1, apart)[0])[:, 1] == pytest.approx(0.1, abs=0.04)


def test_the_threshold_reaches_the_sensitivity_and_wastes_none():
    decision = fit(logits(600, 600, apart=0.7), sensitivity=0.95)
    assert decision.labels(logits(0, 5000, 1, apart=0.7)[0]).mean() == pytest.approx(0.95, abs=0.02)
    z, truth = logits(100, 100, apart=8)
    assert (fit((z, truth), sensitivity=0.8).labels(z) == truth).all()


def test_balanced_labels_find_more_of_the_rare_class():
    data, (z, _) = logits(900, 100, apart=0.7), logits(0, 1000, 1, apart=0.7)
    assert fit(data, (9, 1), balanced=True).labels(z).mean() > fit(data, (9, 1)).labels(z).mean() + 0.3


def test_another_prevalence_follows_bayes_rule():
    z, truth = logits(50, 50)
    decision = fit((z, truth), prevalence=(1, 1))
    stored, restated = decision.probabilities(z), decision.probabilities(z, np.array([0.9, 0.1]))
    assert restated[:, 1] / restated[:, 0] == pytest.approx(stored[:, 1] / stored[:, 0] / 9)


@given(st.lists(st.integers(0, 4), min_size=2, max_size=4), st.sampled_from([0, 1e-3, 1, 1e4]))
def test_any_few_images_give_a_decision_that_survives_json(counts, scale):
    k, truth = len(counts), np.repeat(np.arange(len(counts)), counts)
    z = scale * np.random.default_rng(0).normal(size=(len(truth) + 3, k))
    decision = fit((z[3:], truth), np.arange(1, k + 1), np.ones(k), sensitivity=0.9)
    assert Decision.from_dict(json.loads(json.dumps(asdict(decision), allow_nan=False))) == decision
    assert decision.probabilities(z).sum(1) == pytest.approx(1)
    assert decision.labels(z).shape == decision.uncertain(z).shape == (len(z),)


def test_what_prediction_needs_is_light_to_import():
    code = (
        "import sys, hilum.evaluation.decision, hilum.evaluation.out_of_distribution, hilum.report.pictures;"
        "assert not {'scipy', 'sklearn', 'pandas', 'matplotlib', 'jinja2', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
