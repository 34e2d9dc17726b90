"""Exporting a trained classifier, and writing the model's folder."""

import shutil
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from hilum.anatomy.graph import BATCH
from hilum.anatomy.lungs import LungFinder
from hilum.anatomy.view import ViewCheck
from hilum.data import Fold
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.model import manifest as files
from hilum.model.network import Network
from hilum.recipes.schema import Recipe
from hilum.training.export import classifier_graph, exporting
from hilum.training.kernel import operations_a_second
from hilum.training.learner import Learner
from hilum.training.quantize import FEWEST_CHECKED, MOST_CHECKED
from hilum.workflows.procedure import MOST_CALIBRATED, Trained, crosses


@dataclass(frozen=True)
class Export:
    graph: bytes
    trees: bytes | None
    int8: bool
    note: str

    def network(self) -> Network:
        return Network(self.graph, self.trees)


def will_quantize(recipe: Recipe, fold: Fold, cross_validated: bool) -> bool:
    """Only where unseen films can check it, and the reported scores will be measured after it."""
    fit_for_it = not crosses(recipe, fold) and recipe.head != "xgboost"
    return recipe.int8 and fit_for_it and not cross_validated and len(fold.val) >= FEWEST_CHECKED


def seconds_needed(learner: Learner, fold: Fold, quantize: bool) -> float:
    """What must be left after training, from a rehearsal, which also shows early that the network exports."""
    start, net, fit = time.monotonic(), learner.base, learner.recipe.fit
    with exporting():
        network = Network(classifier_graph(net))
    writing, films = time.monotonic() - start, np.zeros((BATCH, 3, net.size, net.size), np.uint8)
    plain = _seconds_each(network.run, films)
    each = _seconds_each(learner.int8.features, films) if learner.int8 else plain
    anchors = min(fit.anchors, fit.views * len(fold.train)) * (learner.recipe.head == "kernel")
    each += 0.0005 + 2 * (1 + net.classes) * anchors * len(net.head.centre) / operations_a_second()
    scored = len(fold.test) + min(len(fold.calibration), MOST_CALIBRATED) + min(len(fold.train), 300) + 72
    checking = 3 + 2 * writing + (plain + each) * min(len(fold.val), MOST_CHECKED)
    return 5 + 0.001 * len(fold.test) + 1.5 * writing + 1.15 * each * scored + quantize * checking


def _seconds_each(run: Callable[[np.ndarray], object], films: np.ndarray) -> float:
    return min(timeit.repeat(lambda: run(films), number=1, repeat=2)) / len(films)


def export(trained: Trained, learner: Learner, quantize: bool) -> Export:
    net, fold = trained.fitted.net, trained.fold
    graph = classifier_graph(net)
    if not quantize:
        return Export(graph, trained.fitted.trees, False, "")
    held_out = learner.examples.framed(np.random.default_rng(0).permutation(fold.val)[:MOST_CHECKED])
    small, note = (learner.int8 or learner.in_int8(net, fold.train)).checked(net, graph, held_out)
    return Export(small or graph, None, small is not None, note)


def write_model(
    run: Path, scratch: Path, made: Export, novelty: OutOfDistributionDetector, manifest: files.Manifest, recipe: Recipe
) -> None:
    """Built aside and moved in whole. It carries its own lung and view models, which releases may change."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    (scratch / files.CLASSIFIER).write_bytes(made.graph)
    (scratch / files.NOVELTY).write_bytes(save(novelty.arrays()))
    if made.trees:
        (scratch / files.TREES).write_bytes(made.trees)
    shutil.copyfile(LungFinder(recipe.lung_model).path, scratch / files.LUNGS)
    shutil.copyfile(ViewCheck(recipe.view_model).path, scratch / files.VIEW)
    manifest.write(scratch)
    shutil.rmtree(run / "model", ignore_errors=True)  # of this same run, interrupted just after this step
    scratch.rename(run / "model")
