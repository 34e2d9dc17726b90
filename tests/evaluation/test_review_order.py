import numpy as np

from hilum.evaluation.review_order import most_informative_first, most_suspect_first
from hilum.evaluation.task import UNKNOWN, Task

CLASSES = Task(("Normal", "TB", "COVID"))
FINDINGS = Task(("Effusion", "Mass"), findings=True)


def test_the_least_likely_label_comes_first_with_the_likeliest_other_class():
    probabilities = np.array([[0.8, 0.05, 0.15], [0.1, 0.2, 0.7], [0.6, 0.35, 0.05], [np.nan] * 3])
    suspects = most_suspect_first(CLASSES, probabilities, np.array([[0], [0], [1], [2]]))
    assert suspects.rows.tolist() == [1, 2, 0]
    assert suspects.probabilities.tolist() == [0.1, 0.35, 0.8]
    assert suspects.alternatives == ["COVID", "Normal", "COVID"]


def test_a_film_is_as_suspect_as_its_least_likely_finding_and_unknown_ones_do_not_count():
    probabilities = np.array([[0.01, 0.75], [0.125, 0.5], [0.5, 0.5], [0.99, 0.4]])
    targets = np.array([[0, 0], [1, 1], [UNKNOWN, UNKNOWN], [UNKNOWN, 0]])
    suspects = most_suspect_first(FINDINGS, probabilities, targets)
    assert suspects.rows.tolist() == [1, 0, 3]
    assert suspects.alternatives == ["no Effusion", "Mass", "Mass"]


def test_uncertain_films_come_first_and_unpredicted_ones_last():
    clear, unclear = [[0.999, 0.001], [0.001, 0.999]] * 10, [[0.5, 0.5]] * 3
    probabilities = np.array([[np.nan, np.nan], *clear, *unclear])
    for task in (Task(("Normal", "TB")), FINDINGS):
        order = most_informative_first(task, probabilities)
        assert set(order[:3]) == {21, 22, 23}
        assert order[-1] == 0
        assert sorted(order) == list(range(24))
        assert np.array_equal(order, most_informative_first(task, probabilities))


def test_a_slight_chance_of_a_rare_class_counts_as_uncertain():
    of_rare = np.array([0.6, 0.1] + [0.00001] * 98)
    assert most_informative_first(Task(("Normal", "TB")), np.stack([1 - of_rare, of_rare], 1))[0] == 1


def test_no_films_give_empty_orders():
    assert not len(most_informative_first(FINDINGS, np.zeros((0, 2))))
    assert not len(most_suspect_first(FINDINGS, np.zeros((0, 2)), np.zeros((0, 2), int)).rows)
