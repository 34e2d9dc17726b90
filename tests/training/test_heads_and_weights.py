import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from hilum.evaluation.task import Task
from hilum.training.correction import supported_correction
from hilum.training.examples import Examples
from hilum.training.feature_cache import FeatureCache
from hilum.training.linear_head import fit_linear_head
from hilum.training.session import Session
from hilum.training.weights import evidence_share, loss_weights

TWO = Task(("a", "b"), positive=1)


def weights_of(labels, sites, classes=2):
    rows = np.arange(len(labels))
    task = Task(tuple("abc"[:classes]))
    examples = Examples(lambda some: np.zeros((len(some), 1), np.uint8), task, labels[:, None], rows, sites, rows < 0)
    return loss_weights(examples, rows, balanced=True)


def test_weights_and_repeats_add_no_evidence_for_a_scarce_class():
    labels, rows = np.repeat([0, 1], [190, 10]), np.arange(200)
    examples = Examples(lambda some: np.zeros((len(some), 1), np.uint8), TWO, labels[:, None], rows, 0 * rows, rows < 0)
    repeated = np.concatenate([rows, np.tile(rows[190:], 18)])
    assert evidence_share(examples, rows, loss_weights(examples, rows, balanced=True)) == pytest.approx(38 / 200)
    assert evidence_share(examples, repeated, np.ones((380, 1))) == pytest.approx(38 / 200)
    assert evidence_share(examples, rows, np.ones((200, 1))) == pytest.approx(1)


@pytest.mark.parametrize("findings", [False, True])
def test_the_linear_head_agrees_with_scikit_learn(findings):
    random = np.random.default_rng(0)
    labels = np.arange(300) % 3
    features, weights = random.normal(size=(300, 8)) + np.eye(3, 8)[labels] + 5, random.uniform(0.5, 2, (300, 1))
    task, spreads = Task(("a", "b", "c"), findings=findings), np.full(8, 0.3)
    if findings:
        targets = np.eye(3, dtype=int)[labels]
        ours = expit(fit_linear_head(task, features, targets, weights.repeat(3, 1), spreads).logits(features))[:, 1]
        theirs = LogisticRegression(C=0.09, tol=1e-8).fit(features, labels == 1, weights[:, 0])
    else:
        ours = softmax(fit_linear_head(task, features, labels[:, None], weights, spreads).logits(features), axis=1)[
            :, 1
        ]
        theirs = LogisticRegression(C=0.09, tol=1e-8, max_iter=500).fit(features, labels, weights[:, 0])
    np.testing.assert_allclose(ours, theirs.predict_proba(features)[:, 1], atol=2e-3)


@given(st.lists(st.integers(20, 300), min_size=6, max_size=6))
def test_weights_even_out_the_classes_overall_and_within_each_site(counts):
    labels, sites = np.repeat([0, 1, 2] * 2, counts), np.repeat([0, 0, 0, 1, 1, 1], counts)
    totals = np.zeros((2, 3))
    np.add.at(totals, (sites, labels), weights_of(labels, sites, 3)[:, 0])
    assert totals.sum(0) == pytest.approx(totals.sum() / 3)
    assert totals / totals.sum(1, keepdims=True) == pytest.approx(1 / 3, abs=0.03)


def test_a_head_does_not_profit_from_recognising_the_site():
    random = np.random.default_rng(0)

    def draw(sick_from_first_site):
        labels = np.arange(600) % 2
        sites = np.where(random.random(600) < sick_from_first_site, labels, 1 - labels)
        return random.normal(size=(600, 2)) + np.c_[1.5 * labels, 4 * sites], labels, sites

    (features, labels, sites), (new, truth, _) = draw(0.9), draw(0.1)
    aucs = []
    for told in (sites, np.zeros_like(sites)):
        head = fit_linear_head(TWO, features, labels[:, None], weights_of(labels, told), np.ones(2))
        aucs.append(roc_auc_score(truth, head.logits(new)[:, 1]))
    assert aucs[0] > 0.8 > 0.5 > aucs[1]


def test_sites_that_hold_one_class_each_can_still_be_trained_on():
    labels = np.repeat([0, 1], [30, 10])
    np.testing.assert_allclose(weights_of(labels, labels), weights_of(labels, np.zeros(40, int)))


def test_a_head_is_corrected_where_that_helps_and_seldom_otherwise():
    def correction(seed, films, model_reads):
        random, labels = np.random.default_rng(seed), np.arange(films) % 2
        features = random.normal(size=(films, 12)) + 2.5 * np.eye(12)[0] * labels[:, None]
        logits = np.outer(features[:, model_reads] + 3, [-1, 1])
        head, _ = supported_correction(TWO, logits, features, labels[:, None], np.arange(films))
        return head, logits, features, labels

    head, logits, features, labels = correction(0, 120, model_reads=1)
    assert roc_auc_score(labels, (logits + head.logits(features))[:, 1]) > 0.8
    assert sum(correction(seed, 40, model_reads=0)[0] is not None for seed in range(20)) <= 4


@given(st.lists(st.tuples(st.lists(st.integers(0, 9), min_size=1), st.integers(0, 1)), min_size=1))
def test_each_film_and_view_goes_through_the_backbone_once(requests):
    extracted = []

    def extract(rows, view):
        extracted.extend((row, view) for row in rows.tolist())
        return np.array([[row, view] for row in rows], np.float32)

    cache = FeatureCache(extract, 2, 2, Session())
    for rows, view in requests:
        assert cache.take(np.array(rows), [view]).tolist() == [[row, view] for row in rows]
    assert len(extracted) == len(set(extracted))
