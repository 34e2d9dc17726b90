"""The shortcut audit's plot, shared by the run and inspection reports."""

from collections.abc import Mapping
from typing import Any

from hilum.report import plots
from hilum.report.drawing import AMBER, GREEN, RED, Plot

NAMES = {
    "file_facts": "File size and format",
    "metadata": "Metadata",
    "border": "Border",
    "outside_lungs": "All but the lungs",
}


def audit_figures(audit: Mapping[str, Any] | None) -> dict[str, Plot]:
    """The probes against chance."""
    if not audit or not audit["probes"]:
        return {}
    rows, limit = [], audit["limit"]
    for name, probe in audit["probes"].items():
        colour = RED if probe["low"] > limit else GREEN if probe["high"] < limit else AMBER
        about = f": {probe['class']}" if probe["class"] else ""
        rows.append(plots.Row(NAMES[name] + about, probe, colour))
    return {"audit": plots.forest(rows, "AUC", "decimal", {0.5: "chance", limit: "limit", 1: "perfect"})}
