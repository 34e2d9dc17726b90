"""Reading a `--prevalence`, which restates a model's probabilities for another mix of patients."""

from collections.abc import Mapping

import numpy as np

from hilum.errors import HilumError
from hilum.model.manifest import Manifest

Prevalence = float | str | Mapping[str, float] | None
NOT_A_SHARE = "Prevalences must lie between 0 and 1 and add up to at most 1; write 5 % as 0.05."


def shares_for(manifest: Manifest, prevalence: Prevalence) -> list[np.ndarray | None]:
    """For each question, the shares of its options; None where they stay as they were in training."""
    named = _by_name(manifest, prevalence)
    if manifest.findings:
        return [np.array([1 - named[name], named[name]]) if name in named else None for name in manifest.classes]
    if not named:
        return [None]

    # Classes that are not named split the rest as they did in training.
    given = np.array([named.get(name, 0.0) for name in manifest.classes])
    others = np.where(given > 0, 0, manifest.decision.prevalence)
    rest = 1 - given.sum()
    if not others.any() and abs(rest) <= 0.01:
        return [given]
    if not others.any() or rest <= 0:
        raise HilumError(NOT_A_SHARE)
    return [given + rest * others / others.sum()]


def thresholds_for(manifest: Manifest, prevalence: Prevalence) -> dict[str, float]:
    """Name → the probability from which it is the answer at this prevalence, where one number decides that."""
    thresholds = {}
    questions = zip(manifest.task.questions, manifest.decisions, shares_for(manifest, prevalence), strict=True)
    for question, decision, shares in questions:
        threshold = decision.operating_threshold(shares)
        if threshold is not None and decision.positive is not None:
            thresholds[question.options[decision.positive]] = threshold
    return thresholds


def _by_name(manifest: Manifest, prevalence: Prevalence) -> dict[str, float]:
    """From `0.05`, `"0.05"`, `"covid=0.05,pneumonia=0.1"` or a mapping."""
    if prevalence is None:
        return {}
    written: Mapping[str, float | str]
    if isinstance(prevalence, Mapping):
        written = prevalence
    elif isinstance(prevalence, str) and "=" in prevalence:
        written = {name.strip(): share for name, _, share in (part.partition("=") for part in prevalence.split(","))}
    elif manifest.task.positive is None:
        raise HilumError("This model has no one class to detect; give the prevalence as NAME=SHARE.")
    else:
        written = {manifest.classes[manifest.task.positive]: prevalence}

    try:
        shares = {str(name): float(share) for name, share in written.items()}
    except (TypeError, ValueError):
        raise HilumError(f"The prevalence {prevalence} is not a share; write it like 0.05, or covid=0.05.") from None
    if unknown := [name for name in shares if name not in manifest.classes]:
        raise HilumError(f"The model has no class '{unknown[0]}'; it knows {', '.join(manifest.classes)}.")
    if not all(0 < share < 1 for share in shares.values()):
        raise HilumError(NOT_A_SHARE)
    return shares
