"""Running a PyTorch backbone over rows of examples."""

import numpy as np
import torch
from torch import Tensor

from hilum.nets.classifier import Classifier
from hilum.recipes.schema import Augment
from hilum.threads import in_threads
from hilum.training.augment import augment
from hilum.training.examples import Examples
from hilum.training.machine import Machine
from hilum.training.trainer import measured_speed


def batch_size(machine: Machine) -> int:
    return 128 if machine.gpu else 16


@torch.no_grad()
def features_of(net: Classifier, pictures: Tensor, machine: Machine) -> np.ndarray:
    with machine.autocast():
        return net.eval().features(pictures).cpu().numpy()


def extract(
    net: Classifier, examples: Examples, rows: np.ndarray, machine: Machine, changes: Augment | None = None
) -> np.ndarray:
    """(rows, features), after random `changes` if any are given. Each process runs every n-th batch."""
    size = batch_size(machine)
    starts = range(machine.rank * size, len(rows), machine.processes * size)
    # Preprocessed ahead on other threads, so that a GPU does not wait for them.
    batches = in_threads(lambda start: examples.inputs(rows[start : start + size]), starts, ahead=2)
    own = []
    for start, inputs in zip(starts, batches, strict=True):
        pictures = machine.tensor(inputs)
        own.append((start, features_of(net, augment(pictures, changes) if changes else pictures, machine)))
    parts = dict(machine.gather(own))
    no_rows = np.zeros((0, len(net.head.centre)), np.float32)
    return np.concatenate([no_rows, *(parts[start] for start in sorted(parts))])


def films_a_second(net: Classifier, machine: Machine) -> float:
    pictures = torch.rand(batch_size(machine) // 2, 3, net.size, net.size, device=machine.device)
    return measured_speed(lambda: features_of(net, pictures, machine), len(pictures))
