import numpy as np
import pytest
import torch

from hilum import recipes
from hilum.evaluation.task import Task
from hilum.nets.classifier import Classifier
from hilum.training import frozen_layers
from hilum.training.examples import Examples
from hilum.training.finetune import FinetuneJob
from hilum.training.machine import this_machine

PICTURES = np.random.default_rng(0).integers(256, size=(6, 3, 64, 64), dtype=np.uint8)


def job_for(settings):
    recipe, rows = recipes.load("dcgan-vgg16", {"weights": "random", "image.size": 64} | settings), np.arange(6)
    examples = Examples(lambda some: PICTURES[some], Task(("a", "b")), rows[:, None] % 2, rows, 0 * rows, rows < 0)
    net = this_machine().place(Classifier(recipe, 2))
    return FinetuneJob(net, examples, rows, np.ones((6, 1)), recipe, this_machine())


@pytest.mark.parametrize(("backbone", "room"), [("vgg16", 1 << 30), ("resnet18", 1 << 30), ("resnet18", 1)])
def test_stored_maps_give_the_networks_own_features_as_it_learns(backbone, room, monkeypatch):
    monkeypatch.setattr(frozen_layers, "MOST_BYTES", room)
    job, machine = job_for({"backbone": backbone}), this_machine()
    for rows in (np.array([3, 0, 3]), np.array([5, 3, 1, 0])):
        job.step(rows, 0)
        job.module.eval()
        with machine.autocast():
            expected = job.module.features(machine.tensor(PICTURES[rows]))
        torch.testing.assert_close(job.frozen.features(rows), expected, rtol=0, atol=0.02 * expected.max().item())
    assert len(job.frozen.places) == (1 if room == 1 else 4)


def test_nothing_is_stored_when_the_pictures_change():
    assert job_for({"backbone": "resnet18", "augment.flip": True}).frozen is None
