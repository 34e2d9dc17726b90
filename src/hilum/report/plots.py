"""The reports' plots, but for the curves in curve_plots.py."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from hilum.evaluation.curves import sweep
from hilum.evaluation.held_out import HeldOut
from hilum.report.content import LearningCurves
from hilum.report.drawing import (
    BLUE,
    FULL_WIDTH,
    GREY,
    INK,
    ORANGE,
    STYLE,
    WIDTH,
    as_shares,
    dot,
    legend_above,
    new_axes,
    plot,
    short,
)
from hilum.report.wording import estimate

MOST_POINTS = 200
MANY_CLASSES = 8  # a confusion matrix of more takes the page's width


class Row(NamedTuple):
    """One line of a forest plot."""

    name: str
    score: Mapping[str, Any]
    colour: str = BLUE


@plot
def confusion(counts: np.ndarray, classes: Sequence[str]) -> Axes:
    k = len(classes)
    width, height = (FULL_WIDTH, 5.8) if k > MANY_CLASSES else (WIDTH, 3.6)
    names = [short(name, 22 if k > MANY_CLASSES else 15) for name in classes]
    room = 0.075 * max(map(len, names))
    slanted = room > (width - room - 0.6) / k
    bottom = 0.6 + 0.55 * room * slanted
    axes = new_axes(
        "Model’s label", "True class", width=width, height=height, left=room + 0.5, bottom=bottom, grid=False
    )
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    shades = LinearSegmentedColormap.from_list("shades", ["#f1f5f9", BLUE])
    edges = np.arange(k + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    for (row, column), number in np.ndenumerate(counts):
        if number or k <= 4:
            text = f"{number:,}" + (f"\n{100 * shares[row, column]:.0f} %" if k <= 4 else "")
            colour = "white" if shares[row, column] > 0.6 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour, size=min(12, 5 + 4.5 * width / k))
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(range(k), names, color=INK, size=9, **slant)
    axes.set_yticks(range(k), names, color=INK, size=9)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    return axes


@plot
def error_against_answered(held: HeldOut, metrics: Mapping[str, Any]) -> Axes:
    axes = as_shares(
        new_axes("Share of films answered, surest first", "Wrong among those answered", height=3.8, top=0.3)
    )
    questions = held.questions()
    sureness = np.concatenate([np.take_along_axis(one.probabilities, one.labels, 1)[:, 0] for one in questions])
    wrong, right = sweep(np.concatenate([(one.labels != one.targets)[:, 0] for one in questions]), sureness)
    errors = wrong / (wrong + right)
    (line,) = axes.plot((wrong + right) / len(sureness), errors, color=BLUE)
    lines: dict[Artist, str] = {line: "By the label’s probability"}
    if (error := metrics["error_when_ok"]["value"]) is not None:
        lines[dot(axes, metrics["answered_ok"]["value"], error, ORANGE)] = "Not marked uncertain"
    top = min(1.02, 1.4 * max(errors[len(errors) // 10 :].max(), error or 0, 0.02))
    axes.set_ylim(-0.02 * top, top)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0, " %"))
    return legend_above(axes, lines)


@plot
def learning(curves: LearningCurves, measures: Mapping[str, str], y_title: str) -> Axes:
    """`measures` maps fields of `CurvePoint` to their names."""
    axes = _progress_axes(curves.x_title, y_title)
    lines: dict[Artist, str] = {}
    for (measure, name), colour in zip(measures.items(), (BLUE, ORANGE), strict=False):
        for fold in curves.folds:
            points = [(point.x, y) for point in fold if (y := getattr(point, measure)) is not None]
            if points:
                marker, alpha = "o" if len(points) < 15 else "", 1 if len(curves.folds) == 1 else 0.6
                (line,) = axes.plot(*_thinned(points).T, color=colour, marker=marker, ms=3.5, alpha=alpha)
                if name not in lines.values():
                    lines[line] = name
    return legend_above(axes, lines) if len(measures) > 1 else axes


@plot
def gan_losses(losses: Sequence[tuple[float, float, float]]) -> Axes:
    axes = _progress_axes("Images seen", "Loss")
    seen, generator, discriminator = _thinned(losses).T
    lines: dict[Artist, str] = {
        axes.plot(seen, generator, color=BLUE, linewidth=1.3)[0]: "Generator",
        axes.plot(seen, discriminator, color=ORANGE, linewidth=1.3)[0]: "Discriminator",
    }
    return legend_above(axes, lines)


@plot
def forest(rows: Sequence[Row], x_title: str, unit: str, marks: Mapping[float, str]) -> Axes:
    """Scores with their intervals, and labelled upright lines at `marks`. `unit` is as in `estimate`."""
    scale = 100 if unit in ("percent", "points") else 1
    axes = new_axes(x_title, "", height=0.9 + 0.46 * len(rows), left=0.2, top=0.3, grid=False)
    ends = [*marks, *(row.score[end] for row in rows for end in ("low", "high"))]
    margin = max(0.06 * np.ptp(ends), 0.005)
    axes.set(xlim=(scale * (min(ends) - margin), scale * (max(ends) + margin)), ylim=(len(rows) - 0.6, -0.75))
    beside = axes.get_yaxis_transform()
    label: dict[str, Any] = {"transform": beside, "size": 9, "bbox": {"color": "white", "pad": 0.5}}
    for y, (name, score, colour) in enumerate(rows):
        axes.axhline(y, color=STYLE["grid.color"], linewidth=1, zorder=0)
        axes.plot([scale * score["low"], scale * score["high"]], [y, y], color=colour, linewidth=2.5)
        dot(axes, scale * score["value"], y, colour)
        value, span = estimate(score, unit)
        axes.text(0, y - 0.25, short(name, 34), **label)
        axes.text(
            1,
            y - 0.25,
            value if score["low"] == score["high"] else f"{value} ({span})",
            ha="right",
            color=GREY,
            **label,
        )
    for x, name in marks.items():
        axes.axvline(scale * x, linestyle=":", color=GREY, linewidth=1, zorder=1)
        axes.text(scale * x, 1.02, short(name), transform=axes.get_xaxis_transform(), ha="center", size=9, color=GREY)
    axes.set_yticks([])
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
    return axes


def _progress_axes(x_title: str, y_title: str) -> Axes:
    axes = new_axes(x_title, y_title, height=3.1, top=0.3)
    axes.locator_params(nbins=5)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return axes


def _thinned(points: Sequence[tuple[float, ...]]) -> np.ndarray:
    """Means of neighbouring points, when there are more than a plot can show."""
    parts = np.array_split(np.array(points, float), min(len(points), MOST_POINTS))
    return np.array([part.mean(0) for part in parts])
