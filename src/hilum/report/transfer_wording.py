"""Whether a model held up on other data, in words."""

from collections.abc import Mapping
from typing import Any

from hilum.report.wording import estimate, percent, stated

# Verdict → its title, and the colour of its box, by the audit's names for red, amber and green.
VERDICTS = {
    "held": ("The model held up", "clear"),
    "threshold": ("The model still ranks these films well, but its threshold failed", "inconclusive"),
    "ranking": ("The model did not hold up: it ranks these films worse than at home", "shortcut"),
    "chance": ("The model failed: it ranks these films no better than chance", "shortcut"),
    "labels": ("The model did not hold up: more of its labels are wrong than at home", "shortcut"),
    "unclear": ("These films cannot tell whether the model held up", "inconclusive"),
}
ADVICE = {
    "held": "",
    "threshold": "The command hilum adapt sets a new threshold from about 20 labelled local films of each kind.",
    "ranking": "A new threshold cannot undo that. The command hilum adapt will move the head if local films "
    "support it; otherwise train on both sites together.",
    "chance": "No threshold can mend that. Check that the labels mean the same here, and train on local films; "
    "hilum adapt is unlikely to be enough.",
    "labels": "With one class alone, a failed threshold cannot be told from failed ranking. Add films of the other "
    "classes; hilum adapt mends a threshold.",
    "unclear": "More patients of each class would settle it. "
    "The command hilum adapt sets a threshold for them in any case.",
}


def sentences(metrics: Mapping[str, Any]) -> list[str]:
    title, _ = VERDICTS[metrics["held_up"]["verdict"]]
    return [f"{title}.", *details(metrics)]


def details(metrics: Mapping[str, Any]) -> list[str]:
    held_up, found = metrics["held_up"], []
    figures = []
    for key, name, unit in (
        ("auc", "AUC", "decimal"),
        ("sensitivity", "sensitivity", "percent"),
        ("specificity", "specificity", "percent"),
    ):
        if held_up["changes"][key] != "unknown":
            (here, _), (home, _) = estimate(metrics[key], unit), estimate(held_up["home"][key], unit)
            figures.append(f"{name} {here} against {home}")
    if figures:
        found.append(f"Here against at home: {', '.join(figures)}.")
    if best := metrics.get("specificity_at_sensitivity"):
        found.append(
            f"A threshold set on these films for {percent(best['sensitivity'], 0)} sensitivity would give "
            f"a {'mean ' if metrics['findings'] else ''}specificity of {stated(best)}."
        )
    if ADVICE[held_up["verdict"]]:
        found.append(ADVICE[held_up["verdict"]])
    if held_up["training_audit"] == "shortcut":
        found.append("Its training data held a shortcut, so its figures at home may owe something to that.")
    return found
