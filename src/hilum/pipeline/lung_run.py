"""What `train-lungs` does."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from torch import nn

from hilum import recipes
from hilum.anatomy.lungs import SHIPPED, LungFinder, read_pairs
from hilum.data import copies
from hilum.data.patients import patient_in_name
from hilum.data.stratified import stratified_group_split
from hilum.errors import HilumError
from hilum.evaluation.resampling import Resampler, interval
from hilum.files import Location, write_bytes, write_json, write_text
from hilum.images import find_films, find_inputs
from hilum.planning.budget import Budget
from hilum.progress import log
from hilum.recipes import Steps
from hilum.recipes.schema import Recipe
from hilum.report.wording import stated
from hilum.stack import Stack
from hilum.training.lungs import lung_graph, train_unet
from hilum.training.session import Session

FEWEST = 8  # films with masks


@dataclass(frozen=True, eq=False)
class Pairs:
    """Films and their true masks, row by row."""

    films: list[Path]
    masks: list[Path]
    pixels: Stack  # rows of (2, side, side)
    signatures: np.ndarray

    @property
    def mask_sizes(self) -> list[int]:
        return [mask.stat().st_size for mask in self.masks if mask.exists()]  # one inside a zip does not


@dataclass(frozen=True, eq=False)
class TrainedUnet:
    unet: nn.Module
    pairs: Pairs
    test: np.ndarray
    groups: np.ndarray
    recipe: Recipe
    steps: Steps


def read(images: Location, masks: Location, recipe: Recipe) -> Pairs:
    films, truths = paired([item.name for item in find_films(images)], masks)
    pixels = read_pairs(films, truths, recipe.lungs.size)
    signatures = np.stack([copies.signature(film) for batch in pixels.batches(256) for film, _ in batch])
    return Pairs(films, truths, pixels, signatures)


def paired(films: Sequence[str], folder: Location) -> tuple[list[Path], list[Path]]:
    """The films that have a mask of the same stem, or of that stem and `_mask`; and those masks."""
    masks = defaultdict(list)
    for item in find_inputs([folder]):
        masks[Path(item.name).stem.removesuffix("_mask")].append(Path(item.name))
    having = [Path(film) for film in films if Path(film).stem in masks]
    stems = pd.Index([film.stem for film in having])
    repeated = [*stems[stems.duplicated()], *(stem for stem in stems if len(masks[stem]) > 1)]
    if repeated:
        raise HilumError(f"Several images or masks are named '{repeated[0]}'; give each pair a name of its own.")
    if len(having) < FEWEST:
        raise HilumError(f"Only {len(having)} images have a mask of the same name in {folder}; give at least {FEWEST}.")
    if len(having) < len(films):
        log.info("%d images have no mask, and do not train the U-Net.", len(films) - len(having))
    return having, [masks[stem][0] for stem in stems]


def train(pairs: Pairs, recipe: Recipe, session: Session, budget: Budget) -> TrainedUnet:
    patients = [patient_in_name(film.parts[-2:]) or str(film) for film in pairs.films]
    groups = copies.linked(pd.factorize(np.array(patients))[0], copies.copy_sets(pairs.signatures))
    alike, shares = np.zeros(len(groups), int), [1 - recipe.split.test, recipe.split.test]
    tested = stratified_group_split(groups, alike, alike, shares, np.random.default_rng(recipe.seed)) == 1
    if tested.all() or not tested.any():
        raise HilumError("The images are of too few patients to keep any out for the score; add more.")
    until = budget.before_scoring_masks(int(tested.sum()), recipe.lungs).until
    unet, _ = train_unet(pairs.pixels, np.flatnonzero(~tested), recipe.lungs, session, until)
    return TrainedUnet(unet, pairs, np.flatnonzero(tested), groups, recipe, session.steps)


def write(run: TrainedUnet, folder: Path) -> list[str]:
    write_bytes(folder / SHIPPED.name, lung_graph(run.unet, run.recipe.lungs))
    write_text(folder / "recipe.toml", recipes.repeatable(run.recipe, run.steps))
    films, masks = [run.pairs.films[i] for i in run.test], [run.pairs.masks[i] for i in run.test]
    sampler = Resampler(run.groups[run.test], run.recipe.seed)
    dice, iou = (interval(sampler.average(scores)) for scores in LungFinder(folder).overlap(films, masks).T)
    write_json(folder / "metrics.json", {"dice": dice, "iou": iou, "images": len(films), "patients": sampler.patients})
    both = f"Dice {stated(dice, 'decimal')} and IoU {stated(iou, 'decimal')}"
    return [f"{both} on {len(films)} images that were kept out of training."]
