"""`evaluate`: a saved model on other data."""

from hilum.commands.shared import arguments as a
from hilum.commands.shared.printing import say_result
from hilum.commands.shared.result import Result
from hilum.files import Location
from hilum.options import Columns, Data, DataOptions, Names


def evaluate(
    run: Location,
    data: Data,
    out: Location,
    *,
    classes: Names = None,
    findings: Names = None,
    images: Location | None = None,
    columns: Columns = None,
    view_check: bool | None = None,
    new_patients: bool = False,
) -> Result:
    """Score a model on `data`, without the images and patients that it was trained on.

    `new_patients` says that an id which also occurs in the training data belongs to someone else.
    """
    from hilum.commands.shared.run_folder import opened
    from hilum.model import Model
    from hilum.pipeline import external_test, local_films

    model, options = Model(run), DataOptions(data, classes, images, columns, findings)
    with opened(out) as folder:
        films = local_films.for_testing(model, options, view_check, new_patients)
        folder.claim("evaluate", model.manifest, model.checksums, films.cohort.dataset.fingerprint)
        about = {"Model": str(run), "Data": options.named()}
        folder.finish(lambda staged: external_test.write(model, films, staged, about, folder.seconds))
        return folder.result()


def command_line(
    run: a.Run,
    data: a.SeveralData,
    out: a.Out,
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
        classes=classes,
        findings=findings,
        images=images,
        columns=a.pairs(columns, "--column"),
        view_check=view_check,
        new_patients=new_patients,
    )
    say_result(result)
