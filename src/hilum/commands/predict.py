"""`predict`: a saved model's answer for each film."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from hilum.commands.load import load
from hilum.commands.shared import arguments as a
from hilum.commands.shared import printing
from hilum.files import Location

if TYPE_CHECKING:
    from hilum.images import Source
    from hilum.model import Prediction
    from hilum.model.prevalence import Prevalence


def predict(
    run: Location,
    inputs: "Source | Sequence[Source]",
    *,
    csv: Location | None = None,
    heatmaps: Location | None = None,
    dicom: Location | None = None,
    prevalence: "Prevalence" = None,
    view_check: bool | None = None,
) -> "list[Prediction]":
    """Answer every input; write the table to `csv`, heat maps into `heatmaps`, and results for a PACS into `dicom`."""
    from hilum.outputs.predictions import predict_to_files

    return predict_to_files(load(run), inputs, csv, heatmaps, dicom, prevalence, view_check)


def command_line(
    run: a.Run,
    inputs: a.Inputs,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a row for every input file.")] = None,
    heatmaps: Annotated[Path | None, Option(metavar="DIR", help="Write a heat map over each film.")] = None,
    dicom: Annotated[
        Path | None, Option(metavar="DIR", help="Write a DICOM heat map and report for each DICOM film.")
    ] = None,
    prevalence: a.Prevalence = None,
    view_check: a.ViewCheck = None,
) -> None:
    """Classify films with a saved model."""
    predictions = predict(
        run, inputs, csv=csv, heatmaps=heatmaps, dicom=dicom, prevalence=prevalence, view_check=view_check
    )
    statuses = [prediction.status for prediction in predictions]
    if csv:
        printing.say(f"{printing.tally(statuses)}. Written to {csv}")
    else:
        printing.say(*printing.table(list(map(_row, predictions))))
    if "unreadable" in statuses:
        raise Exit(1)


def _row(prediction: "Prediction") -> list[str]:
    label, names = prediction.label, [prediction.label]
    if prediction.probabilities and label not in prediction.probabilities:  # several findings, or none
        label, names = label or "no finding", label.split("|")
    chances = "|".join(f"{prediction.probabilities[name]:.3f}" for name in names if name)
    remarks = [prediction.reason] if prediction.reason else []
    if prediction.heat_in_lungs is not None:
        remarks.append(f"{prediction.heat_in_lungs:.0%} of heat in the lungs")
    return [prediction.file, prediction.status, label, chances, "; ".join(remarks)]
