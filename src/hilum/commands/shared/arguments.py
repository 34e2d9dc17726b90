"""Command-line arguments that several commands take."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hilum.errors import HilumError

STARTED = time.monotonic() - 0.5  # a time limit includes starting Python and ending it

Data = Annotated[Path, Argument(metavar="DATA", help="A folder of class folders, a zip, or a label sheet.")]
SeveralData = Annotated[
    list[Path], Argument(metavar="DATA...", help="Folders of class folders, zips or label sheets: one for each site.")
]
Run = Annotated[Path, Argument(metavar="RUN", help="The folder that train wrote, or `chest` for the ready-made model.")]
Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Images, DICOM files, folders or zips.")]
Out = Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the results.")]
Recipe = Annotated[str, Option(metavar="NAME|FILE", help="See `hilum recipes`.")]
Classes = Annotated[str | None, Option(metavar="SPEC", help="Pick classes (A,B) or merge them (covid=COVID*,other=*).")]
Findings = Annotated[str | None, Option(metavar="A,B|all", help="Findings, of which a film can have several.")]
Positive = Annotated[str | None, Option(metavar="CLASS", help="The class to detect.")]
Time = Annotated[str | None, Option(metavar="10m", help="A limit for the whole command.")]
Folds = Annotated[
    str | None, Option(metavar="K|site", help="Cross-validate in K folds, or site by site; 1 splits once.")
]
Seed = Annotated[int | None, Option(metavar="N", help="Seeds the split and the training.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a recipe key.")]
Images = Annotated[Path | None, Option(metavar="DIR", help="Where a sheet's images are.")]
Column = Annotated[list[str] | None, Option("--column", metavar="ROLE=NAME", help="Name a sheet's column.")]
ViewCheck = Annotated[bool | None, Option("--view-check/--no-view-check", help="Overrule the model's setting.")]
NewPatients = Annotated[bool, Option("--new-patients", help="Ids that recur from training are other people.")]
Prevalence = Annotated[str | None, Option(metavar="SHARE", help="Restate probabilities for 0.05, or for NAME=0.05,...")]


def pairs(items: list[str] | None, option: str) -> dict[str, str]:
    """`NAME=VALUE` items as a mapping."""
    found = {}
    for item in items or []:
        key, equals, value = item.partition("=")
        if not (equals and key.strip()):
            raise HilumError(f"{option} {item} lacks a name or an '='; write it as NAME=VALUE.")
        found[key.strip()] = value.strip()
    return found
