"""`train-lungs`: a U-Net from the user's own films and masks."""

import time as clock
from pathlib import Path
from typing import Annotated

from typer import Argument

from hilum.commands.shared import arguments as a
from hilum.commands.shared.printing import say_result
from hilum.commands.shared.result import Result
from hilum.extras import require_full
from hilum.files import Location
from hilum.options import Settings


def train_lungs(
    images: Location,
    masks: Location,
    out: Location,
    *,
    recipe: str | Path = "auto",
    time: str | float | None = None,
    seed: int | None = None,
    settings: Settings = None,
    started: float | None = None,
) -> Result:
    """Train the recipe's U-Net, and score it on patients kept out. Use it with `lung_model=OUT`."""
    started = started or clock.monotonic()
    require_full("Training a lung model")
    from hilum import recipes
    from hilum.commands.shared.identity import identity_of
    from hilum.commands.shared.run_folder import opened
    from hilum.pipeline import lung_run
    from hilum.training.machine import explaining_device_errors

    request = recipes.request(recipe, settings, section="lungs", time=time, seed=seed)
    with opened(out, started) as folder, explaining_device_errors():
        pairs = lung_run.read(images, masks, request.recipe)
        folder.claim("train-lungs", identity_of(request), pairs.signatures.tobytes(), pairs.mask_sizes)
        if folder.needs_work():
            run = lung_run.train(pairs, request.recipe, folder.session(request), folder.budget(request))
            folder.finish(lambda staged: lung_run.write(run, staged))
        return folder.result()


def command_line(
    images: Annotated[Path, Argument(metavar="IMAGES", help="A folder of films.")],
    masks: Annotated[Path, Argument(metavar="MASKS", help="Their masks, under the same names.")],
    out: a.Out,
    recipe: a.Recipe = "auto",
    time: a.Time = None,
    seed: a.Seed = None,
    settings: a.Set = None,
) -> None:
    """Train a lung model on your own masks."""
    keys = a.pairs(settings, "--set")
    say_result(train_lungs(images, masks, out, recipe=recipe, time=time, seed=seed, settings=keys, started=a.STARTED))
