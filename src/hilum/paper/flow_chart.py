"""The flow of images from listed to scored, as a diagram."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from hilum.paper.scored_set import ScoredSet
from hilum.report.drawing import FULL_WIDTH, GREY, plot
from hilum.words import count

# All in inches, from the top left.
LINE, PADDING, GAP, EDGE = 0.18, 0.1, 0.3, 0.05
BOX_WIDTH, STEM = 2.3, 1.5  # of the boxes on the main line, and where that line runs
LETTER = 0.075  # the mean width of one


@plot
def flow_chart(one: ScoredSet) -> Axes:
    axes = Figure().add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    assert one.usable
    top = EDGE
    # With nothing to branch off, the main line runs down the middle.
    stem = STEM if one.left_out else FULL_WIDTH / 2
    if one.left_out is not None:
        lost = sum(one.left_out.values())
        bottom = _box(axes, stem - BOX_WIDTH / 2, top, BOX_WIDTH, [f"{count(one.usable + lost, 'image')} listed"])
        top = bottom + GAP
        if lost:
            causes = [f"{cause}: {number:,}" for cause, number in one.left_out.items()]
            left, side_top = stem + BOX_WIDTH / 2 + GAP, bottom + GAP / 2
            side_bottom = _box(axes, left, side_top, FULL_WIDTH - EDGE - left, [f"{lost:,} left out", *causes], "white")
            middle, top = (side_top + side_bottom) / 2, side_bottom + GAP / 2
            _arrow(axes, (stem, middle), (left, middle))
        _arrow(axes, (stem, bottom), (stem, top))
    bottom = _box(axes, stem - BOX_WIDTH / 2, top, BOX_WIDTH, [f"{count(one.usable, 'image')} usable"])

    uses = one.uses or {"Scored": one.usable}
    width = min(BOX_WIDTH, (FULL_WIDTH - 2 * EDGE + GAP / 2) / len(uses) - GAP / 2)
    span = len(uses) * (width + GAP / 2) - GAP / 2
    first_left, fork, lowest = max(EDGE, stem - span / 2), bottom + GAP / 2, bottom
    for place, (use, number) in enumerate(uses.items()):
        left = first_left + place * (width + GAP / 2)
        centre = left + width / 2
        axes.plot([stem, stem, centre], [bottom, fork, fork], color=GREY, linewidth=1)
        _arrow(axes, (centre, fork), (centre, fork + GAP))
        lowest = max(lowest, _box(axes, left, fork + GAP, width, [count(number, "image"), use]))

    axes.set(xlim=(0, FULL_WIDTH), ylim=(lowest + EDGE, 0))
    assert isinstance(axes.figure, Figure)
    axes.figure.set_size_inches(FULL_WIDTH, lowest + EDGE)
    return axes


def _box(axes: Axes, left: float, top: float, width: float, texts: list[str], fill: str = "#eef3f7") -> float:
    """The first text is bold. Returns where the box ends."""
    lines = [line for text in texts for line in textwrap.wrap(text, int((width - PADDING) / LETTER))]
    height = 2 * PADDING + LINE * len(lines)
    axes.add_patch(Rectangle((left, top), width, height, facecolor=fill, edgecolor=GREY, linewidth=1))
    for number, line in enumerate(lines):
        y, weight = top + PADDING + LINE * (number + 0.5), "normal" if number else "bold"
        axes.text(left + width / 2, y, line, ha="center", va="center", size=9, weight=weight)
    return top + height


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    style = {"arrowstyle": "-|>", "color": GREY, "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", end, start, arrowprops=style)
