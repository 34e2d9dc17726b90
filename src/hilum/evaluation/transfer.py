"""Whether a model held up on other data, against its own figures at home."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import against_rest, sampler_for
from hilum.evaluation.resampling import interval, mean

AUC_MARGIN, RECALL_MARGIN = 0.05, 0.10  # a smaller fall than this counts as holding up
NEAR_CHANCE = 0.65  # an AUC under this, whose interval reaches 0.5, shows no skill

Score = Mapping[str, Any]


def held_up(metrics: Mapping[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
    """`results` are those in the model's manifest. docs/hospitals.md lists the keys and the verdicts."""
    home = _home_figures(metrics, results.get("metrics", {}))
    ranking = _change(metrics["auc"], home.get("auc"), AUC_MARGIN)
    labelling = {key: _change(metrics[key], home.get(key), RECALL_MARGIN) for key in ("sensitivity", "specificity")}
    auc = metrics["auc"]

    if auc["value"] is not None and auc["value"] < NEAR_CHANCE and auc["low"] <= 0.5:
        verdict = "chance"
    elif ranking == "fell":
        verdict = "ranking"
    elif "fell" in labelling.values():
        verdict = "labels" if ranking == "unknown" else "threshold"
    elif ranking == "held" and "unclear" not in labelling.values():
        verdict = "held"
    else:
        verdict = "unclear"
    return {
        "verdict": verdict,
        "home": home,
        "changes": {"auc": ranking, **labelling},
        "training_audit": results.get("audit"),
    }


def specificity_at_sensitivity(held: HeldOut, sensitivity: float) -> dict[str, Any] | None:
    """What a threshold that was chosen on these very films would give. With findings, it is their mean."""
    each = against_rest(held)
    if not held.task.findings:
        if held.task.positive is None:
            return None
        each = [each[held.task.positive]]
    sampler = sampler_for(held, seed=0)
    draws = mean(sampler.specificity_at(sensitivity, one.wanted, one.probability, one.others) for one in each)
    return {"sensitivity": sensitivity, **interval(draws)} if draws else None


def _home_figures(metrics: Mapping[str, Any], home: Mapping[str, Any]) -> dict[str, Score]:
    """With findings, the means are over just those that can be scored here."""
    keys = [key for key in ("auc", "sensitivity", "specificity") if key in home]
    if not metrics["findings"]:
        return {key: home[key] for key in keys}
    figures: dict[str, Score] = {}
    for key in keys:
        shared = [
            home["per_class"][name][key] for name, own in metrics["per_class"].items() if own[key]["value"] is not None
        ]
        shared = [score for score in shared if score["value"] is not None]
        if shared:
            figures[key] = {end: float(np.mean([score[end] for score in shared])) for end in ("value", "low", "high")}
    return figures


def _change(here: Score, home: Score | None, margin: float) -> str:
    """`held`; `fell`, by more than the margin and more than luck explains; `unclear`; or `unknown`."""
    if home is None or home["value"] is None or here["value"] is None:
        return "unknown"
    fall = home["value"] - here["value"]
    if fall > margin:
        luck = np.hypot(home["value"] - home["low"], here["high"] - here["value"])
        return "fell" if fall > luck else "unclear"
    # A handful of films cannot show that a score held, however well they happen to go.
    return "held" if here["low"] > home["value"] - 3 * margin else "unclear"
