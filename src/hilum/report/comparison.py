"""The report of `compare`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hilum.report import plots
from hilum.report.drawing import BLUE, GREEN, RED
from hilum.report.left_out import LeftOutFile, write_left_out
from hilum.report.page import write_page


def write_comparison(
    folder: Path,
    comparison: Mapping[str, Any],
    *,
    about: Mapping[str, str],
    notes: Sequence[str] = (),
    methods: Sequence[str] = (),
    flow: Sequence[tuple[str, int]] = (),
    skipped: Sequence[LeftOutFile] = (),
    simulated: bool = False,
) -> Path:
    """Write report.html and figures/*.svg from the result of `compare_arms`, and return the report's path.

    An `audit` key in the comparison is shown too. `methods` are paragraphs, and `flow` is as in `RunReport`.
    """
    arms, reference = comparison["arms"], comparison["reference"]
    figures = {}
    for key, title, unit in (
        ("balanced_accuracy", "Difference in balanced accuracy, points", "points"),
        ("auc", "Difference in AUC", "change"),
    ):
        rows = [
            plots.Row(name, gap, GREEN if gap["low"] > 0 else RED if gap["high"] < 0 else BLUE)
            for name, arm in arms.items()
            if (gap := arm["difference"][key])["value"] is not None
        ]
        if rows:
            figures[f"difference-{key.replace('_', '-')}"] = plots.forest(rows, title, unit, {0: "no difference"})
    return write_page(
        folder,
        "comparison.html",
        figures,
        about,
        comparison=comparison,
        base=arms[reference],
        notes=notes,
        methods=methods,
        flow=flow,
        skipped=write_left_out(folder, skipped),
        simulated=simulated,
    )
