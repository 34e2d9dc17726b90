"""`evaluate`: a saved model on other data."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hilum.commands.shared import arguments as a
from hilum.commands.shared.printing import say_result
from hilum.commands.shared.result import Result
from hilum.errors import HilumError
from hilum.files import Location
from hilum.options import Columns, Data, DataOptions, Names

if TYPE_CHECKING:
    import pandas as pd


def evaluate(
    run: Location,
    data: Data,
    out: Location,
    *,
    against: Location | Sequence[Location] | None = None,
    readers: "Location | pd.DataFrame | None" = None,
    by: Names = None,
    sensitivity: float | None = None,
    classes: Names = None,
    findings: Names = None,
    images: Location | None = None,
    columns: Columns = None,
    view_check: bool | None = None,
    new_patients: bool = False,
) -> Result:
    """Score a model on `data`, without the images and patients that it was trained on.

    `against` names other saved models to compare it with, `readers` a sheet of human readers' answers, and `by`
    columns of the data's sheet to score it by. `sensitivity` is the one at which the specificity is also given.
    `new_patients` says that an id which also occurs in the training data belongs to someone else.
    """
    from hilum.commands.shared.run_folder import opened
    from hilum.model import Model
    from hilum.pipeline import external_test, local_films
    from hilum.pipeline.other_models import OtherModel
    from hilum.pipeline.reader_study import ReaderStudy

    by = [by] if isinstance(by, str) else list(by or ())
    against = [against] if isinstance(against, str | os.PathLike) else against or ()
    model, options = Model(run), DataOptions(data, classes, images, columns, findings, by)
    if sensitivity is not None and not 0 < sensitivity < 1:
        raise HilumError(f"The sensitivity cannot be {sensitivity}; write 90 % as 0.9.")
    if sensitivity and not model.task.findings and model.task.positive is None:
        raise HilumError("This model has no one class to detect, so --sensitivity does not go with it; drop it.")
    others = [OtherModel.beside(model.task, other) for other in against]
    study = None if readers is None else ReaderStudy(readers, model.task, options)

    with opened(out) as folder:
        films = local_films.for_testing(model, options, view_check, new_patients)
        folder.claim("evaluate", model.manifest, model.checksums, films.cohort.dataset.fingerprint)
        reads = study.reads(films.cohort) if study else None
        shared = {
            other: local_films.new_to_both(films, model, other.model, options, view_check, new_patients)
            for other in others
        }
        analyses = external_test.Analyses(shared, reads, by, sensitivity)
        about = {"Model": os.fspath(run), "Data": options.named()}
        folder.finish(lambda staged: external_test.write(model, films, analyses, staged, about, folder.seconds))
        return folder.result()


def command_line(
    run: a.Run,
    data: a.SeveralData,
    out: a.Out,
    against: Annotated[
        list[Path] | None, Option(metavar="RUN", help="Another saved model, to compare on the same films.")
    ] = None,
    readers: Annotated[
        Path | None, Option(metavar="SHEET", help="Human readers' answers, in a row or a column for each reader.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Also score by this column of the sheet, and test the gap.")
    ] = None,
    sensitivity: Annotated[
        float | None, Option(metavar="0.9", help="Also give the specificity at this sensitivity.")
    ] = None,
    classes: a.Classes = None,
    findings: a.Findings = None,
    images: a.Images = None,
    columns: a.Column = None,
    view_check: a.ViewCheck = None,
    new_patients: a.NewPatients = False,
) -> None:
    """Score a saved model on other data: did it hold up?"""
    result = evaluate(
        run,
        data,
        out,
        against=against,
        readers=readers,
        by=by,
        sensitivity=sensitivity,
        classes=classes,
        findings=findings,
        images=images,
        columns=a.pairs(columns, "--column"),
        view_check=view_check,
        new_patients=new_patients,
    )
    say_result(result)
