"""The reports' plots, each returned as the text of an SVG file."""

import functools
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, ParamSpec

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import OneAgainstRest, against_rest, forecasts
from hilum.evaluation.resampling import Resampler, interval
from hilum.report.content import LearningCurves
from hilum.report.wording import estimate

INK, GREY, BLUE, RED, AMBER, GREEN = "#1c2733", "#66727f", "#14609e", "#b3372b", "#b57600", "#1d7a53"
COLOURS = [BLUE, "#d55e00", "#009e73", "#a8508a", "#e69f00", "#56b4e9", INK, GREY]  # colour-blind safe
WIDTH = 4.4  # inches: narrow enough for the text to stay legible on a phone
MOST_POINTS = 200
STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, and is far quicker than outlines
    "text.parse_math": False,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#aab3bc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e8ecef",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
    "lines.linewidth": 1.8,
    "legend.fontsize": 9,
    "legend.edgecolor": "none",
}

P = ParamSpec("P")


class Row(NamedTuple):
    """One line of a forest plot."""

    name: str
    score: Mapping[str, Any]
    colour: str = BLUE


def _as_svg(draw: Callable[P, Axes]) -> Callable[P, str]:
    @functools.wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> str:
        text = io.StringIO()
        # From the defaults, so that a user's matplotlibrc cannot send class names to LaTeX.
        style = {**matplotlib.rcParamsDefault, **STYLE, "svg.hashsalt": draw.__name__}
        del style["backend"]
        with matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser supplies the fonts
            figure = draw(*args, **kwargs).figure
            assert isinstance(figure, Figure)
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        svg = text.getvalue()
        return svg[svg.index("<svg") :]

    return drawn


@_as_svg
def confusion(counts: np.ndarray, classes: Sequence[str]) -> Axes:
    k = len(classes)
    names = [_short(name, 15) for name in classes]
    room = 0.075 * max(map(len, names))
    slanted = room > (WIDTH - room - 0.6) / k
    axes = _axes("Model’s label", "True class", left=room + 0.5, bottom=0.6 + 0.55 * room * slanted, grid=False)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    shades = LinearSegmentedColormap.from_list("shades", ["#f1f5f9", BLUE])
    edges = np.arange(k + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    for (row, column), number in np.ndenumerate(counts):
        if number or k <= 4:
            text = f"{number:,}" + (f"\n{100 * shares[row, column]:.0f} %" if k <= 4 else "")
            colour = "white" if shares[row, column] > 0.6 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour, size=min(12, 5 + 20 / k))
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(range(k), names, color=INK, size=9, **slant)
    axes.set_yticks(range(k), names, color=INK, size=9)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    return axes


@_as_svg
def roc(held: HeldOut, metrics: Mapping[str, Any]) -> Axes:
    axes = _shares_axes("False alarms (1 − specificity)", "Sensitivity")
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    lines: dict[Artist, str] = {}
    for c, name, colour in _curved(metrics):
        own = metrics["per_class"][name]
        hits, alarms = _hits_and_alarms(against_rest(held)[c])
        (line,) = axes.plot(np.r_[0, alarms / alarms[-1]], np.r_[0, hits / hits[-1]], color=colour)
        lines[line] = f"{_short(name)}: {own['auc']['value']:.3f}"
        _dot(axes, 1 - own["specificity"]["value"], own["sensitivity"]["value"], colour)
    return _legend(axes, lines, "lower right", "AUC")


@_as_svg
def precision_recall(held: HeldOut, metrics: Mapping[str, Any]) -> Axes:
    axes = _shares_axes("Sensitivity (recall)", "Positive predictive value (precision)")
    lines: dict[Artist, str] = {}
    for c, name, colour in _curved(metrics):
        own = metrics["per_class"][name]
        hits, alarms = _hits_and_alarms(against_rest(held)[c])
        precision = hits / (hits + alarms)
        (line,) = axes.step(np.r_[0, hits / hits[-1]], np.r_[precision[0], precision], color=colour)
        lines[line] = f"{_short(name)}: {own['pr_auc']['value']:.3f}"
        axes.axhline(precision[-1], linestyle=":", color=colour, linewidth=1)
        if own["ppv"]["value"] is not None:
            _dot(axes, own["sensitivity"]["value"], own["ppv"]["value"], colour)
    return _legend(axes, lines, "lower left", "PR-AUC")


@_as_svg
def reliability(held: HeldOut) -> Axes:
    """With findings, the forecasts of all of them are pooled."""
    task = held.task
    each = [forecasts(one.targets[:, 0], one.probabilities, one.task.positive) for one in held.questions()]
    stated, happened, bins = map(np.concatenate, zip(*each, strict=True))
    about = "a finding" if task.findings else "the likeliest class"
    if len(task.names) == 2 and not task.findings:
        about = _short(task.names[1 if task.positive is None else task.positive])
    axes = _shares_axes(f"Stated probability of {about}", "How often it was so")
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    points = []
    for own in (bins == b for b in np.unique(bins)):
        everyone = np.ones(own.sum(), bool)
        seen = interval(Resampler(np.arange(own.sum()), 0).share(happened[own], everyone))
        points.append((stated[own].mean(), seen["value"], seen["low"], seen["high"], own.mean()))
    x, y, low, high, share = np.array(points).T
    axes.vlines(x, low, high, color=BLUE, alpha=0.35, linewidth=1.5)
    axes.scatter(x, y, 36 + 170 * share, BLUE, edgecolors="white", zorder=3, clip_on=False)
    return axes


@_as_svg
def error_against_answered(held: HeldOut, metrics: Mapping[str, Any]) -> Axes:
    axes = _shares_axes("Share of films answered, surest first", "Wrong among those answered")
    questions = held.questions()
    sureness = np.concatenate([np.take_along_axis(one.probabilities, one.labels, 1)[:, 0] for one in questions])
    wrong, right = _sweep(np.concatenate([(one.labels != one.targets)[:, 0] for one in questions]), sureness)
    errors = wrong / (wrong + right)
    (line,) = axes.plot((wrong + right) / len(sureness), errors, color=BLUE)
    lines: dict[Artist, str] = {line: "By the label’s probability"}
    if (error := metrics["error_when_ok"]["value"]) is not None:
        lines[_dot(axes, metrics["answered_ok"]["value"], error, COLOURS[1])] = "Not marked uncertain"
    top = min(1.02, 1.4 * max(errors[len(errors) // 10 :].max(), error or 0, 0.02))
    axes.set_ylim(-0.02 * top, top)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0, " %"))
    return _legend(axes, lines, "upper left")


@_as_svg
def learning(curves: LearningCurves, measures: Mapping[str, str], y_title: str) -> Axes:
    """`measures` maps fields of `CurvePoint` to their names."""
    axes = _progress_axes(curves.x_title, y_title)
    lines: dict[Artist, str] = {}
    for (measure, name), colour in zip(measures.items(), COLOURS, strict=False):
        for fold in curves.folds:
            points = [(point.x, y) for point in fold if (y := getattr(point, measure)) is not None]
            if points:
                marker, alpha = "o" if len(points) < 15 else "", 1 if len(curves.folds) == 1 else 0.6
                (line,) = axes.plot(*_thinned(points).T, color=colour, marker=marker, ms=3.5, alpha=alpha)
                if name not in lines.values():
                    lines[line] = name
    return _legend(axes, lines, "upper right") if len(measures) > 1 else axes


@_as_svg
def gan_losses(losses: Sequence[tuple[float, float, float]]) -> Axes:
    axes = _progress_axes("Images seen", "Loss")
    seen, generator, discriminator = _thinned(losses).T
    lines: dict[Artist, str] = {
        axes.plot(seen, generator, color=COLOURS[0], linewidth=1.3)[0]: "Generator",
        axes.plot(seen, discriminator, color=COLOURS[1], linewidth=1.3)[0]: "Discriminator",
    }
    return _legend(axes, lines, "upper right")


@_as_svg
def forest(rows: Sequence[Row], x_title: str, unit: str, marks: Mapping[float, str]) -> Axes:
    """Scores with their intervals, and labelled upright lines at `marks`. `unit` is as in `estimate`."""
    scale = 100 if unit in ("percent", "points") else 1
    axes = _axes(x_title, "", height=0.9 + 0.46 * len(rows), left=0.2, top=0.3, grid=False)
    ends = [*marks, *(row.score[end] for row in rows for end in ("low", "high"))]
    margin = max(0.06 * np.ptp(ends), 0.005)
    axes.set(xlim=(scale * (min(ends) - margin), scale * (max(ends) + margin)), ylim=(len(rows) - 0.6, -0.75))
    beside = axes.get_yaxis_transform()
    label: dict[str, Any] = {"transform": beside, "size": 9, "bbox": {"color": "white", "pad": 0.5}}
    for y, (name, score, colour) in enumerate(rows):
        axes.axhline(y, color=STYLE["grid.color"], linewidth=1, zorder=0)
        axes.plot([scale * score["low"], scale * score["high"]], [y, y], color=colour, linewidth=2.5)
        _dot(axes, scale * score["value"], y, colour)
        value, span = estimate(score, unit)
        axes.text(0, y - 0.25, _short(name, 34), **label)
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
        axes.text(scale * x, 1.02, _short(name), transform=axes.get_xaxis_transform(), ha="center", size=9, color=GREY)
    axes.set_yticks([])
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
    return axes


def _axes(
    x_title: str,
    y_title: str,
    *,
    height: float = 3.6,
    left: float = 0.8,
    bottom: float = 0.55,
    top: float = 0.1,
    grid: bool = True,
) -> Axes:
    """Margins are in inches, and fixed: a layout engine would draw everything twice."""
    box = (left / WIDTH, bottom / height, 1 - (left + 0.2) / WIDTH, 1 - (bottom + top) / height)
    axes = Figure(figsize=(WIDTH, height)).add_axes(box, xlabel=x_title, ylabel=y_title)
    axes.grid(grid)
    return axes


def _shares_axes(x_title: str, y_title: str) -> Axes:
    axes = _axes(x_title, y_title)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=np.linspace(0, 1, 5), yticks=np.linspace(0, 1, 5))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0, " %"))
    return axes


def _progress_axes(x_title: str, y_title: str) -> Axes:
    axes = _axes(x_title, y_title, height=2.9)
    axes.locator_params(nbins=5)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return axes


def _dot(axes: Axes, x: float, y: float, colour: str) -> Artist:
    return axes.plot(x, y, "o", color=colour, markeredgecolor="white", markersize=8, clip_on=False)[0]


def _legend(axes: Axes, lines: Mapping[Artist, str], place: Any, title: str | None = None) -> Axes:
    if len(lines) > len(COLOURS):  # colours would repeat, and the legend would cover the curves
        return axes
    # Named afterwards, since matplotlib may drop a label that starts with an underscore.
    legend = axes.legend(list(lines), ["-"] * len(lines), loc=place, title=title, title_fontsize=9)
    for text, name in zip(legend.get_texts(), lines.values(), strict=True):
        text.set_text(name)
    return axes


def _curved(metrics: Mapping[str, Any]) -> list[tuple[int, str, str]]:
    """Index, name and colour of each class that gets a curve. Two classes share one."""
    classes = metrics["classes"]
    names = classes
    if len(classes) == 2 and not metrics["findings"]:
        names = [metrics["positive"] or classes[1]]
    drawn = [name for name in names if metrics["per_class"][name]["auc"]["value"] is not None]
    return [(classes.index(name), name, COLOURS[i % len(COLOURS)]) for i, name in enumerate(drawn)]


def _hits_and_alarms(one: OneAgainstRest) -> tuple[np.ndarray, np.ndarray]:
    known = one.wanted | one.others
    return _sweep(one.wanted[known], one.probability[known])


def _sweep(wanted: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many wanted and other images reach each threshold, from the highest down."""
    order = np.argsort(-scores)
    last = np.flatnonzero(np.r_[np.diff(scores[order]) != 0, True])
    hits = wanted[order].cumsum()[last]
    return hits, last + 1 - hits


def _thinned(points: Sequence[tuple[float, ...]]) -> np.ndarray:
    """Means of neighbouring points, when there are more than a plot can show."""
    parts = np.array_split(np.array(points, float), min(len(points), MOST_POINTS))
    return np.array([part.mean(0) for part in parts])


def _short(name: str, most: int = 24) -> str:
    """A user's text, cut to fit and rid of what XML cannot hold."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= most else text[: most - 1] + "…"
