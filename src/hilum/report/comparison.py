"""The report of `compare`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hilum.report import plots
from hilum.report.page import write_page


def write_comparison(
    folder: Path,
    comparison: Mapping[str, Any],
    *,
    about: Mapping[str, str],
    notes: Sequence[str] = (),
    simulated: bool = False,
) -> Path:
    """Write report.html and figures/*.svg from the result of `compare_arms`, and return the report's path.

    An `audit` key in the comparison is shown too.
    """
    arms, reference = comparison["arms"], comparison["reference"]
    figures = {}
    for key, title, unit in (
        ("balanced_accuracy", "Difference in balanced accuracy, points", "points"),
        ("auc", "Difference in AUC", "change"),
    ):
        rows = [
            plots.Row(name, gap, plots.GREEN if gap["low"] > 0 else plots.RED if gap["high"] < 0 else plots.BLUE)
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
        simulated=simulated,
    )
