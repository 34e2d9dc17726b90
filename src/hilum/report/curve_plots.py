"""ROC, precision-recall, decision and reliability plots, from the content of curves.json and metrics.json."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hilum.report.drawing import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    as_shares,
    dot,
    new_axes,
    new_panels,
    panels_across,
    plot,
    short,
)
from hilum.report.wording import stated

Saved = Mapping[str, Any]

BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.16, "linewidth": 0}
CHANCE: dict[str, Any] = {"linestyle": ":", "color": GREY, "linewidth": 1}
LONGEST_NAME = {1: 24, 2: 24, 3: 24, 4: 18}  # by the panels across


@plot
def roc(curves: Saved, metrics: Saved) -> Axes:
    """With each reader as a point, and their mean as a larger one."""
    for axes, name, own in _panels(curves, "False alarms (1 − specificity)", "Sensitivity", metrics, "auc"):
        scores = metrics["per_class"][name]
        axes.plot([0, 1], [0, 1], **CHANCE)
        axes.fill_between(own["band"]["false_alarms"], own["band"]["low"], own["band"]["high"], **BAND)
        axes.plot(own["roc"]["false_alarms"], own["roc"]["sensitivity"], color=BLUE, linewidth=1.5)
        dot(axes, 1 - scores["specificity"]["value"], scores["sensitivity"]["value"], BLUE)
        if readers := metrics.get("readers"):
            for reader in readers["each"].values():
                _reader(axes, reader["per_class"][name], marker="^", markersize=5, color=ORANGE)
            if len(readers["each"]) > 1:
                _reader(axes, readers["mean"]["per_class"][name], marker="+", markersize=9, color=INK)
    return axes


@plot
def precision_recall(curves: Saved, metrics: Saved) -> Axes:
    for axes, name, own in _panels(curves, "Sensitivity (recall)", "Positive predictive value", metrics, "pr_auc"):
        scores, curve = metrics["per_class"][name], own["precision_recall"]
        axes.step(curve["sensitivity"], curve["precision"], color=BLUE, linewidth=1.5)
        axes.axhline(curve["precision"][-1], **CHANCE)
        if scores["ppv"]["value"] is not None:
            dot(axes, scores["sensitivity"]["value"], scores["ppv"]["value"], BLUE)
    return axes


@plot
def decision_curve(curves: Saved) -> Axes:
    for axes, _, own in _panels(curves, "Probability at which one would act", "Net benefit"):
        curve = own["decision"]
        axes.axhline(0, **CHANCE)
        axes.plot(curve["threshold"], curve["all"], color=ORANGE, linewidth=1.2, linestyle="--")
        axes.fill_between(curve["threshold"], curve["low"], curve["high"], **BAND)
        axes.plot(curve["threshold"], curve["model"], color=BLUE, linewidth=1.5)
        top = 1.08 * max(*curve["high"], *curve["all"], 0.01)
        axes.set_ylim(-0.2 * top, top)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
    return axes


@plot
def reliability(curves: Saved, metrics: Saved) -> Axes:
    """With findings, the forecasts of all of them are pooled."""
    classes, bins = metrics["classes"], curves["reliability"]
    about = "a finding" if metrics["findings"] else "the likeliest class"
    if len(classes) == 2 and not metrics["findings"]:
        about = short(metrics["positive"] or classes[1])
    axes = as_shares(new_axes(f"Stated probability of {about}", "How often it was so", height=3.8, top=0.3))
    axes.plot([0, 1], [0, 1], **CHANCE)
    axes.vlines(bins["stated"], bins["low"], bins["high"], color=BLUE, alpha=0.35, linewidth=1.5)
    sizes = 36 + 170 * np.array(bins["share"])
    axes.scatter(bins["stated"], bins["value"], sizes, BLUE, edgecolors="white", zorder=3, clip_on=False)
    return axes


def _panels(
    curves: Saved, x_title: str, y_title: str, metrics: Saved | None = None, key: str = ""
) -> Iterator[tuple[Axes, str, Saved]]:
    """Axes for each class or finding, headed by its name and by the score under `key`."""
    each = curves["each"]
    alone, across = len(each) == 1, panels_across(len(each))
    for axes, (name, own) in zip(new_panels(len(each), x_title, y_title), each.items(), strict=True):
        lines = [short(name, LONGEST_NAME[across])]
        if metrics:
            score = stated(metrics["per_class"][name][key], "decimal")
            lines.append(f"{key.upper().replace('_', '-')} {score}" if across < 4 else score)
        heading = ": ".join(lines) if alone else "\n".join(lines)
        axes.text(0, 1.03, heading, transform=axes.transAxes, va="bottom", size=8.5 if alone else 7.5)
        yield as_shares(axes, 5 if alone else 3), name, own


def _reader(axes: Axes, scores: Saved, **style: Any) -> None:
    sensitivity, specificity = scores["sensitivity"]["value"], scores["specificity"]["value"]
    if sensitivity is not None and specificity is not None:
        axes.plot(1 - specificity, sensitivity, clip_on=False, zorder=5, **style)
