"""Training a recipe's own view filter and U-Net, ahead of its classifier."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hilum.anatomy.lungs import read_pairs
from hilum.clock import Deadline
from hilum.data import Dataset, copies
from hilum.data.patients import patient_in_name
from hilum.errors import HilumError
from hilum.files import write_bytes
from hilum.images import find_inputs, read_film
from hilum.progress import log
from hilum.recipes.schema import Recipe
from hilum.stack import Stack
from hilum.training.examples import Examples
from hilum.training.export import to_onnx
from hilum.training.learner import Learner
from hilum.training.loop import Session
from hilum.training.lungs import lung_graph, train_unet
from hilum.workflows import plan
from hilum.workflows.lungs import paired
from hilum.workflows.study import framing_of

FEWEST_LATERALS = 8


def train_anatomy(dataset: Dataset, recipe: Recipe, session: Session, until: Deadline) -> tuple[Dataset, Recipe]:
    """The recipe, pointed at the new models; and the data set with its test split fixed, which they never see."""
    views = dataset.table["view"].str.upper().mask(dataset.table["synthetic"], "")
    lateral, frontal = views.str.match(r"L$|LL|RL|LAT").to_numpy(), views.str.match("PA|AP|FRONT").to_numpy()
    filtering = recipe.train_anatomy and recipe.view_check and not recipe.view_model
    filtering = filtering and min(lateral.sum(), frontal.sum()) >= FEWEST_LATERALS
    if not (filtering or recipe.masks):
        if recipe.train_anatomy:
            log.info("With no lateral views and no --masks to learn from, Hilum's own view and lung models are used.")
        return dataset, recipe

    splits = plan.split(
        dataset, recipe.changed({"folds": recipe.folds or int("test" not in set(dataset.table["split"]))})
    )
    if splits.cross_validated:
        raise HilumError("Training a U-Net or view filter takes a single split; give --folds 1, or use train-lungs.")
    kept = dataset.table["file"].isin(splits.dataset.table["file"]).to_numpy()
    lateral, frontal, fold = lateral[kept], frontal[kept], splits.folds[0]
    parts = np.where(np.array(splits.names) == "test", "test", "train")
    dataset = replace(splits.dataset, table=splits.dataset.table.assign(split=parts))
    changes: dict[str, object] = {"folds": 0}

    def stored(name: str, graph: bytes) -> str:
        assert session.folder
        write_bytes(session.folder / name, graph)
        return str(session.folder / name)

    if not until.limited:
        log.info("The recipe's own models come first, each with its time left; the estimate for the rest follows.")
    if filtering:
        rows = [part[(lateral | frontal)[part]] for part in (np.r_[fold.train, fold.calibration], fold.val)]
        graph = _view_filter(dataset, lateral, rows[0], rows[1], recipe, session, until.share(0.2))
        changes["view_model"] = session.machine.once(lambda: stored("view.onnx", graph))
    if recipe.masks:
        pairs = _pairs(dataset, fold.test, Path(recipe.masks), recipe.lungs.size)
        unet, _ = train_unet(pairs, np.arange(len(pairs)), recipe.lungs, session, until.share(0.4))
        changes["lung_model"] = session.machine.once(lambda: stored("lungs.onnx", lung_graph(unet, recipe.lungs)))
    return dataset, recipe.changed(changes)


class _Whole(nn.Module):
    """A classifier of whole films, with the one-channel input of a view model."""

    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, films: Tensor) -> Tensor:
        return self.classifier(torch.cat([films, torch.ones_like(films), torch.ones_like(films)], 1))


def _view_filter(
    dataset: Dataset,
    lateral: np.ndarray,
    rows: np.ndarray,
    val: np.ndarray,
    recipe: Recipe,
    session: Session,
    until: Deadline,
) -> bytes:
    # None of this may hang on the plan, which comes later and is saved in the recipe.
    tuning = {"fit.mode": "finetune", "fit.batch": 16, "fit.head_first": 200, "fit.fixed_norm": True}
    backbone = recipe.backbone.replace("auto", "resnet18")
    recipe = recipe.changed({"region": "whole", "head": "softmax", "backbone": backbone, **tuning})
    framing, table = framing_of(recipe), dataset.table

    def frame(some: np.ndarray) -> np.ndarray:
        films = dataset.pixels.take(some)
        return framing.frame(films, films)

    examples = Examples(frame, lateral.astype(np.int64), table["group"].to_numpy(), table["synthetic"].to_numpy())
    fitted = Learner(recipe, examples, session).fit("view", rows, val, True, until)
    return to_onnx(_Whole(fitted.net), torch.zeros(1, 1, framing.size, framing.size), ["view"])


def _pairs(dataset: Dataset, test: np.ndarray, folder: Path, side: int) -> Stack:
    """Masks of the data's own films, or a folder with `images` and `masks`; less the test patients."""
    table = dataset.table
    if (folder / "images").is_dir():
        films, masks = paired([item.name for item in find_inputs([folder / "images"])], folder / "masks")
        signatures = np.stack([copies.signature(read_film(film).pixels) for film in films])
        sets = copies.copy_sets(np.concatenate([signatures, dataset.signatures[test]]))
        tested = {identity.id for row in test for identity in dataset.aliases[row]}
        theirs = np.array([patient_in_name(film.parts[-2:]) in tested for film in films])
        allowed = np.flatnonzero(~(theirs | np.isin(sets[: len(films)], sets[len(films) :])))
        films, masks = [films[i] for i in allowed], [masks[i] for i in allowed]
    else:
        films, masks = paired(table["file"].drop(index=test).tolist(), folder)
    return read_pairs(films, masks, side)
