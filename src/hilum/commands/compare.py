"""`compare`: several settings on the same folds, with paired intervals."""

import time as clock
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from hilum.commands.shared import arguments as a
from hilum.commands.shared import printing
from hilum.commands.shared.result import Result
from hilum.files import Location
from hilum.options import Columns, Data, DataOptions, Names, Settings

DEFAULT_TIME = "20m"


def compare(
    data: Data,
    out: Location,
    *,
    vary: Mapping[str, Sequence[object]] | None = None,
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
    """`vary` maps a recipe key, or "recipe", to its values; several keys give every combination.

    By default the arms are the ways of balancing classes. A supplied test split is never touched.
    """
    started = started or clock.monotonic()
    from hilum import recipes
    from hilum.commands.shared.identity import identity_of
    from hilum.commands.shared.run_folder import opened
    from hilum.pipeline import checks, cohort, comparison

    settings = {"time": DEFAULT_TIME, **(settings or {})}
    base = recipes.request(recipe, settings, time=time, folds=folds, seed=seed)
    vary = vary or comparison.usual_arms(findings=bool(findings))
    arms = comparison.requests_for(base.recipe, recipe, settings, vary)
    for request in arms.values():
        checks.check_request(request, findings=bool(findings))

    options = DataOptions(data, classes, images, columns, findings)
    with opened(out, started) as folder, checks.device_errors_explained(*arms.values()):
        datasets = {side: cohort.read(options, side) for side in {arm.recipe.image.read_size for arm in arms.values()}}
        identities = {name: identity_of(request) for name, request in arms.items()}
        folder.claim("compare", identities, datasets[max(datasets)].fingerprint, positive)
        if folder.needs_work():
            outcomes = comparison.run_arms(datasets, arms, positive, folder.session(base), folder.budget(base))
            folder.finish(lambda staged: comparison.write(outcomes, staged, ", ".join(vary), options.named()))
        return folder.result("compare.json")


def command_line(
    data: a.SeveralData,
    out: a.Out,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,...", help="Any recipe key, or `recipe`. By default, balance.")
    ] = None,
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
) -> None:
    """Compare settings on the same folds: does a GAN help?"""
    result = compare(
        data,
        out,
        vary={key: [value.strip() for value in values.split(",")] for key, values in a.pairs(vary, "--vary").items()},
        recipe=recipe,
        classes=classes,
        findings=findings,
        positive=positive,
        time=time,
        folds=folds,
        seed=seed,
        settings=a.pairs(settings, "--set"),
        images=images,
        columns=a.pairs(columns, "--column"),
        started=a.STARTED,
    )
    printing.say(*_table_of_arms(result))
    printing.say_result(result)


def _table_of_arms(result: Result) -> list[str]:
    from hilum.report.wording import stated

    rows = [["arm", "balanced accuracy", "AUC", f"points against {result.metrics['reference']}"]]
    for name, arm in result.metrics["arms"].items():
        gap = arm["difference"]["balanced_accuracy"]
        rows.append([name, stated(arm["balanced_accuracy"]), stated(arm["auc"], "decimal"), stated(gap, "points")])
    return printing.table(rows)
