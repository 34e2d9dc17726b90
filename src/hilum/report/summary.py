"""What a run found, in the few sentences that open its report and that the terminal prints."""

from collections.abc import Mapping
from typing import Any

from hilum.evaluation.metrics import TO_HALVE
from hilum.report import difference_wording, transfer_wording
from hilum.report.audit_wording import audit_sentences
from hilum.report.calibration_wording import sensitivity_shortfall
from hilum.report.content import RunReport
from hilum.report.wording import SIMULATED, SIMULATED_MODEL, estimate, listing, named, percent, stated
from hilum.words import count

FEW_PATIENTS = 30
MOST_FINDINGS = 4  # that the summary names
UNSTABLE_SHARE, UNSTABLE_FILMS = 0.10, 3  # stability is bad past this share of labels, and this many films' worth
RESAVINGS = {
    "jpeg": "JPEG compression",
    "noise": "slight noise",
    "denoising": "denoising",
    "blur": "slight blur",
    "gamma": "another gamma",
    "margins": "added margins",
}
NETWORKS = {
    "encoder": "the chest encoder",
    "lungs": "the lung model",
    "view": "the view check",
    "generator": "the generator that the GAN started from",
}


def summary(report: RunReport) -> list[str]:
    """The verdict, the scores, and then whatever should temper them."""
    sentences = []
    if report.simulated:
        sentences.append(SIMULATED)
    elif report.simulated_model:
        sentences.append(SIMULATED_MODEL)
    if "held_up" in report.metrics:
        sentences += transfer_wording.sentences(report.metrics)
    if opens_with_audit(report):
        sentences += audit_sentences(report.metrics["audit"], report.region, for_training=report.kind == "train")
    asked_for = difference_wording.headlines(report.metrics, report.asked_by)
    return [*sentences, *score_sentences(report), *cautions(report), *asked_for]


def opens_with_audit(report: RunReport) -> bool:
    """For a saved model, the audit of the local films comes first only when it could flatter the scores."""
    audit = report.metrics.get("audit")
    return bool(audit and (report.kind == "train" or audit["verdict"] == "shortcut"))


def score_sentences(report: RunReport) -> list[str]:
    metrics = report.metrics
    if not metrics["images"]:
        return ["No image could be scored."]
    sentences = [_ranking(report), *_labelling(metrics), *_left_out(report), _flagging(metrics)]
    sentences += _sites_held_out(report)

    each = metrics["per_class"]
    rarest = min((name for name in each if each[name]["images"]), key=lambda name: each[name]["patients"], default=None)
    if rarest and report.kind == "adapt":
        patients = each[rarest]["patients"]
        sentences.append(
            f"That rests on {count(patients, 'patient')} of {named(rarest)}. About {TO_HALVE * patients:,} more of "
            "them, with the others in proportion, would halve the intervals."
        )
    elif rarest and each[rarest]["patients"] < FEW_PATIENTS:
        few = count(each[rarest]["patients"], "patient")
        sentences.append(f"With only {few} of {named(rarest)} scored, go by the intervals.")
    if report.cross_validated and report.kind == "train":
        sentences.append(
            "These scores are an estimate for the procedure: the saved model is a refit, with no test images."
        )
    return sentences


def cautions(report: RunReport) -> list[str]:
    metrics = report.metrics
    sentences = [report.grouping] if report.grouping else []
    if report.kind != "evaluate":
        sentences += sensitivity_shortfall(report.held_out.task, report.decisions)
    sentences += instability(metrics)
    if metrics.get("seen_by_shipped_networks", {}).get("encoder"):
        seen = metrics["seen_by_shipped_networks"]["encoder"]
        sentences.append(
            f"Hilum's chest encoder was pretrained on {seen:,} of the {count(metrics['images'], 'film')} scored, "
            "so new films may do somewhat worse."
        )
    if swayed := metrics.get("labelled_after_seeing_model"):
        sentences.append(
            f"These scores are flattering, because {swayed:,} of the {count(metrics['images'], 'film')} scored "
            "had a label given or confirmed by someone who had seen a model's answer."
        )
    return [*sentences, *report.remarks, *report.private_remarks]


def seen_by_shipped_networks(metrics: Mapping[str, Any]) -> str:
    each = [f"{NETWORKS[role]} on {seen:,}" for role, seen in metrics["seen_by_shipped_networks"].items()]
    scored = count(metrics["images"], "film")
    return (
        f"Of the {scored} scored, Hilum's own networks had been trained on these many, or on copies: {listing(each)}."
    )


def _ranking(report: RunReport) -> str:
    metrics, scored = report.metrics, count(report.metrics["images"], "image")
    if report.patients_known:
        scored += f" of {count(metrics['patients'], 'patient')}"
    if report.kind == "adapt":
        opening = f"To show what to expect, the adapting was cross-validated on these {scored}:"
    elif report.by_site:
        opening = f"With each site held out in turn, on {scored},"
    elif report.cross_validated:
        opening = f"Cross-validated on {scored},"
    elif report.kind == "train":
        opening = f"On {scored} kept out of training,"
    else:
        opening = f"On {scored} new to the model," if _all_new(report) else f"On {scored},"

    if metrics["auc"]["value"] is None:
        return f"{opening} there is no AUC, since they are all of one kind."
    value, span = estimate(metrics["auc"], "decimal")
    name = "mean AUC of the findings" if metrics["findings"] else "AUC"
    return f"{opening} the {name} is {value} (95 % interval {span}; 0.5 is chance and 1 is perfect)."


def _all_new(report: RunReport) -> bool:
    return report.known_to_be_new and not report.metrics.get("seen_by_shipped_networks", {}).get("encoder")


def _each_finding(metrics: Mapping[str, Any]) -> list[str]:
    aucs = {name: own["auc"] for name, own in metrics["per_class"].items() if own["auc"]["value"] is not None}
    ranked = [f"{name} {stated(aucs[name], 'decimal')}" for name in sorted(aucs, key=lambda name: -aucs[name]["value"])]
    if len(ranked) > MOST_FINDINGS:
        ranked = [*ranked[: MOST_FINDINGS - 1], f"{count(len(ranked) - MOST_FINDINGS, 'other')}", ranked[-1]]
    sentences = [f"From best to worst: {'; '.join(ranked)}."] if ranked else []
    sensitivity, specificity = stated(metrics["sensitivity"]), stated(metrics["specificity"])
    return [*sentences, f"On average, sensitivity is {sensitivity} and specificity {specificity}."]


def _labelling(metrics: Mapping[str, Any]) -> list[str]:
    each, positive = metrics["per_class"], metrics["positive"]
    if metrics["findings"]:
        return _each_finding(metrics)
    if positive is None:
        weakest = min(
            (name for name in each if each[name]["images"]), key=lambda name: each[name]["sensitivity"]["value"]
        )
        return [
            f"Sensitivity is {stated(metrics['sensitivity'])} on average over the classes, "
            f"and lowest for {named(weakest)}, at {stated(each[weakest]['sensitivity'])}."
        ]
    others = next(name for name in each if name != positive) if len(each) == 2 else "other"
    claims = {
        "sensitivity": f"finds {stated(metrics['sensitivity'])} of the {named(positive)} films",
        "specificity": f"clears {stated(metrics['specificity'])} of the {named(others)} films",
    }
    known = [f"{claim} ({key})" for key, claim in claims.items() if metrics[key]["value"] is not None]
    return [f"The model {listing(known)}."]


def _left_out(report: RunReport) -> list[str]:
    if not report.left_out.films:
        return []
    sentence = f"{count(report.left_out.films, 'labelled film')} could not be used"
    strict = report.metrics["sensitivity_with_refusals"]
    if strict["value"] != report.metrics["sensitivity"]["value"]:
        counted = "them" if report.left_out.share_tested == 1 else "the test's share of them"
        sentence += f"; counting {counted} as misses, sensitivity is {stated(strict)}"
    return [f"{sentence}."]


def _flagging(metrics: Mapping[str, Any]) -> str:
    if metrics["error_when_ok"]["value"] is None:
        return "It marks every answer as uncertain."
    of_what = "of films, for the average finding," if metrics["findings"] else "of films"
    return (
        f"It answers {percent(metrics['answered_ok']['value'])} {of_what} without marking them uncertain, "
        f"and is wrong on {stated(metrics['error_when_ok'])} of those."
    )


def _sites_held_out(report: RunReport) -> list[str]:
    sites = report.metrics.get("sites_held_out", {})
    if not sites:
        return []
    worst = min(sites, key=lambda site: sites[site]["balanced_accuracy"]["value"])
    figures = [
        f"{name} {stated(sites[worst][key], unit)}"
        for key, name, unit in (
            ("auc", "an AUC of", "decimal"),
            ("sensitivity", "a sensitivity of", "percent"),
            ("specificity", "a specificity of", "percent"),
        )
        if sites[worst][key]["value"] is not None
    ]
    return [f"Trained on the other sites only, it does worst at {worst}, with {listing(figures)}."]


def instability(metrics: Mapping[str, Any]) -> list[str]:
    changed = metrics.get("stability", {})
    worst = max(changed, key=changed.__getitem__, default=None)
    if worst is None or changed[worst] <= UNSTABLE_SHARE:
        return []
    if round(changed[worst] * metrics["stability_images"]) < UNSTABLE_FILMS:
        return []
    return [
        f"The model is unstable: {RESAVINGS[worst]} changed {percent(changed[worst], 0)} of its labels on "
        f"{count(metrics['stability_images'], 'film')}. Another scanner's films may change as many."
    ]
