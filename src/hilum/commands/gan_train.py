"""`gan train`: a GAN on its own, with a report on its samples."""

import time as clock
from pathlib import Path

from hilum.commands.shared import arguments as a
from hilum.commands.shared.printing import say_result
from hilum.commands.shared.result import Result
from hilum.extras import require_full
from hilum.files import Location
from hilum.options import Columns, Data, DataOptions, Names, Settings

DEFAULT_TIME = "3m"


def gan_train(
    data: Data,
    out: Location,
    *,
    recipe: str | Path = "auto",
    classes: Names = None,
    time: str | float | None = None,
    seed: int | None = None,
    settings: Settings = None,
    images: Location | None = None,
    columns: Columns = None,
    started: float | None = None,
) -> Result:
    """Train a recipe's GAN on all of `data` but its supplied validation and test splits, and judge it."""
    started = started or clock.monotonic()
    require_full("Training a GAN")
    from hilum import recipes
    from hilum.commands.shared.identity import identity_of
    from hilum.commands.shared.run_folder import opened
    from hilum.pipeline import cohort, gan_run
    from hilum.training.machine import explaining_device_errors

    if recipe == "auto":  # whose own limit is meant for a classifier
        settings = {"time": DEFAULT_TIME, **(settings or {})}
    request = recipes.request(recipe, settings, section="gan", time=time, seed=seed)
    options = DataOptions(data, classes, images, columns)
    with opened(out, started) as folder, explaining_device_errors():
        dataset = cohort.read(options, min_classes=1)
        folder.claim("gan", identity_of(request), dataset.fingerprint)
        if folder.needs_work():
            run = gan_run.train(dataset, request, folder.session(request), folder.budget(request))
            folder.finish(lambda staged: gan_run.write(run, staged, options.named(), folder.seconds))
        return folder.result()


def command_line(
    data: a.Data,
    out: a.Out,
    recipe: a.Recipe = "auto",
    classes: a.Classes = None,
    time: a.Time = None,
    seed: a.Seed = None,
    settings: a.Set = None,
    images: a.Images = None,
    columns: a.Column = None,
) -> None:
    """Train a GAN, and judge its samples."""
    result = gan_train(
        data,
        out,
        recipe=recipe,
        classes=classes,
        time=time,
        seed=seed,
        settings=a.pairs(settings, "--set"),
        images=images,
        columns=a.pairs(columns, "--column"),
        started=a.STARTED,
    )
    say_result(result)
