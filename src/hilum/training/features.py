"""Running a PyTorch backbone over rows of examples."""

from collections.abc import Callable, Iterable, Iterator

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
    """(rows, features), after random `changes` if any are given."""

    # Preprocessed ahead on other threads, so that a GPU does not wait for them.
    def of_batches(batches: list[np.ndarray]) -> Iterator[np.ndarray]:
        for inputs in in_threads(examples.inputs, batches, ahead=2):
            pictures = machine.tensor(inputs)
            yield features_of(net, augment(pictures, changes) if changes else pictures, machine)

    return shared_out(of_batches, net, rows, machine)


def shared_out(
    of_batches: Callable[[list[np.ndarray]], Iterable[np.ndarray]], net: Classifier, rows: np.ndarray, machine: Machine
) -> np.ndarray:
    """The features of all the rows. Each process hands every n-th batch of them to `of_batches`."""
    size = batch_size(machine)
    starts = range(machine.rank * size, len(rows), machine.processes * size)
    own = of_batches([rows[start : start + size] for start in starts])
    parts = dict(machine.gather(list(zip(starts, own, strict=True))))
    no_rows = np.zeros((0, len(net.head.centre)), np.float32)
    return np.concatenate([no_rows, *(parts[start] for start in sorted(parts))])


def films_a_second(net: Classifier, machine: Machine) -> float:
    pictures = torch.rand(batch_size(machine) // 2, 3, net.size, net.size, device=machine.device)
    return measured_speed(lambda: features_of(net, pictures, machine), len(pictures))
