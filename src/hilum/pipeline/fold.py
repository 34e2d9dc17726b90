"""What happens inside one fold before its test films are looked at: balance, fit, calibrate.

Nothing in this file is handed the test rows.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hilum.balancing import BALANCERS, Balance, TrainingPart
from hilum.balancing.balancer import FitWithPriors
from hilum.clock import Deadline
from hilum.data.stratified import stratified_group_split
from hilum.evaluation.decision import Decision
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.evaluation.task import UNKNOWN, Task
from hilum.model.decide import Calibration
from hilum.planning.budget import Budget
from hilum.training.examples import NO_ROWS
from hilum.training.trainer import Exported, Scorer
from hilum.training.validation import balanced_loss, validation_scores
from hilum.training.weights import evens_out_sites

INNER_FOLDS = 4
SKEWED = 3  # past this ratio of classes, the likeliest class would hardly ever be the rare one
FINDINGS_COVERAGE = 0.9  # the usual coverage would leave nearly every film uncertain about one finding or another
MOST_CALIBRATED = 4000
MOST_REFERENCES = 1000  # films that describe what is familiar
MOST_UNCACHED_REFERENCES = 300  # the same, where each costs a pass through the network
MOST_ON_CURVE = 500  # films that each point of a learning curve is scored on


@dataclass(frozen=True, eq=False)
class FoldModel:
    """A classifier that is ready to predict."""

    scorer: Scorer
    calibration: Calibration
    balance: Balance
    classifier: FitWithPriors
    exported: Exported | None  # for the model that is saved
    cross_fitted: bool
    shortcut: bool  # whether the penalty was raised for one in its training films
    sites_weighted: bool
    out_of_fold: tuple[np.ndarray, np.ndarray]  # rows outside the test, and logits from a fit without their patients
    curve: list[dict[str, Any]] = field(default_factory=list)


def train_fold(
    part: TrainingPart,
    calibration_rows: np.ndarray,
    every_film: np.ndarray,
    budget: Budget,
    *,
    export: bool,
    allow_int8: bool,
    curve: bool,
) -> FoldModel:
    """With `export`, the classifier is calibrated, and later scored, in the very form that is saved.

    `every_film` is all the rows outside the test, with any that there was no time for. They set the prevalence.
    """
    plan = part.plan
    balance = BALANCERS[plan.balance].balance(part, budget)

    # A head on frozen features costs little. So in a small set every film can train it, and still calibrate
    # it through heads that were fitted without that film. That is cross-fitting.
    cross_fitted = plan.frozen and plan.head != "xgboost" and part.small
    rows = np.concatenate([balance.rows, part.val, calibration_rows]) if cross_fitted else balance.rows
    classifier = part.fit(rows, balance, budget.until)

    scorer: Scorer = classifier.fitted
    exported = None
    if export:
        # int8 must be checked on films that the classifier has not learnt from.
        can_check = allow_int8 and not cross_fitted
        exported = classifier.fitted.export(part.rows, part.val if can_check else NO_ROWS)
        scorer = exported.scorer

    if cross_fitted:
        calibrated_on, logits = _out_of_fold_logits(part, balance, rows)
    else:
        calibrated_on = part.examples.sample(calibration_rows, MOST_CALIBRATED, np.random.default_rng(plan.seed))
        logits = scorer.outputs(calibrated_on).logits
    decisions = fit_decisions(
        part.examples.task,
        logits,
        part.examples.targets[calibrated_on],
        part.examples.groups[calibrated_on],
        trained_priors=classifier.priors,
        all_targets=part.examples.targets[part.examples.real(every_film)],
        sensitivity=plan.sensitivity or None,
        coverage=plan.coverage or None,
        evens_out=BALANCERS[plan.balance].evens_out,
    )
    detector = _fit_detector(part, scorer, calibration_rows)

    calibration = Calibration(part.examples.task, decisions, detector)
    sites_weighted = balance.weighted and evens_out_sites(part.examples, rows)
    out_of_fold = (calibrated_on, logits)
    if export and curve and plan.uses_encoder and not cross_fitted:  # the model that `train` saves
        out_of_fold = _with_training_films(out_of_fold, part, balance, scorer)
    model = FoldModel(
        scorer, calibration, balance, classifier, exported, cross_fitted, part.shortcut, sites_weighted, out_of_fold
    )
    if not curve:
        return model
    if not plan.frozen:
        return replace(model, curve=classifier.fitted.history.points)
    watched = np.concatenate([part.val, calibration_rows]) if cross_fitted else part.val
    return replace(model, curve=_learning_curve(part, balance, watched))


def fit_decisions(
    task: Task,
    logits: np.ndarray,
    targets: np.ndarray,
    groups: np.ndarray,
    *,
    trained_priors: list[np.ndarray],
    all_targets: np.ndarray,
    sensitivity: float | None,
    coverage: float | None,
    evens_out: bool,
) -> list[Decision]:
    """One for each question, from held-out logits. `all_targets` give the mix that probabilities are to assume."""
    if task.findings and coverage is None:
        coverage = FINDINGS_COVERAGE
    decisions = []
    for index, (question, own) in enumerate(zip(task.questions, task.logits_by_question(logits), strict=True)):
        known, everyone = targets[:, index] != UNKNOWN, all_targets[:, index]
        counts = np.bincount(everyone[everyone != UNKNOWN], minlength=len(question.options))
        decision = Decision.fit(
            own[known],
            targets[known, index],
            groups[known],
            trained_prior=trained_priors[index],
            prevalence=counts,
            positive=question.positive,
            sensitivity=sensitivity,
            balanced=evens_out and is_skewed(counts),
            coverage=coverage,
        )
        decisions.append(decision)
    return decisions


def is_skewed(shares: np.ndarray) -> bool:
    return bool(shares.max() > SKEWED * shares.min())


def _out_of_fold_logits(part: TrainingPart, balance: Balance, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that can calibrate, and each one's logits from a head that was fitted without its patient."""
    examples, random = part.examples, np.random.default_rng(part.plan.seed)
    usable = examples.real(rows[~np.isin(rows, balance.cannot_calibrate)])
    strata, one_site = examples.strata[usable], np.zeros_like(usable)
    shares = [1 / INNER_FOLDS] * INNER_FOLDS
    inner_fold = stratified_group_split(examples.groups[usable], strata, one_site, shares, random)

    inner_folds, logits = [usable[inner_fold == k] for k in np.unique(inner_fold)], []
    for held_out in inner_folds:
        classifier = part.fit(examples.without_patients_of(rows, held_out), balance, Deadline())
        logits.append(classifier.fitted.outputs(held_out).logits)
    return np.concatenate(inner_folds), np.concatenate(logits)


def _with_training_films(
    calibrating: tuple[np.ndarray, np.ndarray], part: TrainingPart, balance: Balance, scorer: Scorer
) -> tuple[np.ndarray, np.ndarray]:
    """Add the training and validation films, so that their labels can be reviewed too. It takes a few more heads."""
    found = [calibrating, _out_of_fold_logits(part, balance, balance.rows)]
    if len(part.val):
        found.append((part.val, scorer.outputs(part.val).logits))
    rows, logits = zip(*found, strict=True)
    return np.concatenate(rows), np.concatenate(logits)


def _fit_detector(part: TrainingPart, scorer: Scorer, calibration_rows: np.ndarray) -> OutOfDistributionDetector:
    """The training films describe what is familiar, and the other films set how far from that is too far."""
    examples, random = part.examples, np.random.default_rng(part.plan.seed)
    most = MOST_REFERENCES if part.plan.uses_encoder else MOST_UNCACHED_REFERENCES
    reference = examples.sample(examples.real(part.rows), most, random)
    others = examples.sample(np.concatenate([part.val, calibration_rows]), most, random)
    return OutOfDistributionDetector.fit(scorer.outputs(reference).features, scorer.outputs(others).features)


def _learning_curve(part: TrainingPart, balance: Balance, watched: np.ndarray) -> list[dict[str, Any]]:
    """For a frozen backbone: scores on the `watched` films as the training set grows."""
    examples, task, random = part.examples, part.examples.task, np.random.default_rng(part.plan.seed)
    if not len(watched) or part.plan.head == "xgboost":
        return []
    shuffled, watched = random.permutation(balance.rows), examples.sample(watched, MOST_ON_CURVE, random)
    films_alone, points = Balance(balance.rows, balance.weighted), []
    for divisor in (8, 4, 2, 1):
        rows = shuffled[: len(shuffled) // divisor]
        if len(np.unique(examples.strata[rows])) < (2 if task.findings else len(task.names)):
            continue
        fitted = part.fit(rows, films_alone, Deadline()).fitted
        shown = examples.sample(rows, MOST_ON_CURVE, random)
        loss = balanced_loss(task, fitted.outputs(shown).logits, examples.targets[shown])
        scores = validation_scores(task, fitted.outputs(watched).logits, examples.targets[watched])
        points.append({"images": len(rows), "loss": loss, **scores})
    return points
