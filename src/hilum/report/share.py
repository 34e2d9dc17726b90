"""`share/`: an evaluation's totals and plots, with no picture, path, id or row of a film."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hilum.files import write_json
from hilum.report.content import RunReport
from hilum.report.run import write_report

FEWEST_PATIENTS = 5  # the scores of a smaller group would all but tell its patients' own results
# Only these keys are passed on, so that one that is added later stays private until it is listed here.
TOTALS = (
    *("classes", "positive", "findings", "images", "patients", "left_out", "skipped", "confusion", "per_class"),
    *("accuracy", "balanced_accuracy", "auc", "sensitivity", "specificity", "ppv", "npv", "f1", "pr_auc"),
    *("sensitivity_with_refusals", "calibration_error", "answered_ok", "error_when_ok", "specificity_at_sensitivity"),
    *("held_up", "stability", "stability_images", "seen_in_training", "seen_by_shipped_networks"),
)


def write_share(folder: Path, report: RunReport, model_name: str) -> None:
    metrics = {key: report.metrics[key] for key in TOTALS}
    # Sites are named by folders, sheets and headers, so they are numbered. A subgroup's value is kept if it is common.
    sites = _large_groups(report.metrics["sites"]).values()
    metrics["sites"] = {f"Site {number}": scores for number, scores in enumerate(sites, 1)}
    subgroups = {column: _large_groups(groups) for column, groups in report.metrics["subgroups"].items()}
    metrics["subgroups"] = {column: groups for column, groups in subgroups.items() if groups}
    one_class = [f"site {number}" for number, _ in enumerate(report.metrics["audit"]["one_class_sites"], 1)]
    metrics["audit"] = report.metrics["audit"] | {"sites": {}, "one_class_sites": one_class}

    write_json(folder / "metrics.json", metrics)
    # Notes, and the reasons for leaving a film out, can quote a file's name or its header.
    found, *_, usable = report.flow
    flow = [found, ("Left out", usable[1] - found[1]), usable] if found[1] > usable[1] else [usable]
    bare = replace(report, about={"Model": model_name}, metrics=metrics, flow=flow, skipped=(), mistakes=(), notes=())
    write_report(folder, replace(bare, grouping=""), shareable=True)


def _large_groups(groups: Mapping[str, Any]) -> dict[str, Any]:
    """Nothing if one is too small, since the total less the others would give that one away."""
    if any(scores["patients"] < FEWEST_PATIENTS for scores in groups.values()):
        return {}
    return dict(groups)
