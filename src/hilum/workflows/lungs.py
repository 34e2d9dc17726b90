"""`train-lungs`: a U-Net from the user's own films and masks."""

import time as clock
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hilum import recipes
from hilum.anatomy.lungs import SHIPPED, LungFinder, read_pairs
from hilum.data import copies
from hilum.data.patients import patient_in_name
from hilum.data.stratified import stratified_group_split
from hilum.errors import HilumError
from hilum.evaluation.resampling import Resampler, interval
from hilum.files import Location, write_bytes, write_json, write_text
from hilum.images import find_inputs
from hilum.progress import log
from hilum.report.wording import estimate
from hilum.workflows.folder import opened
from hilum.workflows.options import Settings, limit_of, recipe_for
from hilum.workflows.results import Result

FEWEST = 8


def paired(films: Sequence[str], folder: Location) -> tuple[list[Path], list[Path]]:
    """The films that have a mask of the same stem, or that stem and `_mask`, and those masks."""
    by_stem = defaultdict(list)
    for item in find_inputs([folder]):
        by_stem[Path(item.name).stem.removesuffix("_mask")].append(Path(item.name))
    having = [Path(film) for film in films if Path(film).stem in by_stem]
    stems = pd.Index([film.stem for film in having])
    if twice := [*stems[stems.duplicated()], *(stem for stem in stems if by_stem[stem][1:])]:
        raise HilumError(f"Several images or masks are named '{twice[0]}'; give each pair a name of its own.")
    if len(having) < FEWEST:
        raise HilumError(f"Only {len(having)} images have a mask of the same name in {folder}; give at least {FEWEST}.")
    if len(having) < len(films):
        log.info("%d images have no mask, and do not train the U-Net.", len(films) - len(having))
    return having, [by_stem[stem][0] for stem in stems]


def train_lungs(
    images: Location,
    masks: Location,
    out: Location,
    *,
    recipe: str | Path = "auto",
    time: str | float | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    started: float | None = None,
) -> Result:
    """Train the recipe's U-Net, and score it on patients kept out. Use it with `lung_model=OUT`."""
    chosen = recipe_for(recipe, settings, section="lungs", time=time, seed=seed)
    with opened(Path(out), started or clock.monotonic()) as folder:
        films, truths = paired([item.name for item in find_inputs([images])], masks)
        pairs = read_pairs(films, truths, chosen.lungs.size)
        signatures = np.stack([copies.signature(pair[0]) for batch in pairs.batches(256) for pair in batch])
        folder.claim(
            "train-lungs", chosen.model_dump(), signatures.tobytes(), [t.stat().st_size for t in truths if t.exists()]
        )
        if folder.finished:
            return Result.of(folder)
        from hilum.training.loop import Session
        from hilum.training.lungs import lung_graph, train_unet

        patients = pd.factorize(np.array([patient_in_name(film.parts[-2:]) or str(film) for film in films]))[0]
        groups, same = copies.linked(patients, copies.copy_sets(signatures)), np.zeros(len(films), int)
        shares = [1 - chosen.split.test, chosen.split.test]
        tested = stratified_group_split(groups, same, same, shares, np.random.default_rng(chosen.seed)) == 1
        if tested.all() or not tested.any():
            raise HilumError("The images are of too few patients to keep any out for the score; add more.")
        session = Session(chosen.seed, folder.work, dict(chosen.steps), folder.note)
        scoring = 3 + tested.sum() * (0.03 + sum(width**2 for width in chosen.lungs.widths) / 2e6)
        until = folder.deadline(limit_of(chosen)).less(scoring)
        unet, _ = train_unet(pairs, np.flatnonzero(~tested), chosen.lungs, session, until)

        def finish() -> dict[str, Any]:
            write_bytes(folder.path / SHIPPED.name, lung_graph(unet, chosen.lungs))
            test = np.flatnonzero(tested)
            scores = LungFinder(folder.path).overlap([films[i] for i in test], [truths[i] for i in test])
            sampler = Resampler(groups[test], chosen.seed)
            dice, iou = (interval(sampler.average(column)) for column in scores.T)
            counts = {"images": len(test), "patients": len(set(groups[test]))}
            write_json(folder.path / "metrics.json", {"dice": dice, "iou": iou, **counts})
            write_text(folder.path / "recipe.toml", recipes.repeatable(chosen, session.steps))
            both = "Dice {} ({}) and IoU {} ({})".format(*estimate(dice, "decimal"), *estimate(iou, "decimal"))
            folder.finish(summary=[f"{both} on {len(test)} images that were kept out of training."])
            return folder.state

        folder.state = session.machine.once(finish)
        return Result.of(folder)
