"""How a saved model turns probabilities into a label and a flag, in words. Nothing is promised that was not checked."""

from collections.abc import Sequence

import numpy as np

from hilum.evaluation.decision import Decision
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.task import Task
from hilum.report.wording import listing, percent
from hilum.words import count


def decision_sentences(task: Task, decisions: Sequence[Decision]) -> list[str]:
    first = decisions[0]
    images = count(max(sum(decision.counts) for decision in decisions), "held-out image")
    if task.findings:
        calibrated = f"Each finding's probability was calibrated on up to {images}, and assumes its share there."
    else:
        mix = listing([f"{percent(share)} {name}" for name, share in zip(task.names, first.prevalence, strict=True)])
        calibrated = f"Probabilities were calibrated on {images}, and assume a mix of {mix}."
    whose = "with or without each finding" if task.findings else "of each class"
    flagging = (
        "An answer is marked uncertain by cut-offs that were set to leave at most "
        f"{percent(1 - first.coverage)} of the calibration patients {whose} both wrong and unmarked. "
        "Other patients can fare worse, above all at another hospital."
    )
    return [calibrated, labelling_rule(task, decisions), *sensitivity_shortfall(task, decisions), flagging]


def labelling_rule(task: Task, decisions: Sequence[Decision]) -> str:
    first = decisions[0]
    aim = (
        "" if first.sensitivity is None else f", which aims at a sensitivity of {percent(_least_supported(decisions))}"
    )
    if task.findings:
        balanced = aim or ", which treats a rare finding as if it were as common as its absence"
        if not aim and not any(decision.balanced for decision in decisions):
            balanced = ""
        return f"A finding is reported when its probability reaches a threshold of its own{balanced}."
    if first.threshold is not None and first.positive is not None:
        return (
            f"A film is labelled {task.names[first.positive]} when that probability reaches {first.threshold:.3g}{aim}."
        )
    if first.balanced:
        return "Labels treat all classes as equally common, so that a rare one is not missed."
    return "The label is the most probable class."


def sensitivity_shortfall(task: Task, decisions: Sequence[Decision]) -> list[str]:
    """Where too few patients set the threshold to support the sensitivity that was asked for."""
    short = [
        (decision, question.options[decision.positive])
        for decision, question in zip(decisions, task.questions, strict=True)
        if decision.positive is not None and decision.supported_sensitivity != decision.sensitivity
    ]
    if not short:
        return []
    decision, name = min(short, key=lambda pair: pair[0].supported_sensitivity or 0)
    assert decision.positive is not None and decision.sensitivity is not None
    patients = (decision.patients or decision.counts)[decision.positive]
    needed = int(np.ceil(decision.sensitivity / (1 - decision.sensitivity) - 1e-9))
    return [
        f"A sensitivity of {percent(decision.sensitivity)} was asked for, which takes {needed:,} calibration patients "
        f"of {name}. There were {patients:,}, so expect about {percent(decision.supported_sensitivity)}."
    ]


def unflagged_errors(held: HeldOut) -> str:
    """What the cut-offs came to on the films that were scored."""
    shares = {}
    for question in held.questions():
        unflagged_error = ((question.labels != question.targets) & ~question.uncertain)[:, 0]
        for option in np.unique(question.targets):
            shares[question.task.names[option]] = float(unflagged_error[question.targets[:, 0] == option].mean())
    if not shares:
        return ""
    worst = max(shares, key=shares.__getitem__)
    return f"Among the films scored here, that share was highest for {worst}, at {percent(shares[worst])}."


def _least_supported(decisions: Sequence[Decision]) -> float:
    return min(decision.supported_sensitivity or 1 for decision in decisions)
