"""Arms scored on the same images, and whether any differs measurably: the content of compare.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hilum.evaluation.differences import against
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import score


@dataclass(frozen=True, eq=False)
class Arm:
    """One setting's held-out predictions. All arms list the same images in the same order."""

    held: HeldOut
    uses_gan: bool = False
    seconds: float | None = None


def compare_arms(
    arms: Mapping[str, Arm],
    *,
    left_out: Mapping[str, int] | None = None,
    share_tested: float = 1.0,
    varied: str = "balance",
    seed: int = 0,
) -> dict[str, Any]:
    """`arms` (name → metrics and `difference` from the reference), `reference`, `varied` and `verdict`.

    The reference is the arm without a GAN that has the best balanced accuracy, or the best of all when
    every arm has one. `varied` names the recipe key whose values the arms are.
    """
    results = {
        name: score(arm.held, left_out=left_out, share_tested=share_tested, seed=seed) for name, arm in arms.items()
    }
    candidates = [name for name, arm in arms.items() if not arm.uses_gan] or list(arms)
    reference = max(candidates, key=lambda name: results[name]["balanced_accuracy"]["value"])
    for name, arm in arms.items():
        paired = against(arm.held, arms[reference].held, seed)
        gap = {key: paired[key] for key in ("balanced_accuracy", "auc")}
        if name == reference:
            gap = {key: {"value": 0.0, "low": 0.0, "high": 0.0, "p": None} for key in gap}
        results[name] |= {"uses_gan": arm.uses_gan, "seconds": arm.seconds, "difference": gap}
    gaps = {name: own["difference"]["balanced_accuracy"] for name, own in results.items()}
    verdict = _verdict(gaps, reference, gans=[name for name in arms if name not in candidates])
    return {"verdict": verdict, "varied": varied, "reference": reference, "arms": results}


def _verdict(gaps: Mapping[str, Any], reference: str, gans: Sequence[str]) -> str:
    others = [name for name in gaps if name != reference]
    if not others:
        return f"Only '{reference}' was run, so there is nothing to compare it with."
    rival = max(gans or others, key=lambda name: gaps[name]["value"])
    gap = gaps[rival]
    points = "{:+.1f} points of balanced accuracy (95 % interval {:+.1f} to {:+.1f})".format(
        *(100 * gap[end] for end in ("value", "low", "high"))
    ).replace("-", "−")
    if gans:
        lead = "No measurable gain from the GAN"
        if gap["low"] > 0 or gap["high"] < 0:
            lead = "The GAN helps" if gap["low"] > 0 else "The GAN does harm"
        return f"{lead}: '{rival}' differs from '{reference}', the best arm without one, by {points}."
    worse = [f"'{name}'" for name in others if gaps[name]["high"] < 0]
    if len(worse) == len(others):
        return f"'{reference}' is measurably the best: the next, '{rival}', differs from it by {points}."
    rest = f"; measurably worse: {', '.join(worse)}" if worse else ""
    return f"No measurable gain: '{reference}' scores highest, but '{rival}' differs by only {points}{rest}."
