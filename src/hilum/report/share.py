"""`share/`: an evaluation's totals and plots, with no picture, path, id or row of a film."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hilum.report.anonymous import numbered_comparisons, numbered_groups
from hilum.report.content import RunReport
from hilum.report.run import write_report
from hilum.report.totals import write_totals

FEWEST_PATIENTS = 5  # the scores of a smaller group would all but tell its patients' own results
# Only these keys are passed on, so that one that is added later stays private until it is listed here.
TOTALS = (
    *("classes", "positive", "findings", "images", "patients", "left_out", "skipped", "confusion", "per_class"),
    *("accuracy", "balanced_accuracy", "auc", "sensitivity", "specificity", "ppv", "npv", "f1", "pr_auc"),
    *("sensitivity_with_refusals", "calibration_error", "answered_ok", "error_when_ok", "specificity_at_sensitivity"),
    *("held_up", "stability", "stability_images", "seen_in_training", "seen_by_shipped_networks"),
    *("brier", "calibration_slope", "calibration_intercept", "more_patients_to_halve_intervals"),
    "labelled_after_seeing_model",
)
USUAL_SUBGROUPS = ("sex", "age", "view")


def write_share(folder: Path, report: RunReport, model_name: str) -> None:
    metrics = {key: report.metrics[key] for key in TOTALS}
    metrics |= _groups(report.metrics) | _comparisons(report.metrics)
    one_class = [f"site {number}" for number, _ in enumerate(report.metrics["audit"]["one_class_sites"], 1)]
    metrics["audit"] = report.metrics["audit"] | {"sites": {}, "one_class_sites": one_class}

    # Notes, and the reasons for leaving a film out, can quote a file's name or its header.
    found, *_, usable = report.flow
    flow = [found, ("Left out", usable[1] - found[1]), usable] if found[1] > usable[1] else [usable]
    bare = replace(report, about={"Model": model_name}, metrics=metrics, flow=flow, skipped=(), mistakes=(), notes=())
    bare = replace(bare, private_remarks=())
    write_totals(folder, bare)
    write_report(folder, bare, shareable=True)


def _groups(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Sites and the values of a sheet's own columns can be names, paths or ids, so they are numbered."""
    found: dict[str, Any] = {"sites": {}, "site_gaps": {}, "subgroups": {}, "subgroup_gaps": {}}
    if _all_large(metrics["sites"]):
        found["sites"], found["site_gaps"] = numbered_groups(metrics["sites"], metrics["site_gaps"], "Site")
    for column, groups in metrics["subgroups"].items():
        gaps = metrics["subgroup_gaps"].get(column, {})
        if not _all_large(groups):
            continue
        if column not in USUAL_SUBGROUPS:
            groups, gaps = numbered_groups(groups, gaps, "Group")
        found["subgroups"][column] = groups
        if gaps:
            found["subgroup_gaps"][column] = gaps
    return found


def _comparisons(metrics: Mapping[str, Any]) -> dict[str, Any]:
    found = numbered_comparisons(metrics)
    return {key: own for key, own in found.items() if _all_large(own["each"] if key == "readers" else own)}


def _all_large(groups: Mapping[str, Any]) -> bool:
    """If one is too small, none is passed on, since the total less the others would give that one away."""
    return all(scores["patients"] >= FEWEST_PATIENTS for scores in groups.values())
