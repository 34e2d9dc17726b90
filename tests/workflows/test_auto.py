from types import SimpleNamespace

import numpy as np
import pandas as pd

from hilum import recipes
from hilum.data import Fold
from hilum.workflows.auto import Auto, Speeds


class Films(SimpleNamespace):
    def __len__(self):
        return len(self.table)


def plan(common, rare, seconds, folds=1, cuda=False, gain=1, **settings):
    """On a machine that runs 100 films a second through ResNet18."""
    labels = np.random.default_rng(0).permutation(["common"] * common + ["rare"] * rare)
    parts = np.split(np.arange(len(labels)), (np.array([0.7, 0.75, 0.85]) * len(labels)).astype(int))
    dataset = Films(table=pd.DataFrame({"label": labels}))
    splits = SimpleNamespace(dataset=dataset, folds=[Fold("fold", *parts)] * folds, cross_validated=folds > 1)
    return Auto(recipes.load("auto", settings), splits, seconds, Speeds(100, 9e10, gain, cuda)).choose(None)


def test_the_plan_shrinks_with_the_time():
    ample, tight, hopeless = (plan(6000, 3000, seconds) for seconds in (570, 60, 20))
    assert (ample.image.size, ample.fit.views, ample.fit.anchors) == (224, 2, 7000)
    assert ample.image.size > tight.image.size > hopeless.image.size
    assert {(each.fit.mode, each.fit.views) for each in (ample, tight, hopeless)} == {("frozen", 2)}
    assert plan(6000, 3000, 60, gain=3).image.size == 224


def test_a_huge_set_keeps_the_full_picture_and_the_second_view():
    huge = plan(70_000, 30_000, 300, gain=3)
    assert (huge.fit.mode, huge.image.size, huge.fit.views) == ("frozen", 224, 2)


def test_a_normalisation_that_is_learnt_takes_fine_tuning():
    tuned = plan(6000, 3000, 570, normalize="mean")
    assert (tuned.fit.mode, tuned.head) == ("finetune", "softmax")


def test_a_gan_is_tried_for_a_scarce_class_when_there_is_time():
    assert plan(360, 40, 590, folds=5).balance == "trial"
    assert plan(360, 40, 100, folds=5).balance == plan(200, 200, 590, folds=5).balance == "weights"


def test_a_gpu_gets_a_larger_plan_and_the_users_keys_stand():
    assert "+" in plan(6000, 3000, 3000, cuda=True).backbone
    assert "+" not in plan(70_000, 30_000, 30_000, cuda=True).backbone
    own = plan(6000, 3000, 570, size=96, bands=3)
    assert (own.image.size, own.net.bands) == (96, 3)
