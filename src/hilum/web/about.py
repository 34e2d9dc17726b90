"""What a reader needs to know of the model before believing its answers."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from hilum.evaluation.task import Task
from hilum.model import Model
from hilum.model.prevalence import Prevalence, shares_for, thresholds_for
from hilum.report import wording
from hilum.report.audit_wording import AUDIT_TITLES
from hilum.report.calibration_wording import decision_sentences
from hilum.words import count

AUDIT = {
    "shortcut": (
        "In the training data the label could be guessed without the lungs, so a high score need not mean "
        "that the model sees disease."
    ),
    "inconclusive": "The audit could not tell whether the label can be guessed without the lungs.",
    "clear": (
        "Without the lungs, no probe could guess the label well. That does not show that the model will work "
        "on another hospital’s films."
    ),
}
AUDIT_OF_ORIGINAL = "This is the audit of the original model’s training data, not of the films that it was adapted to."
PATIENTS_UNKNOWN = "The patients are not all known; if some have several films, these figures are too high."
FINDING_SCORES = {"auc": "AUC", "sensitivity": "Sensitivity", "specificity": "Specificity"}

Results = Mapping[str, Any]


class Score(BaseModel):
    """A test figure and its 95 % interval; null where it could not be measured."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    text: tuple[str, str] = Field(description="The value and the interval, as the report prints them.")


class FindingScores(BaseModel):
    finding: str
    images: int = Field(description="The scored films that have the finding.")
    scores: dict[str, Score]


class Figures(BaseModel):
    """Each finding's own figures on one set of films."""

    title: str
    findings: list[FindingScores]


class Audit(BaseModel):
    verdict: Literal["shortcut", "inconclusive", "clear"]
    title: str
    meaning: str


class About(BaseModel):
    classes: list[str] = Field(description="The classes, or the findings.")
    findings: bool = Field(description="Whether a film can have several of them, or none.")
    positive: str | None = Field(description="The class to detect, if there is one.")
    prevalence: dict[str, float] = Field(description="The shares that this server's probabilities assume.")
    threshold: float | None = Field(description="On the positive class's probability, at that prevalence.")
    thresholds: dict[str, float] = Field(description="Likewise for each finding, or for the positive one of two.")
    decision: list[str] = Field(description="How probabilities become an answer, in words.")
    scope: str = Field(description="What a label does not say.")
    scores: dict[str, Score]
    figures: list[Figures] = Field(description="With findings: at the model's own hospital, and then at others.")
    scored_on: str = Field(description="Where the scores come from, in words.")
    cross_validated: bool
    adapted: bool
    audit: Audit | None
    simulated: bool = Field(description="Whether the model was trained on simulated images.")
    sees: str
    explains: str = Field(description="What the heat maps show.")
    notice: str


def describe(model: Model, prevalence: Prevalence) -> About:
    manifest, task, results = model.manifest, model.task, model.manifest.results
    restated = shares_for(manifest, prevalence)
    thresholds = thresholds_for(manifest, prevalence)
    assumed = [
        np.array([decision.prevalence if shares is None else shares])
        for decision, shares in zip(manifest.decisions, restated, strict=True)
    ]
    mix = dict(zip(task.names, task.by_name(assumed)[0].tolist(), strict=True))

    positive = None if task.positive is None else task.names[task.positive]
    threshold = thresholds.get(positive) if positive and manifest.decision.threshold is not None else None
    sentences = decision_sentences(task, manifest.decisions)
    if any(shares is not None for shares in restated):
        changed = [name for name, shares in zip(task.names, restated, strict=False) if shares is not None]
        sentences.append(_restated({name: mix[name] for name in changed} if task.findings else mix, threshold))
    return About(
        classes=list(task.names),
        findings=task.findings,
        positive=positive,
        prevalence=mix,
        threshold=threshold,
        thresholds=thresholds,
        decision=sentences,
        scope=_scope(task),
        scores=_scores(results.get("metrics", {}), _score_names(task, positive)),
        figures=_figures(results) if task.findings else [],
        scored_on=_scored_on(results),
        cross_validated=bool(results.get("cross_validated")),
        adapted=bool(results.get("adapted")),
        audit=_audit(results),
        simulated=manifest.simulated,
        sees=f"The model sees {wording.REGIONS[manifest.preprocessing.region]}.",
        explains=manifest.explains,
        notice=wording.NOTICE,
    )


def _restated(mix: dict[str, float], threshold: float | None) -> str:
    shares = wording.listing([f"{100 * share:.3g} % {name}" for name, share in mix.items()], most=len(mix))
    moved = "" if threshold is None else f", and puts the threshold at {threshold:.3g}"
    return f"Here probabilities are restated for a mix of {shares}. That changes no label{moved}."


def _scope(task: Task) -> str:
    if task.findings:
        return "The model looks for these findings only. A film with none of them may still be abnormal."
    if task.positive is not None and len(task.names) == 2:
        found, other = task.names[task.positive], task.names[1 - task.positive]
        return f"“{other}” only means “not {found}”. The model looks for nothing else."
    return "A label only means “not the other classes”. A film with any other disease gets one of these labels too."


def _score_names(task: Task, positive: str | None) -> dict[str, str]:
    if task.findings:
        return {"auc": "Mean AUC", "sensitivity": "Mean sensitivity", "specificity": "Mean specificity"}
    whose = f", {positive}" if len(task.names) > 2 else ""
    return {
        "auc": "AUC",
        "sensitivity": "Mean sensitivity" if positive is None else f"Sensitivity{whose}",
        "specificity": "Mean specificity" if positive is None else f"Specificity{whose}",
        "accuracy": "Accuracy",
    }


def _scores(metrics: Results, names: dict[str, str]) -> dict[str, Score]:
    return {
        key: Score(
            name=name, text=wording.estimate(metrics[key], "decimal" if key == "auc" else "percent"), **metrics[key]
        )
        for key, name in names.items()
        if key in metrics
    }


def _figures(results: Results) -> list[Figures]:
    home = "On the films that it was adapted to" if results.get("adapted") else "On its own hospital’s films"
    if results.get("hospital"):
        home = f"At {results['hospital']}, where it was trained"
    sets = {home: results["metrics"]} if results.get("metrics") else {}
    sets |= {f"At another hospital: {name}": metrics for name, metrics in results.get("elsewhere", {}).items()}
    return [
        Figures(
            title=f"{title} ({count(metrics['images'], 'image')})",
            findings=[
                FindingScores(finding=name, images=own["images"], scores=_scores(own, FINDING_SCORES))
                for name, own in metrics["per_class"].items()
            ],
        )
        for title, metrics in sets.items()
    ]


def _audit(results: Results) -> Audit | None:
    verdict = results.get("audit")
    if not verdict:
        return None
    meaning = f"{AUDIT[verdict]} {AUDIT_OF_ORIGINAL}" if results.get("adapted") else AUDIT[verdict]
    return Audit(verdict=verdict, title=AUDIT_TITLES[verdict], meaning=meaning)


def _scored_on(results: Results) -> str:
    metrics = results.get("metrics")
    if not metrics:
        return ""
    scored, patients_known = count(metrics["images"], "image"), results.get("patients_known", True)
    if patients_known:
        scored += f" of {count(metrics['patients'], 'patient')}"

    if results.get("adapted"):
        source = (
            f"This model was adapted to {scored}. The figures, with 95 % intervals, are a cross-validated estimate "
            "of how that adaptation does on such films."
        )
    elif results.get("cross_validated"):
        source = (
            f"Cross-validated on {scored}, with 95 % intervals. These are an estimate for the procedure: "
            "this model is a refit, with no test images."
        )
    else:
        source = f"Measured on {scored} that were kept out of its training, with 95 % intervals."
    return source if patients_known else f"{source} {PATIENTS_UNKNOWN}"
