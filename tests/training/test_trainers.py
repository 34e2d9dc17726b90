"""The contract that every trainer keeps, for classes and for findings."""

import cv2
import numpy as np
import pytest
from support import QUICK, TUNED

from hilum import recipes
from hilum.anatomy.lungs import LungFinder, usable
from hilum.clock import Deadline
from hilum.evaluation.task import UNKNOWN, Task
from hilum.images import read_film
from hilum.planning.plan import preprocessing_of
from hilum.planning.planner import Workload, make_plan
from hilum.training.examples import Examples
from hilum.training.session import Session
from hilum.training.trainer import TrainingSet, measured_speed, trainer_for
from hilum.training.validation import validation_scores
from hilum.training.weights import loss_weights

TRAINERS = {
    "EncoderTrainer": {},
    "FrozenTrainer": QUICK | {"views": 1},
    "FinetuningTrainer": TUNED | {"fit.max_steps": 3, "fit.head_first": 48, "fit.fixed_norm": True, "rate": 1e-5},
}


@pytest.fixture(scope="module")
def chests(films):
    """Films with and without opacities, of which every other one also has a mass."""
    paths = sorted(films.glob("*/*"))[16:]
    pixels = np.stack([read_film(path).pixels for path in paths])
    masks = usable(LungFinder().masks(pixels))[0]
    for film in pixels[::2]:
        cv2.circle(film, (80, 110), 24, 230, cv2.FILLED)
    targets = np.column_stack([[path.parent.name == "opacity" for path in paths], np.arange(len(paths)) % 2 == 0])
    return pixels, masks, targets.astype(np.int64)


@pytest.mark.parametrize("findings", [False, True])
@pytest.mark.parametrize("name", TRAINERS)
def test_a_trainer_learns_repeats_and_exports(name, findings, chests):
    pixels, masks, targets = chests
    task = Task(("opacity", "mass"), findings=True) if findings else Task(("no mass", "mass"), positive=1)
    targets = (targets if findings else targets[:, 1:]).copy()
    everyone, session = np.arange(len(pixels)), Session()
    rows, held_out = everyone[everyone // 2 % 4 > 0], everyone[everyone // 2 % 4 == 0]
    if findings:
        targets[rows[::5], 0] = UNKNOWN
    plan = make_plan(recipes.request("auto", TRAINERS[name]), Workload(60, len(rows)), session)

    def preprocess(some):
        return preprocessing_of(plan).apply(pixels[some], masks[some])

    examples = Examples(preprocess, task, targets, everyone, np.zeros_like(everyone), everyone < 0)
    trainer = trainer_for(plan, examples, session)
    assert type(trainer).__name__ == name and trainer.films_a_second > 0
    training = TrainingSet(rows, loss_weights(examples, rows, balanced=True), rows[:8], shortcut=False)
    fitted = trainer.fit("first", training, Deadline())
    outputs = fitted.outputs(held_out)
    assert validation_scores(task, outputs.logits, targets[held_out])["val_auc"] > 0.8

    # A fit owes nothing to an earlier one, or to the labels of rows that it was not given.
    examples.targets[held_out] = 1 - examples.targets[held_out]
    np.testing.assert_allclose(
        trainer.fit("first", training, Deadline()).outputs(held_out).logits, outputs.logits, atol=1e-5
    )

    exported = fitted.export(rows, check=rows[:0])
    for scorer in (fitted, exported.scorer, exported.network):
        again = scorer.run(preprocess(held_out), heat=True)
        np.testing.assert_allclose(again.logits, outputs.logits, atol=0.15)  # the device may compute in bf16
        assert again.heat.shape[:2] == (len(held_out), 2) and again.heat.max() > 0


def test_a_speed_is_finite_on_a_coarse_clock(monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: 15.6e-3)
    assert np.isfinite(measured_speed(lambda: None, 8))
