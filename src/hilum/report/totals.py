"""The JSON files beside a report. They are all that `manuscript` needs of a run."""

from dataclasses import asdict
from pathlib import Path

from hilum.files import write_json
from hilum.report.content import RunReport

METRICS, CURVES, DESCRIPTION = "metrics.json", "curves.json", "description.json"
DESCRIBED = (
    *("kind", "model_id", "simulated", "cross_validated", "by_site", "patients_known", "known_to_be_new"),
    *("methods", "departures"),
)


def write_totals(folder: Path, report: RunReport) -> None:
    write_json(folder / METRICS, report.metrics)
    write_json(folder / CURVES, report.score_curves)
    description = {name: getattr(report, name) for name in DESCRIBED}
    write_json(folder / DESCRIPTION, {**description, **report.cohort, "heat": report.heat and asdict(report.heat)})
