"""Runs that have no description.json: those of Hilum 0.2, and models that came without their run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hilum.errors import HilumError
from hilum.evaluation.curves import score_curves
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.metrics import USUAL_SENSITIVITY, score
from hilum.evaluation.task import Task
from hilum.evaluation.transfer import specificity_at_sensitivity
from hilum.model.manifest import Manifest
from hilum.paper.scored_set import Saved, ScoredSet

# Hilum 0.2 missed unreadable films in the first two, and held sites out with a stand-in for the real procedure.
NOT_TRUSTED = {"left_out", "sensitivity_with_refusals", "sites_held_out"}
ADDED_SINCE = ("brier", "calibration_slope", "calibration_intercept")


def from_manifest(manifest: Manifest) -> ScoredSet:
    """A model carries its headline scores with it."""
    results, task = manifest.results, manifest.task
    positive = None if task.positive is None else task.names[task.positive]
    return ScoredSet(
        metrics={"classes": manifest.classes, "positive": positive, "findings": task.findings, **results["metrics"]},
        kind="adapt" if results.get("adapted") else "train",
        simulated=manifest.simulated and not results.get("adapted"),
        cross_validated=results.get("cross_validated", False),
        patients_known=results.get("patients_known"),
    )


def from_files(folder: Path, metrics: Saved, manifest: Manifest) -> ScoredSet:
    """The saved scores stand. Those that the release lacked are worked out from its predictions.csv."""
    metrics = {"findings": False, **{key: value for key, value in metrics.items() if key not in NOT_TRUSTED}}
    one = replace(from_manifest(manifest), metrics=metrics)
    if "seen_in_training" in metrics:
        one = ScoredSet(metrics=metrics, kind="evaluate")
    if manifest.findings or not (folder / "predictions.csv").is_file():
        return one

    task = manifest.task
    scored = _read_table(folder / "predictions.csv", task, ["predicted", "status", *(f"p_{n}" for n in task.names)])
    if len(scored) != metrics["images"]:
        raise HilumError(f"{folder / 'predictions.csv'} has lost or gained rows; restore it as Hilum wrote it.")
    held = _held_out(scored, task)
    new = score(held)
    metrics |= {key: new[key] for key in (*ADDED_SINCE, "more_patients_to_halve_intervals")}
    metrics["per_class"] = {
        name: own | {key: new["per_class"][name][key] for key in ADDED_SINCE}
        for name, own in metrics["per_class"].items()
    }
    asked = manifest.decision.sensitivity or USUAL_SENSITIVITY
    metrics["specificity_at_sensitivity"] = specificity_at_sensitivity(held, asked)

    parts = {"scored": _counts(scored, task) | {"patients": metrics["patients"]}}
    usable, uses = len(scored), {}
    if (folder / "split.csv").is_file():
        everything = _read_table(folder / "split.csv", task, [])
        fitted = everything[~everything["file"].isin(scored["file"])]
        usable, uses = len(everything), {"Scored": len(scored)}
        if len(fitted):
            parts["fitted"], uses = _counts(fitted, task), {"Not scored: for development": len(fitted), **uses}
    return replace(one, metrics=metrics, curves=score_curves(held), parts=parts, usable=usable, uses=uses)


def _read_table(path: Path, task: Task, further: list[str]) -> pd.DataFrame:
    """With each class as its number."""
    # A name that a spreadsheet would take for a formula was written with a quote before it.
    number_of = {written: number for number, name in enumerate(task.names) for written in (f"'{name}", name)}
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)[["file", "label", "patient", *further]]
        for column in table.columns.intersection(["label", "predicted"]):
            table[column] = [number_of[name] for name in table[column]]
        return table.astype({column: float for column in further if column.startswith("p_")})
    except (ValueError, KeyError) as error:
        raise HilumError(f"{path} is not as Hilum wrote it; restore it, or move it out of the run.") from error


def _held_out(table: pd.DataFrame, task: Task) -> HeldOut:
    return HeldOut(
        task,
        targets=table[["label"]].to_numpy(int),
        probabilities=table[[f"p_{name}" for name in task.names]].to_numpy(float),
        labels=table[["predicted"]].to_numpy(int),
        uncertain=(table[["status"]] != "ok").to_numpy(),
        groups=pd.factorize(table["patient"])[0],
    )


def _counts(table: pd.DataFrame, task: Task) -> dict[str, Any]:
    labels = np.bincount(table["label"], minlength=len(task.names)).tolist()
    return {
        "images": len(table),
        "patients": int(table["patient"].nunique()),
        "labels": dict(zip(task.names, labels, strict=True)),
    }
