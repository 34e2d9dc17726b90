"""`train`: its options, and the checks that come before any training."""

import time as clock
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from hilum.files import Location
from hilum.workflows.folder import opened
from hilum.workflows.options import Settings, recipe_for
from hilum.workflows.results import Result
from hilum.workflows.study import Request


def train(
    data: Location | pd.DataFrame,
    out: Location,
    *,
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
    """Train a classifier on a folder, zip, sheet or table, and write the run to `out`.

    `settings` changes recipe keys, as `--set` does. `time` counts from `started`, a `time.monotonic()`
    reading that defaults to now. Calling again with the same arguments resumes an interrupted run.
    """
    started = started or clock.monotonic()
    asked = recipe_for(recipe, settings, time=time, folds=folds, seed=seed)
    with opened(Path(out), started) as folder:
        dataset = Request(data, classes, images, columns).load(asked.image.read_size)
        folder.claim("train", asked.model_dump(), dataset.fingerprint, positive)
        if not folder.finished:
            from hilum.workflows.run import Run  # torch takes seconds, so bad input is refused before it

            Run(folder, asked, dataset, positive).carry_out()
        return Result.of(folder)
