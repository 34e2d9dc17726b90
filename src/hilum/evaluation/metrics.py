"""The scores of held-out predictions: the content of metrics.json. docs/report.md lists the keys."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hilum.evaluation.calibration_line import UNDEFINED, calibration_line
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.resampling import FEWEST_DRAWS, Draws, Interval, Resampler, interval, mean
from hilum.evaluation.task import UNKNOWN, Task

CALIBRATION_BINS = 10
BRIER_PULL = 0.5  # the imaginary patient counts half, since few answers are wrong with certainty
USUAL_SENSITIVITY = 0.9  # at which the specificity is given, for a model that was not set to one
TO_HALVE = 3  # an interval narrows with the square root of the patients, so halving it takes three times as many more

Scores = dict[str, Draws | None]


class OneAgainstRest(NamedTuple):
    """One class or finding. Each field has an entry for every film."""

    wanted: np.ndarray  # the film has it
    others: np.ndarray  # the film is known not to have it
    called: np.ndarray  # the model says that the film has it
    probability: np.ndarray


def score(
    held: HeldOut, *, left_out: Mapping[str, int] | None = None, share_tested: float = 1.0, seed: int = 0
) -> dict[str, Any]:
    """Every score as `{value, low, high}`, overall and under `per_class`.

    `left_out` counts, by name, the films that could not be used. `share_tested` is the chance that such a film
    would have been among those scored. The overall sensitivity, specificity, predictive values, F1 and PR-AUC
    are those of the class to detect, or else the mean over the classes or findings that have films.
    """
    task, sampler = held.task, sampler_for(held, seed)
    missing = [int((left_out or {}).get(name, 0)) for name in task.names]
    each = against_rest(held)
    by_name = [main_scores(sampler, one) | _further_scores(sampler, one) for one in each]
    for scores, one, count in zip(by_name, each, missing, strict=True):
        scores["sensitivity_with_refusals"] = scores["sensitivity"]
        if count:
            scores["sensitivity_with_refusals"] = _with_refusals(
                one, held.groups, count, share_tested, seed, sampler.draw_count
            )
    by_question = _question_scores(sampler, held)

    per_class = {}
    for index, (name, one) in enumerate(zip(task.names, each, strict=True)):
        scores = by_name[index] | by_question[index] if task.findings else by_name[index]
        counts = {"images": int(one.wanted.sum()), "patients": sampler.patients_among(one.wanted)}
        per_class[name] = {**counts, "left_out": missing[index], **{k: interval(v) for k, v in scores.items()}}
        known = one.wanted | one.others
        per_class[name] |= calibration_line(one.wanted[known], one.probability[known], held.groups[known])
    # Several classes or findings have a line each, and a mean of those would let opposite faults cancel.
    main = names_with_curves(task)
    line = {key: per_class[task.names[main[0]]][key] for key in UNDEFINED} if len(main) == 1 else UNDEFINED

    has_films = [bool(one.wanted.any()) or count > 0 for one, count in zip(each, missing, strict=True)]
    confusions = [_confusion(question) for question in held.questions()]
    return {
        "classes": list(task.names),
        "positive": None if task.positive is None else task.names[task.positive],
        "findings": task.findings,
        "images": len(held),
        "patients": sampler.patients,
        "left_out": dict(zip(task.names, missing, strict=True)),
        **_overall(held, by_name, has_films),
        **{key: interval(mean(scores[key] for scores in by_question)) for key in by_question[0]},
        **line,
        "more_patients_to_halve_intervals": TO_HALVE * sampler.patients,
        "confusion": confusions if task.findings else confusions[0],
        "per_class": per_class,
    }


def brief_score(held: HeldOut, seed: int = 0) -> dict[str, Any]:
    """The main scores only, for a site or a subgroup."""
    sampler = sampler_for(held, seed)
    return brief_score_of(sampler, held, [main_scores(sampler, one) for one in against_rest(held)])


def brief_score_of(sampler: Resampler, held: HeldOut, by_name: list[Scores]) -> dict[str, Any]:
    """The same, from the `main_scores` of each class or finding."""
    each = against_rest(held)
    return {
        "images": len(held),
        "patients": sampler.patients,
        "accuracy": interval(mean(accuracies(sampler, held))),
        **_overall(held, by_name, [bool(one.wanted.any()) for one in each]),
        "classes": {name: int(one.wanted.sum()) for name, one in zip(held.task.names, each, strict=True)},
    }


def names_with_curves(task: Task) -> list[int]:
    """The classes or findings that have a ROC curve of their own. Two classes have one between them."""
    if len(task.names) == 2 and not task.findings:
        return [1 if task.positive is None else task.positive]
    return list(range(len(task.names)))


def leading_names(held: HeldOut) -> list[int]:
    """Those whose mean is the overall sensitivity or specificity: the class to detect, or else all that have films."""
    if held.task.positive is not None:
        return [held.task.positive]
    has_films = (held.task.indicators(held.targets) == 1).any(0)
    return np.flatnonzero(has_films).tolist() or list(range(len(has_films)))


def sampler_for(held: HeldOut, seed: int) -> Resampler:
    """Findings get the fewest draws, since every score is worked out for each of them."""
    return Resampler(held.groups, seed, FEWEST_DRAWS if held.task.findings else None)


def against_rest(held: HeldOut) -> list[OneAgainstRest]:
    truth, called = held.task.indicators(held.targets), held.task.indicators(held.labels)
    return [
        OneAgainstRest(truth[:, c] == 1, truth[:, c] == 0, called[:, c] == 1, held.probabilities[:, c])
        for c in range(len(held.task.names))
    ]


def forecasts(
    truth: np.ndarray, probabilities: np.ndarray, positive: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What calibration is judged on: each image's stated probability, whether it came true, and its bin.

    With two options that is the probability of the positive (or second) one; else of the likeliest.
    """
    if probabilities.shape[1] == 2:
        about = np.full(len(truth), 1 if positive is None else positive)
    else:
        about = probabilities.argmax(1)
    stated = probabilities[np.arange(len(truth)), about]
    return stated, truth == about, np.minimum((stated * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


def main_scores(sampler: Resampler, one: OneAgainstRest) -> Scores:
    return {
        "sensitivity": sampler.share(one.wanted & one.called, one.wanted),
        "specificity": sampler.share(one.others & ~one.called, one.others),
        "auc": sampler.auc(one.wanted, one.probability, others=one.others),
    }


def accuracies(sampler: Resampler, held: HeldOut) -> list[Draws | None]:
    """One for each question."""
    known = held.targets != UNKNOWN
    right = known & (held.labels == held.targets)
    return list(map(sampler.share, right.T, known.T))


def brier(sampler: Resampler, one: OneAgainstRest) -> Draws | None:
    """The mean squared gap between the probability and the truth."""
    known = one.wanted | one.others
    if not known.any():
        return None
    squares = known * (one.probability - one.wanted) ** 2
    return sampler.draws(sampler.total(squares) / sampler.total(known), known, BRIER_PULL)


def _further_scores(sampler: Resampler, one: OneAgainstRest) -> Scores:
    known, found = one.wanted | one.others, one.wanted & one.called
    return {
        "ppv": sampler.share(found, known & one.called),
        "npv": sampler.share(one.others & ~one.called, known & ~one.called),
        "f1": sampler.share(2 * found, one.wanted.astype(int) + (known & one.called)),
        "pr_auc": sampler.average_precision(one.wanted, one.probability, others=one.others),
        "brier": brier(sampler, one),
    }


def _question_scores(sampler: Resampler, held: HeldOut) -> list[Scores]:
    scores = []
    probabilities = held.task.probabilities_by_question(held.probabilities)
    for index, question in enumerate(held.task.questions):
        truth = held.targets[:, index]
        known, right = truth != UNKNOWN, held.labels[:, index] == truth
        ok = known & ~held.uncertain[:, index]
        scores.append(
            {
                "accuracy": sampler.share(right, known),
                "calibration_error": _calibration_error(sampler, truth, probabilities[index], question.positive),
                "answered_ok": sampler.share(ok, known),
                "error_when_ok": sampler.share(ok & ~right, ok),
            }
        )
    return scores


def _overall(held: HeldOut, by_name: list[Scores], has_films: list[bool]) -> dict[str, Interval]:
    leading = [scores for scores, wanted in zip(by_name, has_films, strict=True) if wanted]
    if held.task.positive is not None:
        leading = [by_name[held.task.positive]]
    return {
        "balanced_accuracy": interval(mean(recalls(held, by_name))),
        "auc": interval(_overall_auc(held, by_name)),
        **{key: interval(mean(scores[key] for scores in leading)) for key in by_name[0] if key != "auc"},
    }


def recalls(held: HeldOut, by_name: list[Scores]) -> list[Draws | None]:
    """The share found of each option of each question. A finding's absence is an option too."""
    keys = ("sensitivity", "specificity") if held.task.findings else ("sensitivity",)
    return [scores[key] for scores in by_name for key in keys]


def _overall_auc(held: HeldOut, by_name: list[Scores]) -> Draws | None:
    # Averaging two classes' one curve with itself would halve the imaginary patient.
    return mean(by_name[name]["auc"] for name in names_with_curves(held.task))


def _confusion(question: HeldOut) -> list[list[int]]:
    counts = np.zeros((len(question.task.names),) * 2, int)
    np.add.at(counts, (question.targets[:, 0], question.labels[:, 0]), 1)
    return counts.tolist()


def _with_refusals(
    one: OneAgainstRest, groups: np.ndarray, refused: int, weight: float, seed: int, draws: int
) -> Draws | None:
    """Sensitivity when each refused film is a missed patient of its own, who counts for `weight`."""
    patients = np.unique(groups[one.wanted], return_inverse=True)[1]
    sampler = Resampler(np.concatenate([patients, -1 - np.arange(refused)]), seed, draws)
    found = np.pad(one.called[one.wanted], (0, refused))
    among = np.concatenate([np.ones(len(patients)), np.full(refused, weight)])
    if not among.any():
        return None
    # The imaginary patient is as large as a scored one. Shrunk by the refused, it would narrow the interval.
    size = np.bincount(patients).mean() if len(patients) else 1
    return sampler.draws(sampler.total(found) / sampler.total(among), among, size=size)


def _calibration_error(
    sampler: Resampler, truth: np.ndarray, probabilities: np.ndarray, positive: int | None
) -> Draws | None:
    known = truth != UNKNOWN
    if not known.any():
        return None
    stated, happened, bins = forecasts(truth, probabilities, positive)
    gaps = [np.abs(sampler.total((stated - happened) * (known & (bins == b)))) for b in range(CALIBRATION_BINS)]
    errors = np.sum(gaps, axis=0) / sampler.total(known)
    errors[1:] += errors[0] - errors[1:].mean()  # resampling noise can only add to an absolute gap
    return sampler.draws(errors, known)
