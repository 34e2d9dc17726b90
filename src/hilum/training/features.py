"""Running a backbone over rows of examples."""

import time

import numpy as np
import torch
from torch import Tensor

from hilum.nets.classifier import Classifier
from hilum.recipes.schema import Augment
from hilum.threads import in_threads, in_workers
from hilum.training.augment import augment
from hilum.training.examples import Examples
from hilum.training.machine import Machine, as_bytes
from hilum.training.quantize import Int8


def batch_size(machine: Machine) -> int:
    return 128 if machine.gpu else 16


@torch.no_grad()
def extract(
    net: Classifier,
    examples: Examples,
    rows: np.ndarray,
    machine: Machine,
    change: Augment | None = None,
    int8: Int8 | None = None,
) -> Tensor:
    """Features on the CPU, (rows, features). Processes share the rows, so each is run once."""
    size = batch_size(machine)
    starts = range(machine.rank * size, len(rows), machine.processes * size)
    # Framed ahead on other threads, so that a GPU does not wait for them.
    batches = in_threads(lambda start: examples.framed(rows[start : start + size]), starts, ahead=2)

    def changed(framed: np.ndarray) -> Tensor:
        return augment(machine.tensor(framed), change) if change else machine.tensor(framed)

    def through_torch(framed: np.ndarray) -> Tensor:
        pictures = changed(framed)
        with machine.autocast():
            return net.eval().features(pictures).cpu()

    if int8 and change:  # all at once, since torch's idle threads would spin against the runtime's
        batches = iter([as_bytes(changed(framed)) for framed in batches])
    found = in_workers(int8.features, batches) if int8 else map(through_torch, batches)
    parts = sorted(machine.gather(list(zip(starts, found, strict=True))), key=lambda part: part[0])
    return torch.cat([torch.zeros(0, len(net.head.centre)), *(features for _, features in parts)])


@torch.no_grad()
def films_a_second(net: Classifier, machine: Machine) -> float:
    """How fast the network runs forward here."""
    framed, times = torch.rand(batch_size(machine) // 2, 3, net.size, net.size, device=machine.device), []
    for _ in range(3):
        start = time.monotonic()
        with machine.autocast():
            net.eval().features(framed).cpu()
        times.append(time.monotonic() - start)
    return len(framed) / min(times)
