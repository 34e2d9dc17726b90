"""What a reader needs to know of the model before believing its answers."""

from typing import Literal

from pydantic import BaseModel, Field

from hilum.model import Model
from hilum.model.prevalence import Prevalence, shares_for
from hilum.report import wording
from hilum.report.audit_wording import AUDIT_TITLES
from hilum.report.calibration_wording import decision_sentences
from hilum.words import count

AUDIT = {
    "shortcut": (
        "In the training data the label could be guessed without the lungs, so a high score need not mean "
        "that the model sees disease."
    ),
    "inconclusive": ("The audit could not tell whether the label can be guessed without the lungs."),
    "clear": (
        "Without the lungs, no probe could guess the label well. That does not show that the model will work "
        "on another hospital’s films."
    ),
}


class Score(BaseModel):
    """A test figure and its 95 % interval; null where it could not be measured."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    text: tuple[str, str] = Field(description="The value and the interval, as the report prints them.")


class Audit(BaseModel):
    verdict: Literal["shortcut", "inconclusive", "clear"]
    title: str
    meaning: str


class About(BaseModel):
    classes: list[str]
    positive: str | None = Field(description="The class to detect, if there is one.")
    prevalence: dict[str, float] = Field(description="The class shares that this server's probabilities assume.")
    threshold: float | None = Field(description="On the positive class's probability, at that prevalence.")
    decision: list[str] = Field(description="How probabilities become an answer, in words.")
    scores: dict[str, Score]
    scored_on: str = Field(description="Where the scores come from, in words.")
    cross_validated: bool
    audit: Audit | None
    simulated: bool = Field(description="Whether the model was trained on simulated images.")
    sees: str
    explains: str = Field(description="What the heat maps show.")
    notice: str


def describe(model: Model, prevalence: Prevalence) -> About:
    manifest, classes, shares = model.manifest, model.classes, shares_for(model.manifest, prevalence)[0]
    decision, results = manifest.decision, manifest.results
    threshold, sentences = decision.threshold, decision_sentences(model.task, manifest.decisions)
    if shares is not None:
        threshold = None if threshold is None else decision.operating_threshold(shares)
        mix = wording.listing([f"{100 * share:.3g} % {name}" for name, share in zip(classes, shares, strict=True)])
        moved = "" if threshold is None else f", and puts the threshold at {threshold:.3g}"
        sentences.append(f"Here probabilities are restated for a mix of {mix}. That changes no label{moved}.")

    positive = None if decision.positive is None else classes[decision.positive]
    whose = f", {positive}" if len(classes) > 2 else ""
    names = {
        "auc": "AUC",
        "sensitivity": "Mean sensitivity" if positive is None else f"Sensitivity{whose}",
        "specificity": "Mean specificity" if positive is None else f"Specificity{whose}",
        "accuracy": "Accuracy",
    }
    metrics, verdict = results.get("metrics", {}), results.get("audit")
    cross_validated = bool(results.get("cross_validated"))
    return About(
        classes=classes,
        positive=positive,
        prevalence=dict(zip(classes, decision.prevalence if shares is None else shares.tolist(), strict=True)),
        threshold=threshold,
        decision=sentences,
        scores={
            key: Score(
                name=name, text=wording.estimate(metrics[key], "decimal" if key == "auc" else "percent"), **metrics[key]
            )
            for key, name in names.items()
            if key in metrics
        },
        scored_on=_scored_on(metrics["images"], metrics["patients"], cross_validated) if metrics else "",
        cross_validated=cross_validated,
        audit=Audit(verdict=verdict, title=AUDIT_TITLES[verdict], meaning=AUDIT[verdict]) if verdict else None,
        simulated=manifest.simulated,
        sees=f"The model sees {wording.REGIONS[manifest.preprocessing.region]}.",
        explains=manifest.explains,
        notice=wording.NOTICE,
    )


def _scored_on(images: int, patients: int, cross_validated: bool) -> str:
    scored = f"{count(images, 'image')} of {count(patients, 'patient')}"
    if cross_validated:
        return (
            f"Cross-validated on {scored}, with 95 % intervals. These are an estimate for the procedure: "
            "this model is a refit on all the images."
        )
    return f"Measured on {scored} that were kept out of its training, with 95 % intervals."
