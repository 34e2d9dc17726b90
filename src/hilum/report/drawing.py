"""The style that all plots share, their axes, and saving them as SVG, PDF or pixels."""

import functools
import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import PercentFormatter

from hilum.words import one_line

INK, GREY, BLUE, RED, AMBER, GREEN = "#1c2733", "#66727f", "#14609e", "#b3372b", "#b57600", "#1d7a53"
ORANGE = "#d55e00"  # which colour-blind readers can tell from the blue
WIDTH = 4.4  # inches: narrow enough for the text to stay legible on a phone
FULL_WIDTH = 6.6  # that of a printed page
PRINT_DPI = 300
# For class names in scripts that matplotlib's own font lacks. Those that are installed are used.
FURTHER_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, and is far quicker than outlines
    "pdf.fonttype": 42,  # TrueType, since journals refuse Type 3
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
    "legend.frameon": False,
}

P = ParamSpec("P")


@dataclass(frozen=True)
class Plot:
    """It is drawn only when it is saved, and inside Hilum's style."""

    name: str
    draw: Callable[[], Axes]

    def svg(self) -> str:
        text = io.StringIO()
        with self._drawn({"svg.hashsalt": self.name}) as figure:
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        svg = text.getvalue()
        return svg[svg.index("<svg") :]

    def for_print(self) -> tuple[bytes, bytes]:
        """A vector PDF, and a PNG at `PRINT_DPI`."""
        installed = {font.name for font in fontManager.ttflist}
        fonts = ["DejaVu Sans", *(name for name in FURTHER_FONTS if name in installed)]
        pdf, png = io.BytesIO(), io.BytesIO()
        with self._drawn({"font.family": fonts}) as figure:
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            figure.savefig(png, format="png", dpi=PRINT_DPI, pil_kwargs={"compress_level": 3})
        return pdf.getvalue(), png.getvalue()

    @contextmanager
    def _drawn(self, settings: Mapping[str, Any]) -> Iterator[Figure]:
        # From the defaults, so that a user's matplotlibrc cannot send class names to LaTeX.
        style = {**matplotlib.rcParamsDefault, **STYLE, **settings}
        del style["backend"]
        with matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # a browser supplies its own fonts
            figure = self.draw().figure
            assert isinstance(figure, Figure)
            yield figure


def plot(draw: Callable[P, Axes]) -> Callable[P, Plot]:
    """Turns a function that draws into one that returns a `Plot`."""

    @functools.wraps(draw)
    def planned(*args: P.args, **kwargs: P.kwargs) -> Plot:
        return Plot(draw.__name__, functools.partial(draw, *args, **kwargs))

    return planned


def new_axes(
    x_title: str,
    y_title: str,
    *,
    width: float = WIDTH,
    height: float = 3.6,
    left: float = 0.8,
    bottom: float = 0.55,
    top: float = 0.1,
    grid: bool = True,
) -> Axes:
    """Margins are in inches, and fixed: a layout engine would draw everything twice."""
    box = (left / width, bottom / height, 1 - (left + 0.2) / width, 1 - (bottom + top) / height)
    axes = Figure(figsize=(width, height)).add_axes(box, xlabel=x_title, ylabel=y_title)
    axes.grid(grid)
    return axes


def new_panels(number: int, x_title: str, y_title: str) -> list[Axes]:
    """A grid of axes, each with room for a heading. Many curves in one would need a legend that hides them."""
    if number == 1:
        return [new_axes(x_title, y_title, height=3.8, top=0.3)]
    columns = panels_across(number)
    rows, width = math.ceil(number / columns), WIDTH if columns == 2 else FULL_WIDTH
    titles, ticks, heading = 0.3, 0.42, 0.42  # inches
    side = (width - titles - 0.2) / columns - ticks
    height = titles + rows * (side + heading + 0.25)
    figure = Figure(figsize=(width, height))
    figure.supxlabel(x_title, x=0.55, y=0.06 / height, size=10)
    figure.supylabel(y_title, x=0.06 / width, size=10)
    panels = []
    for place in range(number):
        row, column = divmod(place, columns)
        left, top = titles + ticks + column * (side + ticks), row * (side + heading + 0.25) + heading
        axes = figure.add_axes((left / width, 1 - (top + side) / height, side / width, side / height))
        axes.tick_params(labelsize=7.5, pad=2)
        axes.grid(True)
        panels.append(axes)
    return panels


def panels_across(number: int) -> int:
    if number <= 4:
        return min(number, 2)
    return 3 if number in (5, 6, 9) else 4


def as_shares(axes: Axes, ticks: int = 5) -> Axes:
    """Both axes run from 0 to 100 %."""
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=np.linspace(0, 1, ticks), yticks=np.linspace(0, 1, ticks))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0, " %"))
    return axes


def dot(axes: Axes, x: float, y: float, colour: str) -> Artist:
    return axes.plot(x, y, "o", color=colour, markeredgecolor="white", markersize=8, clip_on=False, zorder=4)[0]


def legend_above(axes: Axes, lines: Mapping[Artist, str]) -> Axes:
    """Outside the axes, where it covers no curve."""
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "columnspacing": 1}
    axes.legend(list(lines), list(lines.values()), ncols=len(lines), handlelength=1.2, handletextpad=0.4, **place)
    return axes


def short(name: str, most: int = 24) -> str:
    """A user's text, cut to fit and rid of what XML cannot hold. Its end is kept, where similar names differ."""
    text = one_line(name)
    return text if len(text) <= most else f"{text[: most - 5]}…{text[-4:]}"
