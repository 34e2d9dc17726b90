"""Which films a reviewer should look at first. Arrays are as `Task` describes them, and an order is a list of rows."""

from dataclasses import dataclass

import numpy as np

from hilum.evaluation.task import UNKNOWN, Task

SUSPECTS_FILE = "label-review.csv"  # in a run's folder, where the review page looks for it
NOISE = 0.1  # on the logarithm of a film's uncertainty


@dataclass(frozen=True, eq=False)
class SuspectLabels:
    """One entry for each film that has a label, the most suspect first."""

    rows: np.ndarray
    probabilities: np.ndarray  # that the model gives the label; with findings, that of the least likely one
    alternatives: list[str]  # the likeliest other class; with findings, the change, such as "no Effusion"


def most_informative_first(task: Task, probabilities: np.ndarray) -> np.ndarray:
    """Unlabelled films, ordered by what the model would learn from their labels. This is uncertainty sampling.

    `probabilities` is (films, names). A film without a prediction has NaN there, and goes last.
    """
    is_predicted = ~np.isnan(probabilities).any(1)
    priority = np.full(len(probabilities), -np.inf)
    if is_predicted.any():
        by_question = task.probabilities_by_question(probabilities[is_predicted])
        uncertainty = np.mean([_uncertainty(own) for own in by_question], 0)
        priority[is_predicted] = np.log(uncertainty + 1e-12)

    # The most uncertain films tend to be alike, so a little noise makes the first few dozen more varied.
    # Its seed is fixed, so that the same films always come in the same order.
    noise = np.random.default_rng(0).gumbel(scale=NOISE, size=len(priority))
    return np.argsort(-(priority + noise), kind="stable")


def most_suspect_first(task: Task, probabilities: np.ndarray, targets: np.ndarray) -> SuspectLabels:
    """Labelled films, ordered by how likely their label is wrong.

    `probabilities` is (films, names), and must be out-of-fold: a model agrees with a wrong label that it has learnt.
    `targets` is (films, questions). A film with no known label, or with NaN for a prediction, is left out.
    """
    films = np.arange(len(targets))
    by_question = task.probabilities_by_question(probabilities)
    of_label = np.stack([own[films, given] for own, given in zip(by_question, targets.T, strict=True)], 1)
    of_label = np.where(targets == UNKNOWN, np.inf, of_label)

    lowest, doubted_question = of_label.min(1), of_label.argmin(1)
    rows = np.argsort(lowest, kind="stable")
    rows = rows[np.isfinite(lowest[rows])]

    questions, alternatives = task.questions, []
    for row, question in zip(rows, doubted_question[rows], strict=True):
        others = by_question[question][row].copy()
        others[targets[row, question]] = -1
        alternatives.append(questions[question].options[others.argmax()])
    return SuspectLabels(rows, lowest[rows], alternatives)


def _uncertainty(probabilities: np.ndarray) -> np.ndarray:
    """The Gini impurity of one question's probabilities."""
    # They are moved halfway to what they would be if all options were equally common, so a rare one gets its turn.
    evened = probabilities / np.sqrt(probabilities.mean(0) + 1e-12)
    evened /= evened.sum(1, keepdims=True)
    return (evened * (1 - evened)).sum(1)
