"""`compare`: several settings on the same folds, with paired intervals."""

import time as clock
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from hilum import recipes
from hilum.errors import HilumError
from hilum.files import Location
from hilum.recipes.schema import Recipe
from hilum.workflows.folder import opened
from hilum.workflows.options import Settings, recipe_for
from hilum.workflows.results import Result
from hilum.workflows.study import Request

BALANCES = {"balance": ("none", "weights", "oversample", "classical", "gan")}
DEFAULT_TIME = "20m"


def compare(
    data: Location | pd.DataFrame,
    out: Location,
    *,
    vary: Mapping[str, Sequence[object]] | None = None,
    recipe: str | Path = "auto",
    classes: str | Sequence[str] | None = None,
    positive: str | None = None,
    time: str | float | None = None,
    folds: int | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    images: Location | None = None,
    columns: Mapping[str, str] | None = None,
    started: float | None = None,
) -> Result:
    """`vary` maps a recipe key, or "recipe", to its values; several keys give every combination.

    By default the arms are the five ways of balancing classes. A supplied test split is never touched.
    """
    started, vary = started or clock.monotonic(), vary or BALANCES
    base = recipe_for(recipe, settings, time=time or (settings or {}).get("time", DEFAULT_TIME), folds=folds, seed=seed)
    arms = _arms(base, recipe, settings or {}, vary)
    with opened(Path(out), started) as folder:
        dataset = Request(data, classes, images, columns).load(max(arm.image.read_size for arm in arms.values()))
        folder.claim("compare", {name: arm.model_dump() for name, arm in arms.items()}, dataset.fingerprint, positive)
        if not folder.finished:
            from hilum.workflows.arms import run_arms  # torch takes seconds, so bad input is refused before it

            run_arms(folder, base, arms, ", ".join(vary), dataset, positive)
        return Result.of(folder, "compare.json")


def _arms(
    base: Recipe, name: str | Path, settings: Settings, vary: Mapping[str, Sequence[object]]
) -> dict[str, Recipe]:
    choices: list[dict[str, object]] = [{}]
    for key, values in vary.items():
        choices = [{**choice, key: value} for choice in choices for value in dict.fromkeys(values)]
    if len(choices) < 2:
        raise HilumError("There is nothing to compare; give two values or more, like --vary region=whole,lungs.")
    # Whatever decides the folds is the same for every arm, unless it is what varies.
    same = {"time": base.time, "seed": base.seed, "folds": base.folds, "view_check": base.view_check}
    same |= {f"split.{key}": value for key, value in base.split}
    arms = {}
    for choice in choices:
        title = ", ".join(map(str, choice.values()))
        source = str(choice.pop("recipe", name))
        arms[title] = recipes.load(source, {**settings, **same, **choice})
    return arms
