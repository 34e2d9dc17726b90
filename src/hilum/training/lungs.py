"""Training the U-Net."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hilum.clock import Deadline
from hilum.nets.portable import in_fast_layout
from hilum.nets.unet import UNet
from hilum.recipes.schema import Lungs
from hilum.stack import Stack
from hilum.training import loop
from hilum.training.artefacts import with_artefacts
from hilum.training.export import halved, to_onnx


class LungJob(loop.Job):
    def __init__(self, pairs: Stack, spec: Lungs, session: loop.Session, start: UNet | None = None) -> None:
        self.pairs, self.spec, self.machine = pairs, spec, session.machine
        self.machine.seed(session.seed)
        self.module = self.machine.place(start or UNet(spec))
        self.optimizers = [loop.optimizer_for(self.module.parameters(), spec)]

    def step(self, rows: np.ndarray, done: float) -> dict[str, Tensor]:
        batch = self.machine.tensor(self.pairs.take(rows))
        if self.spec.hardships:
            batch = with_artefacts(batch, self.spec.hardships)
        films, masks = batch[:, :1], batch[:, 1:]
        self.module.train()
        with self.machine.autocast():
            logits = self.module(in_fast_layout(films)).float()
        dice = soft_dice(logits.sigmoid(), masks)
        loss = F.binary_cross_entropy_with_logits(logits, masks) + 1 - dice.mean()
        self.machine.update(loss, self.optimizers[0])
        return {"loss": loss}


def soft_dice(predicted: Tensor, masks: Tensor) -> Tensor:
    """One score for each film. Adding 1 above and below keeps it defined for an empty mask."""
    overlap = (predicted * masks).sum((1, 2, 3))
    total = (predicted + masks).sum((1, 2, 3))
    return (2 * overlap + 1) / (total + 1)


def train_unet(
    pairs: Stack, rows: np.ndarray, spec: Lungs, session: loop.Session, until: Deadline
) -> tuple[torch.nn.Module, loop.History]:
    """`pairs` holds (2, s, s) rows: a film and its mask."""
    job = LungJob(pairs, spec, session)
    return job.module, loop.run("lungs", job, rows, spec, session, until)


def lung_graph(unet: torch.nn.Module, spec: Lungs) -> bytes:
    return halved(to_onnx(unet, torch.zeros(1, 1, spec.size, spec.size), ["lungs"]))
