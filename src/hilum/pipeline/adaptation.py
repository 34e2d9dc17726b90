"""What `adapt` does: a model's calibration, threshold and perhaps its head, set anew on a few local films."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np

from hilum.data import positive_class
from hilum.data.stratified import stratified_group_split
from hilum.errors import HilumError
from hilum.evaluation.decision import HIGH_COVERAGE, USUAL_COVERAGE, Decision
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.evaluation.task import UNKNOWN, Task
from hilum.evaluation.transfer import held_up
from hilum.model import Model
from hilum.model.decide import Calibration
from hilum.model.folder import write_model
from hilum.model.linear import LinearHead
from hilum.model.network import Outputs
from hilum.nets.registry import ENCODER
from hilum.pipeline import label_review, scoring, training_record
from hilum.pipeline.cohort import Cohort, is_demo
from hilum.pipeline.experiment import films_to_check
from hilum.pipeline.fold import fit_decisions, is_skewed
from hilum.pipeline.fold_result import Extras, FoldResult, predict_test_films, scorer_of
from hilum.pipeline.local_films import FEWEST_TO_ADAPT, LocalFilms
from hilum.report import methods
from hilum.report.summary import summary
from hilum.training.correction import supported_correction
from hilum.training.examples import NO_ROWS
from hilum.training.scorers import NetworkScorer

FOLDS, FOLDS_WHEN_FEW, FEW = 5, 10, 200  # with few films, each fold must keep nearly all of them to set its threshold


@dataclass(frozen=True)
class Goal:
    task: Task
    sensitivity: float | None


@dataclass(frozen=True, eq=False)
class Adaptation:
    correction: LinearHead | None  # None where the head stays as it is
    calibration: Calibration


def goal_for(model: Model, sensitivity: float | None, positive: object) -> Goal:
    """The class to detect and the sensitivity to reach: as asked, or else as the model had them."""
    task = model.task
    if sensitivity is not None and not 0 < sensitivity < 1:
        raise HilumError(f"The sensitivity cannot be {sensitivity}; write 90 % as 0.9.")
    if task.findings and positive is not None:
        raise HilumError("Every finding is one to detect, so --positive does not go with this model; drop it.")
    if not task.findings:
        if sensitivity and len(task.names) != 2:
            raise HilumError("A sensitivity can be asked for with two classes only, and this model has more.")
        if positive is not None or task.positive is None:
            task = replace(task, positive=positive_class(task.names, positive, needed=bool(sensitivity)))
    return Goal(task, sensitivity or model.manifest.decisions[0].sensitivity)


def write(
    model: Model, films: LocalFilms, goal: Goal, folder: Path, about: dict[str, str], seconds: Callable[[], float]
) -> list[str]:
    """Adapt, estimate how the result will do, and write the new run. Returns the summary."""
    cohort, preprocessing = replace(films.cohort, task=goal.task), model.manifest.preprocessing
    everything = np.arange(len(cohort))
    adapter = _Adapter(model, cohort, goal, may_move_head=not films.fitted_on)
    adapted = adapter.fit(everything)
    result = adapter.cross_validate()

    left_out = scoring.left_out_of(cohort, None, result)
    metrics = scoring.measure(cohort, result, left_out, scoring.networks_of(cohort, model.network, preprocessing))
    metrics["head_moved"] = adapted.correction is not None
    # Of evaluate's verdicts, only this one needs no figures from home to compare with.
    if (outcome := held_up(metrics, results={}))["verdict"] == "chance":
        metrics["held_up"] = outcome
    kept = [name for name, enough in zip(goal.task.names, adapter.has_enough, strict=False) if not enough]
    report = scoring.report_of(
        cohort,
        result,
        preprocessing,
        kind="adapt",
        about=about,
        metrics=metrics,
        left_out=left_out,
        decisions=adapted.calibration.decisions,
        explains=model.manifest.explains,
        known_to_be_new=films.known_to_be_new,
        cross_validated=True,
        uses=[],
        methods=methods.of_adaptation(
            model.manifest, len(cohort), metrics["head_moved"], cohort.dataset.patients_known
        ),
        remarks=[*films.remarks, *methods.remarks_on_adaptation(metrics["head_moved"], films.fitted_on, kept)],
        simulated=is_demo(cohort.dataset),
        simulated_model=model.manifest.simulated,
        seconds=seconds(),
    )
    scoring.write_results(folder, cohort, result, report)
    label_review.write(folder, cohort, result)
    held_back = NO_ROWS if adapted.correction or films.fitted_on else everything
    training_record.write(folder, cohort.dataset, everything, held_back)
    training_record.inherit(folder, model)

    results = scoring.headline(report) | {
        "adapted": True,
        "audit": model.manifest.results.get("audit"),  # that of the data which the network learnt from
        "record_lacking": not training_record.is_complete(model),
        "pretraining": model.manifest.results.get("pretraining", {}),
    }
    decisions = list(adapted.calibration.decisions)
    manifest = replace(model.manifest, decisions=decisions, results=results, made=date.today().isoformat())
    network = model.network.corrected(adapted.correction) if adapted.correction else model.network
    write_model(folder / "model", manifest, network, adapted.calibration.detector, model.lungs.path, model.view.path)
    return summary(report)


class _Adapter:
    """Each film goes through the network once. All that follows works on its logits and features."""

    def __init__(self, model: Model, cohort: Cohort, goal: Goal, may_move_head: bool) -> None:
        self.model, self.cohort, self.goal, self.may_move_head = model, cohort, goal, may_move_head
        self.has_enough = _questions_with_enough(cohort)
        self.scorer = scorer_of(model, cohort)
        self.logits, self.features, _ = self.scorer.outputs(np.arange(len(cohort)))

    def fit(self, rows: np.ndarray) -> Adaptation:
        task, targets, groups = self.goal.task, self.cohort.targets[rows], self.cohort.groups[rows]
        targets = np.where(self.has_enough, targets, UNKNOWN)
        correction, logits = None, self.logits[rows]
        if self.may_move_head:
            # If the head moves, these logits come from corrections that were fitted without each film's patient.
            correction, logits = supported_correction(task, logits, self.features[rows], targets, groups)

        # Calibration expects little bias, and another hospital can shift every logit a long way.
        shift, earlier = _mean_logits(task, logits, targets), self.model.manifest.decisions
        decisions = fit_decisions(
            task,
            logits - shift,
            targets,
            groups,
            trained_priors=[np.ones(len(question.options)) for question in task.questions],
            all_targets=targets,
            sensitivity=self.goal.sensitivity,
            coverage=_chosen_coverage(earlier[0]),
            evens_out=True,
        )
        decisions = [_unshifted(*pair) for pair in zip(decisions, task.logits_by_question(shift), strict=True)]
        decisions = [
            _with_rule_of(old, new) if enough else old
            for new, old, enough in zip(decisions, earlier, self.has_enough, strict=True)
        ]
        detector = OutOfDistributionDetector.fit(self.features[rows], held_out=self.features[:0])
        return Adaptation(correction, Calibration(task, decisions, detector))

    def cross_validate(self) -> FoldResult:
        """Each film's prediction after the same adaptation, made without its patient."""
        cohort, preprocessing = self.cohort, self.model.manifest.preprocessing
        folds = FOLDS_WHEN_FEW if len(cohort) < FEW else FOLDS
        strata, one_site = cohort.task.strata(cohort.targets), np.zeros(len(cohort), int)
        parts = stratified_group_split(cohort.groups, strata, one_site, [1 / folds] * folds, np.random.default_rng(0))
        uses_encoder = self.model.manifest.backbone == ENCODER
        checked = math.ceil(films_to_check(len(cohort), uses_encoder) / folds)

        results = []
        for part in np.unique(parts):
            adapted = self.fit(np.flatnonzero(parts != part))
            network = self.model.network.corrected(adapted.correction) if adapted.correction else self.model.network
            scorer = _FromKnownOutputs(network, self.scorer.inputs_of, self.logits, self.features, adapted.correction)
            test, extras = np.flatnonzero(parts == part), Extras(heat_maps=checked, resaved=checked)
            name = f"fold{part + 1}"
            results.append(predict_test_films(cohort, test, name, preprocessing, scorer, adapted.calibration, extras))
        return FoldResult.joined(results)


@dataclass(frozen=True, eq=False)
class _FromKnownOutputs(NetworkScorer):
    logits: np.ndarray
    features: np.ndarray
    correction: LinearHead | None

    def outputs(self, rows: np.ndarray) -> Outputs:
        features = self.features[rows]
        return Outputs(self.logits[rows] + (self.correction.logits(features) if self.correction else 0), features)


def _questions_with_enough(cohort: Cohort) -> np.ndarray:
    """For each question, whether every option has enough patients. At least one question must."""
    enough, scarcest = [], ("", len(cohort))
    for question, truth in zip(cohort.task.questions, cohort.targets.T, strict=True):
        patients = {name: len(np.unique(cohort.groups[truth == i])) for i, name in enumerate(question.options)}
        scarcest = min(scarcest, *patients.items(), key=lambda item: item[1])
        enough.append(min(patients.values()) >= FEWEST_TO_ADAPT)
    if not any(enough):
        raise HilumError(
            f"Adapting takes at least {FEWEST_TO_ADAPT} patients of each kind, and '{scarcest[0]}' has {scarcest[1]}; "
            "add labelled films, 20 or more of each if you can."
        )
    return np.array(enough)


def _mean_logits(task: Task, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(1, names): the mean logits, with every option of a question counting the same."""
    mean = np.zeros((1, len(task.names)))
    for index, truth in enumerate(targets.T):
        columns = [index] if task.findings else list(range(len(task.names)))
        options = np.unique(truth[truth != UNKNOWN])
        if len(options):
            mean[0, columns] = np.mean([logits[truth == option][:, columns].mean(0) for option in options], axis=0)
    return mean


def _chosen_coverage(decision: Decision) -> float | None:
    """None for a coverage that Hilum picked by the number of patients, since it will pick again."""
    return None if decision.coverage in (USUAL_COVERAGE, HIGH_COVERAGE) else decision.coverage


def _with_rule_of(old: Decision, new: Decision) -> Decision:
    """Whether rare classes are evened out stays as it was, unless the model had no rare class to decide it for."""
    if old.balanced or is_skewed(np.array(old.prevalence)):
        return replace(new, balanced=old.balanced)
    return new


def _unshifted(decision: Decision, shift: np.ndarray) -> Decision:
    """The same decision, for logits that have not had `shift` taken off."""
    return replace(decision, bias=tuple((decision.bias - shift[0] / decision.temperature).tolist()))
