"""`inspect`: what a data set holds, what is wrong with it, and whether it gives its labels away."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hilum.commands.shared import arguments as a
from hilum.commands.shared import printing
from hilum.files import Location
from hilum.options import Columns, Data, DataOptions, Names, Settings


def inspect(
    data: Data,
    *,
    out: Location | None = None,
    classes: Names = None,
    findings: Names = None,
    settings: Settings = None,
    images: Location | None = None,
    columns: Columns = None,
) -> dict[str, Any]:
    """The content of `inspect --json`. With `out`, also a report there, with a contact sheet for each class."""
    from hilum import recipes
    from hilum.commands.shared.run_folder import opened
    from hilum.pipeline import inspection

    recipe, options = recipes.load("auto", settings), DataOptions(data, classes, images, columns, findings)
    if out is None:
        return inspection.inspect(options, recipe).summary
    with opened(out) as folder:
        folder.claim("inspect")  # whatever the data: it holds nothing that took work, so a later one may replace it
        found = inspection.inspect(options, recipe)
        folder.finish(lambda staged: inspection.write(found, staged, options.named()))
    return found.summary


def command_line(
    data: a.SeveralData,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the report and contact sheets; without --json, runs/inspect.")
    ] = None,
    classes: a.Classes = None,
    findings: a.Findings = None,
    settings: a.Set = None,
    images: a.Images = None,
    columns: a.Column = None,
) -> None:
    """Check a data set: its classes, faults and shortcuts."""
    if not (out or as_json):
        out = Path("runs/inspect")
    summary = inspect(
        data,
        out=out,
        classes=classes,
        findings=findings,
        settings=a.pairs(settings, "--set"),
        images=images,
        columns=a.pairs(columns, "--column"),
    )
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        printing.say(*_lines(summary), f"Report and contact sheets: {out}/report.html")


def _lines(summary: dict[str, Any]) -> list[str]:
    from hilum.report.audit_wording import audit_sentences

    def counts(key: str) -> str:
        return ", ".join(f"{name} ({count:,})" for name, count in summary[key].items()) or "none"

    skipped = Counter(item["reason"] for item in summary["skipped"])
    first_file = {item["reason"]: item["file"] for item in reversed(summary["skipped"])}
    unknown = "" if summary["patients_known"] else ", counting each unknown one apart"
    copies, conflicts = len(summary["duplicates"]), len(summary["conflicts"])
    rows = [
        ["Findings" if summary["findings"] else "Classes", counts("classes")],
        ["Patients", f"{summary['patients']:,}{unknown}"],
        ["Sites", counts("sites")],
        ["Supplied split", counts("splits")],
        ["Views", counts("views")],
        ["Sizes", counts("sizes")],
        ["Copies", f"{copies:,} sets, of which {conflicts:,} have conflicting labels"],
        ["Leaks", f"{len(summary['leaks']):,} patients or copies lie in more than one supplied split"],
        ["Skipped", f"{skipped.total():,}"],
        *(["", f"{count:,}: {reason} (first: {first_file[reason]})"] for reason, count in skipped.most_common()),
    ]
    return [*printing.table(rows), "", *summary["notes"], *audit_sentences(summary["audit"])]
