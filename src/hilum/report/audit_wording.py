"""The shortcut audit in words."""

from collections.abc import Mapping
from typing import Any

from hilum.report.wording import listing

PROBES = {
    "file_facts": "the files’ sizes and formats",
    "metadata": "the metadata (site, scanner, view, age, sex)",
    "border": "the border of the film",
    "outside_lungs": "what lies outside the lungs",
}
AUDIT_TITLES = {
    "shortcut": "Shortcut found",
    "clear": "No shortcut in these data",
    "inconclusive": "Shortcut not ruled out",
}


def audit_sentences(audit: Mapping[str, Any], region: str | None = None, for_training: bool = True) -> list[str]:
    """The audit's verdict, then what to do about it. `region` is what the model saw, if there is one."""
    probes, limit = audit["probes"], audit["limit"]
    if audit["verdict"] == "shortcut":
        return [*_shortcuts(audit), _remedy(region)] if for_training else _shortcuts(audit)
    if audit["verdict"] == "clear":
        return [
            f"The audit found no shortcut in these data: without the lungs, no probe could guess the label well "
            f"(every AUC is below {limit}, where 0.5 is chance).",
            "That describes the data. It does not show that a model works, here or at another hospital.",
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
    if region is None:  # no model has been trained yet
        return f"Before you trust a score, {advice}."
    return f"Before you trust a score, train with region=lungs, {advice}."


def _probe_auc(probe: Mapping[str, Any]) -> str:
    about = f" for {probe['class']}" if probe.get("class") else ""
    return f"an AUC{about} of {probe['value']:.2f} ({probe['low']:.2f} to {probe['high']:.2f})"
