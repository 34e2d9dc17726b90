"""Training a recipe's own view filter and U-Net, ahead of its classifier. `unet-inception` has both."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hilum.anatomy.lungs import read_pairs
from hilum.data import Dataset, Fold, SplitPlan, copies
from hilum.data.facts import LATERAL
from hilum.data.patients import patient_in_name
from hilum.errors import HilumError
from hilum.evaluation.task import Task
from hilum.files import write_bytes
from hilum.images import find_films, read_film
from hilum.nets.registry import ENCODER
from hilum.pipeline.lung_run import paired
from hilum.pipeline.splitting import split
from hilum.planning.budget import Budget
from hilum.planning.plan import preprocessing_of
from hilum.planning.planner import STAND_IN
from hilum.progress import log
from hilum.recipes.schema import Recipe
from hilum.stack import Stack
from hilum.training.examples import Examples
from hilum.training.export import to_onnx
from hilum.training.finetuning_trainer import FinetuningTrainer
from hilum.training.lungs import lung_graph, train_unet
from hilum.training.session import Session
from hilum.training.trainer import TrainingSet
from hilum.training.weights import loss_weights

FEWEST_OF_EACH_VIEW = 8
# The view filter comes before the plan is made, so it has settings of its own.
VIEW_FILTER = {
    "region": "whole",
    "head": "softmax",
    "fit.mode": "finetune",
    "fit.batch": 16,
    "fit.head_first": 200,
    "fit.fixed_norm": True,
}


def train_anatomy(
    dataset: Dataset, recipe: Recipe, session: Session, budget: Budget
) -> tuple[Dataset, Recipe, SplitPlan | None]:
    """The data set with a test split fixed, which the new models never see; and the recipe, pointed at them.

    Last comes that split itself, or None if there was nothing to train.
    """
    wants_filter = recipe.train_anatomy and recipe.view_check and not recipe.view_model
    trains_filter = wants_filter and min(view.sum() for view in _stated_views(dataset)) >= FEWEST_OF_EACH_VIEW
    if not (trains_filter or recipe.masks):
        log.info("With no lateral views and no --masks to learn from, Hilum's own view and lung models are used.")
        return dataset, recipe, None
    splits = _single_split(dataset, recipe)
    parts = np.where(np.array(splits.names) == "test", "test", "train")
    dataset, fold = replace(splits.dataset, table=splits.dataset.table.assign(split=parts)), splits.folds[0]
    changes: dict[str, object] = {"folds": 0}  # which keeps a split that is fixed

    def stored(name: str, graph: bytes) -> str:
        assert session.folder
        write_bytes(session.folder / name, graph)
        return str(session.folder / name)

    if not budget.limited:
        log.info("The recipe's own models come first, each with its time left; the estimate for the rest follows.")
    if trains_filter:
        graph = _view_filter(dataset, fold, recipe, session, budget.for_view_filter())
        changes["view_model"] = session.processes.once(lambda: stored("view.onnx", graph))
    if recipe.masks:
        pairs = _pairs_outside_test(dataset, fold.test, Path(recipe.masks).expanduser(), recipe.lungs.size)
        unet, _ = train_unet(pairs, np.arange(len(pairs)), recipe.lungs, session, budget.for_unet().until)
        changes["lung_model"] = session.processes.once(lambda: stored("lungs.onnx", lung_graph(unet, recipe.lungs)))
    return dataset, recipe.changed(changes), splits


def _stated_views(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Which real films the data calls frontal, and which lateral."""
    views = dataset.table["view"].str.upper().mask(dataset.table["synthetic"], "")
    return views.str.match("PA|AP|FRONT").to_numpy(), views.str.match(LATERAL.pattern).to_numpy()


def _single_split(dataset: Dataset, recipe: Recipe) -> SplitPlan:
    has_supplied_test = "test" in set(dataset.table["split"])
    if not (recipe.folds or has_supplied_test):
        recipe = recipe.changed({"folds": 1})
    splits = split(dataset, recipe)
    if splits.cross_validated:
        raise HilumError("Training a U-Net or view filter takes a single split; give --folds 1, or use train-lungs.")
    return splits


class _OnWholeFilms(nn.Module):
    """A classifier with the one-channel input of a view model."""

    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, films: Tensor) -> Tensor:
        everywhere = torch.ones_like(films)
        return self.classifier(torch.cat([films, everywhere, everywhere], 1))


def _view_filter(dataset: Dataset, fold: Fold, recipe: Recipe, session: Session, budget: Budget) -> bytes:
    backbone = STAND_IN if recipe.backbone in ("auto", ENCODER) else recipe.backbone
    recipe = recipe.changed({"backbone": backbone, **VIEW_FILTER})
    preprocessing, table = preprocessing_of(recipe), dataset.table

    def preprocess(rows: np.ndarray) -> np.ndarray:
        films = dataset.pixels.take(rows)
        return preprocessing.apply(films, masks=films)  # the whole film is shown, so no mask is looked at

    frontal, lateral = _stated_views(dataset)
    targets, one_site = lateral.astype(np.int64)[:, None], np.zeros(len(table), int)
    groups, synthetic = table["group"].to_numpy(), table["synthetic"].to_numpy()
    examples = Examples(preprocess, Task(("frontal", "lateral")), targets, groups, one_site, synthetic)
    train, val = (rows[(frontal | lateral)[rows]] for rows in (np.r_[fold.train, fold.calibration], fold.val))
    training = TrainingSet(train, loss_weights(examples, train, balanced=True), val, shortcut=False)
    fitted = FinetuningTrainer(recipe, examples, session).fit("view", training, budget.until)
    return to_onnx(_OnWholeFilms(fitted.net), torch.zeros(1, 1, preprocessing.size, preprocessing.size), ["view"])


def _pairs_outside_test(dataset: Dataset, test: np.ndarray, folder: Path, side: int) -> Stack:
    """`folder` holds masks of the data's own films, or else `images` and `masks`."""
    if not (folder / "images").is_dir():
        return read_pairs(*paired(dataset.table["file"].drop(index=test).tolist(), folder), side)

    films, masks = paired([item.name for item in find_films(folder / "images")], folder / "masks")
    signatures = np.stack([copies.signature(read_film(film).pixels) for film in films])
    sets = copies.copy_sets(np.concatenate([signatures, dataset.signatures[test]]))
    copies_a_test_film = np.isin(sets[: len(films)], sets[len(films) :])
    test_patients = {identity.id for row in test for identity in dataset.aliases[row]}
    of_a_test_patient = np.array([patient_in_name(film.parts[-2:]).casefold() in test_patients for film in films])
    allowed = np.flatnonzero(~(copies_a_test_film | of_a_test_patient))
    return read_pairs([films[i] for i in allowed], [masks[i] for i in allowed], side)
