"""Numbers and findings in plain words, for the reports and the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from hilum.evaluation.decision import USUAL_COVERAGE, Decision
from hilum.report.findings import Findings
from hilum.words import count

NOTICE = "For research use only. Hilum is not a medical device, and must not be used to diagnose or treat anyone."
SIMULATED = "These images are simulated, not X-rays of people: the scores show how Hilum works, and nothing more."
PROBES = {
    "file_facts": "the files’ sizes and formats",
    "metadata": "the metadata (site, scanner, view, age, sex)",
    "border": "the border of the film",
    "outside_lungs": "what lies outside the lungs",
}
REGIONS = {"whole": "the whole film", "lungs": "the lung region", "no-lungs": "the film without its lungs"}
FEW_PATIENTS = 30
AUDIT_TITLES = {"shortcut": "Shortcut found", "clear": "No shortcut found", "inconclusive": "Shortcut not ruled out"}


def percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{100 * share:.{digits}f} %"


def estimate(score: Mapping[str, Any], unit: str = "percent") -> tuple[str, str]:
    """A score's value and its interval as text. `unit` is percent, decimal, points or change."""
    if score["value"] is None:
        return "–", ""
    scale, form, suffix = {
        "percent": (100, ".1f", " %"),
        "decimal": (1, ".3f", ""),
        "points": (100, "+.1f", ""),
        "change": (1, "+.3f", ""),
    }[unit]
    value, low, high = (format(scale * score[end], form).replace("-", "−") for end in ("value", "low", "high"))
    return value + suffix, f"{low} to {high}"


def listing(items: Sequence[str], most: int = 4) -> str:
    shown = [*items[: most - 1], f"{len(items) - most + 1} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def audit_sentences(audit: Mapping[str, Any], region: str | None = None) -> list[str]:
    """The audit's verdict, then what to do about it. `region` is what the model saw, if there is one."""
    probes, limit = audit["probes"], audit["limit"]
    if audit["verdict"] == "shortcut":
        return [*_shortcuts(audit), _remedy(region)]
    if audit["verdict"] == "clear":
        return [
            f"The audit found no shortcut: without the lungs, no probe could guess the label well "
            f"(every AUC is below {limit}, where 0.5 is chance).",
            "That does not show that a model will work elsewhere, so test it on another hospital’s films.",
        ]
    if any(probe["high"] >= limit for probe in probes.values()):
        best = max(probes, key=lambda name: probes[name]["high"])
        reason = f"{PROBES[best]} gave {_probe_auc(probes[best])}, too near the limit of {limit} to say"
    else:
        few = audit["too_few"]
        reason = f"there are too few patients of {listing(few)} to check" if few else "there is only one class"
    return [
        f"The shortcut audit is inconclusive: {reason}.",
        "Add patients if you can, and check any score on films from another hospital.",
    ]


def summary(findings: Findings) -> list[str]:
    """What was found, in a few sentences: the audit's verdict, then the scores."""
    audit = findings.metrics.get("audit")
    return [
        *([SIMULATED] if findings.simulated else []),
        *(audit_sentences(audit, findings.region) if audit else []),
        *score_sentences(findings),
    ]


def score_sentences(findings: Findings) -> list[str]:
    metrics = findings.metrics
    each, positive = metrics["per_class"], metrics["positive"]
    present = [name for name, own in each.items() if own["images"]]
    if not present:
        return ["No image could be scored."]
    scored = f"{count(metrics['images'], 'image')} of {count(metrics['patients'], 'patient')}"
    where = f"Cross-validated on {scored}," if findings.cross_validated else f"On {scored} new to the model,"
    if metrics["auc"]["value"] is None:
        sentences = [f"{where} there is no AUC, since all of them are {present[0]}."]
    else:
        value, span = estimate(metrics["auc"], "decimal")
        sentences = [f"{where} the AUC is {value} (95 % interval {span}; 0.5 is chance and 1 is perfect)."]

    if positive is None:
        weakest = min(present, key=lambda name: each[name]["sensitivity"]["value"])
        sentences.append(
            f"Sensitivity is {_stated(metrics['sensitivity'])} on average over the classes, "
            f"and lowest for {weakest}, at {_stated(each[weakest]['sensitivity'])}."
        )
    else:
        others = next(name for name in each if name != positive) if len(each) == 2 else "other"
        claims = {
            "sensitivity": f"finds {_stated(metrics['sensitivity'])} of the {positive} films",
            "specificity": f"clears {_stated(metrics['specificity'])} of the {others} films",
        }
        known = [f"{claim} ({key})" for key, claim in claims.items() if metrics[key]["value"] is not None]
        sentences.append(f"The model {listing(known)}.")
    if left_out := sum(metrics["left_out"].values()):
        strict = metrics["sensitivity_with_refusals"]
        effect = f"; with refusals counted as misses, sensitivity is {_stated(strict)}"
        changed = strict["value"] != metrics["sensitivity"]["value"]
        sentences.append(f"{count(left_out, 'more image')} could not be scored{effect if changed else ''}.")
    if metrics["error_when_ok"]["value"] is None:
        sentences.append("It marks every answer as uncertain.")
    else:
        sentences.append(
            f"It answers {percent(metrics['answered_ok']['value'])} of films without marking them uncertain, "
            f"and is wrong on {_stated(metrics['error_when_ok'])} of those."
        )
    rarest = min(present, key=lambda name: each[name]["patients"])
    if (patients := each[rarest]["patients"]) < FEW_PATIENTS:
        sentences.append(f"With only {count(patients, 'patient')} of {rarest}, go by the intervals.")
    if findings.cross_validated:
        sentences.append(
            "These scores are an estimate for the procedure: the saved model is a refit on all the images."
        )
    return sentences


def decision_sentences(decision: Decision, classes: Sequence[str]) -> list[str]:
    """How the saved model turns probabilities into an answer."""
    mix = listing([f"{percent(share)} {name}" for name, share in zip(classes, decision.prevalence, strict=True)])
    if decision.threshold is not None and decision.positive is not None:
        rule = (
            f"A film is labelled {classes[decision.positive]} when that probability reaches "
            f"{decision.threshold:.3g}, chosen for a sensitivity of {percent(decision.sensitivity)}."
        )
    elif decision.balanced:
        rule = "Labels treat all classes as equally common, so that a rare one is not missed."
    else:
        rule = "The label is the most probable class."
    fewest = min(decision.counts)
    scarce = f"{count(fewest, 'calibration image')} of {classes[decision.counts.index(fewest)]}"
    promise = (
        f"On films like the calibration ones, on average at most {percent(1 - decision.coverage)} of any "
        f"class get a wrong label that is not marked uncertain."
    )
    if not decision.guaranteed:
        promise = f"There is too little data ({scarce}) for any guarantee on answers not marked uncertain."
    elif decision.coverage < USUAL_COVERAGE:
        promise += f" There is too little data ({scarce}) for the usual {percent(1 - USUAL_COVERAGE, 0)}."
    return [
        f"Probabilities were calibrated on {count(sum(decision.counts), 'held-out image')}, and assume a mix of {mix}.",
        rule,
        promise,
    ]


def _shortcuts(audit: Mapping[str, Any]) -> list[str]:
    sentences = []
    telling = {name: probe for name, probe in audit["probes"].items() if probe["low"] > audit["limit"]}
    if telling:
        best = max(telling, key=lambda name: telling[name]["value"])
        sentences.append(
            f"These data hold a shortcut: the label can be guessed from nothing but {PROBES[best]}, with "
            f"{_probe_auc(telling[best])}, so a high score need not mean that a model sees disease."
        )
    if sites := audit["one_class_sites"]:
        lead = "Also," if telling else "These data hold a shortcut:"
        sentences.append(
            f"{lead} the films from {'each of ' if len(sites) > 1 else ''}{listing(sites)} are of one class, "
            f"so a model can score by recognising the site."
        )
    return sentences


def _remedy(region: str | None) -> str:
    advice = "take every class from the same hospitals and machines, and test on films from somewhere else"
    if region == "lungs":
        return f"Showing the model only the lung region lessens the risk but does not remove it: {advice}."
    return f"Before you trust a score, train with region=lungs, {advice}."


def _probe_auc(probe: Mapping[str, Any]) -> str:
    about = f" for {probe['class']}" if probe.get("class") else ""
    return f"an AUC{about} of {probe['value']:.2f} ({probe['low']:.2f} to {probe['high']:.2f})"


def _stated(score: Mapping[str, Any]) -> str:
    return "{} ({})".format(*estimate(score))
