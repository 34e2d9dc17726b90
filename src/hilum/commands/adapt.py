"""`adapt`: a new run from a saved model and a few labelled local films."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hilum.commands.shared import arguments as a
from hilum.commands.shared.printing import say_result
from hilum.commands.shared.result import Result
from hilum.errors import HilumError
from hilum.files import Location
from hilum.options import Columns, Data, DataOptions, Names


def adapt(
    run: Location,
    data: Data,
    out: Location,
    *,
    sensitivity: float | None = None,
    positive: object = None,
    classes: Names = None,
    findings: Names = None,
    images: Location | None = None,
    columns: Columns = None,
    view_check: bool | None = None,
    new_patients: bool = False,
) -> Result:
    """Reset a model's calibration, threshold and idea of what is familiar, on `data`. The original is not changed.

    The head moves too, if held-out films support that. Without a `sensitivity`, the model keeps its own rule.
    """
    from hilum.commands.shared.run_folder import opened
    from hilum.model import Model
    from hilum.pipeline import adaptation, local_films

    model, options = Model(run), DataOptions(data, classes, images, columns, findings)
    if Path(out).expanduser().resolve().is_relative_to(model.folder.resolve()):
        raise HilumError(f"{out} lies in the model that is to be adapted; choose a new folder for --out.")
    goal = adaptation.goal_for(model, sensitivity, positive)
    with opened(out) as folder:
        films = local_films.for_adapting(model, options, view_check, new_patients)
        folder.claim("adapt", model.manifest, model.checksums, films.cohort.dataset.fingerprint, goal)
        if folder.needs_work():
            about = {"Adapted from": str(run), "Data": options.named()}
            folder.finish(lambda staged: adaptation.write(model, films, goal, staged, about, folder.seconds))
        return folder.result()


def command_line(
    run: a.Run,
    data: a.SeveralData,
    out: a.Out,
    sensitivity: Annotated[
        float | None, Option(metavar="0.9", help="Set the threshold for this; by default, as the model had it.")
    ] = None,
    positive: a.Positive = None,
    classes: a.Classes = None,
    findings: a.Findings = None,
    images: a.Images = None,
    columns: a.Column = None,
    view_check: a.ViewCheck = None,
    new_patients: a.NewPatients = False,
) -> None:
    """Fit a saved model to your hospital, with a few labelled films."""
    result = adapt(
        run,
        data,
        out,
        sensitivity=sensitivity,
        positive=positive,
        classes=classes,
        findings=findings,
        images=images,
        columns=a.pairs(columns, "--column"),
        view_check=view_check,
        new_patients=new_patients,
    )
    say_result(result)
