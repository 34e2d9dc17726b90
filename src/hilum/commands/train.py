"""`train`: fit, score and save a classifier."""

import time as clock
from pathlib import Path
from typing import Annotated

from typer import Option

from hilum.commands.shared import arguments as a
from hilum.commands.shared.printing import say_result
from hilum.commands.shared.result import Result
from hilum.files import Location
from hilum.options import Columns, Data, DataOptions, Names, Settings


def train(
    data: Data,
    out: Location,
    *,
    recipe: str | Path = "auto",
    classes: Names = None,
    findings: Names = None,
    positive: object = None,
    time: str | float | None = None,
    folds: int | str | None = None,
    seed: int | None = None,
    settings: Settings = None,
    images: Location | None = None,
    columns: Columns = None,
    started: float | None = None,
) -> Result:
    """Train a classifier on a folder, zip, sheet or table, or on a list of them, and write the run to `out`.

    `settings` changes recipe keys, as `--set` does. `time` counts from `started`, a `time.monotonic()`
    reading that defaults to now. Calling again with the same arguments resumes an interrupted run.
    """
    started = started or clock.monotonic()
    from hilum import recipes
    from hilum.commands.shared.identity import identity_of
    from hilum.commands.shared.run_folder import opened
    from hilum.pipeline import checks, cohort, run_writing, training_run
    from hilum.planning.planner import with_read_size

    request = with_read_size(recipes.request(recipe, settings, time=time, folds=folds, seed=seed))
    checks.check_request(request, findings=bool(findings))
    options = DataOptions(data, classes, images, columns, findings)
    with opened(out, started) as folder, checks.device_errors_explained(request):
        dataset = cohort.read(options, request.recipe.image.read_size)
        folder.claim("train", identity_of(request), dataset.fingerprint, positive)
        if folder.needs_work():
            run = training_run.train(dataset, request, positive, folder.session(request), folder.budget(request))
            folder.finish(lambda staged: run_writing.write(run, staged, options.named(), folder.seconds()))
        return folder.result()


def command_line(
    data: a.SeveralData,
    out: a.Out,
    recipe: a.Recipe = "auto",
    classes: a.Classes = None,
    findings: a.Findings = None,
    positive: a.Positive = None,
    time: a.Time = None,
    folds: a.Folds = None,
    seed: a.Seed = None,
    settings: a.Set = None,
    images: a.Images = None,
    columns: a.Column = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="Lung masks, to train the recipe's U-Net first.")] = None,
) -> None:
    """Train, score and save a classifier. Run it again to resume."""
    keys = a.pairs(settings, "--set")
    if masks:
        keys["masks"] = str(masks)
    result = train(
        data,
        out,
        recipe=recipe,
        classes=classes,
        findings=findings,
        positive=positive,
        time=time,
        folds=folds,
        seed=seed,
        settings=keys,
        images=images,
        columns=a.pairs(columns, "--column"),
        started=a.STARTED,
    )
    say_result(result)
