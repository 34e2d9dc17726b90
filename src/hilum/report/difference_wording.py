"""Differences from other models, from readers and between groups, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from hilum.evaluation.differences import LEVEL
from hilum.evaluation.readers import MATCHED
from hilum.report.tables import MEASURES
from hilum.report.wording import estimate, listing, p_value, percent, stated
from hilum.words import count

Scores = Mapping[str, Any]

LIKELY_THEIR_VOTE = 0.95  # of the labels that equal the readers' majority


def headlines(metrics: Scores, asked_by: Sequence[str]) -> list[str]:
    """For the terminal: the first sentences of what the user asked for."""
    found = []
    for name, paired in metrics.get("against", {}).items():
        found += against(name, paired)
    if "readers" in metrics:
        found += readers(metrics["readers"])
    gaps = metrics.get("subgroup_gaps", {})
    return [*found, *(gap(column, gaps[column]) for column in gaps if column in asked_by)]


def tested(difference: Scores, unit: str) -> str:
    """`+0.031 (+0.004 to +0.058; P = 0.02)`."""
    value, span = estimate(difference, unit)
    p = p_value(difference["p"])
    points = " points" if unit == "points" else ""
    return f"{value}{points} ({span}; P {p if p.startswith('<') else f'= {p}'})"


def against(name: str, paired: Scores) -> list[str]:
    key = "auc" if paired["auc"]["value"] is not None else "accuracy"
    _, unit, change = MEASURES[key]
    this, other = (estimate(paired[side][key], unit)[0] for side in ("this", "other"))
    measure = "mean AUC" if key == "auc" and paired["curves"] > 1 else in_sentence(key)
    if len(paired["per_class"]) == 1:  # the two models have only this finding in common
        measure += f" for {next(iter(paired['per_class']))}"
    sentences = [
        f"On {count(paired['images'], 'image')} scored by both, the model's {measure} was {this} and that of {name} "
        f"was {other}, a difference of {tested(paired[key], change)}{_verdict(paired[key])}."
    ]
    if paired["left_out"]:
        lost = count(paired["left_out"], "image")
        sentences.append(f"That leaves out {lost} that {name} had been trained on or refused.")
    return [*sentences, *against_cautions(name, paired)]


def against_cautions(name: str, paired: Scores) -> list[str]:
    sentences = []
    if not paired["known_to_be_new"]:
        sentences.append(f"It could not be checked whether {name} had been trained on the images compared.")
    if seen := paired["seen_by_shipped_networks"].get("encoder"):
        sentences.append(f"The encoder of {name} had been pretrained on {seen:,} of the images compared.")
    return sentences


def readers(study: Scores) -> list[str]:
    mean, number = study["mean"], len(study["each"])
    who, their = (f"{number} readers had on average", "their") if number > 1 else ("the reader had", "the reader's")
    figures = [f"a {key} of {stated(mean[key])}" for key in ("sensitivity", "specificity") if _known(mean[key])]
    sentences = [f"On the {count(mean['images'], 'image')} read, {who} {listing(figures)}."]
    if _known(matched := mean["difference"][MATCHED]):
        sentences.append(
            f"At {their} sensitivity, the model's specificity was {stated(mean['model'][MATCHED])}, "
            f"a difference of {tested(matched, 'points')}{_verdict(matched)}."
        )
    if _known(study["kappa"]):
        sentences.append(
            f"The readers agreed with one another with a mean kappa of {stated(study['kappa'], 'number')}."
        )
    return [*sentences, *reader_cautions(study)]


def reader_cautions(study: Scores) -> list[str]:
    sentences, share = [], study["majority_matches_labels"]
    if share is not None and share >= LIKELY_THEIR_VOTE:
        sentences.append(
            f"The readers' majority gave the reference label in {percent(share)} of cases. If the labels are their "
            "vote, each reader is partly scored against their own answer, which flatters the readers."
        )
    if aided := study["reads_after_seeing_model"]:
        sentences.append(f"For {count(aided, 'read')}, the reader had seen a model's answer, and so was not unaided.")
    if unblinded := study.get("reads_after_seeing_label"):
        sentences.append(
            f"For {count(unblinded, 'read')}, the reader had been shown the label that came with the image. "
            "If that is the reference label, the reader's scores are too high."
        )
    return sentences


def gap(column: str, by_measure: Scores) -> str:
    """The gaps that are measurable, or else the first, which is the AUC's where there is one."""
    if measurable := measurable_gaps(by_measure):
        clauses = [
            f"{in_sentence(key)} was higher for '{own['higher']}' than for '{own['lower']}' "
            f"by {tested(own, MEASURES[key][2])}"
            for key, own in measurable.items()
        ]
        return f"By {column}, {'; '.join(clauses)}."
    key, own = next(iter(by_measure.items()))
    return (
        f"By {column}, there was no measurable gap: the {in_sentence(key)} for '{own['higher']}' minus that for "
        f"'{own['lower']}' was {tested(own, MEASURES[key][2])}."
    )


def measurable_gaps(by_measure: Scores) -> dict[str, Any]:
    return {key: own for key, own in by_measure.items() if own["p"] < LEVEL}


def in_sentence(key: str) -> str:
    return "AUC" if key == "auc" else MEASURES[key][0].lower()


def _verdict(difference: Scores) -> str:
    return "" if difference["p"] < LEVEL else ", which these images cannot tell from none"


def _known(score: Scores) -> bool:
    return score["value"] is not None
