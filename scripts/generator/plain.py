"""Starting weights for a paper's plain generator, which would otherwise need hours before it drew a chest.

It first imitates Hilum's own generator, which is quick but blurred. Assisted training on real films then sharpens it.
"""

import numpy as np
import torch

from hilum.clock import Deadline
from hilum.nets.gan import Generator, latent_length
from hilum.nets.portable import resize_area
from hilum.recipes.schema import Gan
from hilum.synthesis.start import start_generator
from hilum.synthesis.trainer import GanJob
from hilum.training import loop

SCHEDULE = {"assisted": True, "decay": "cosine", "epochs": 1e6}
IMITATING = SCHEDULE | {"rate": 4e-3, "momentum": 0.9, "batch": 16, "max_steps": 1000}
SHARPENING = SCHEDULE | {"rate": 1e-3, "momentum": 0.0, "batch": 8, "max_steps": 2000, "layout": 20}
EXAMPLES = 8192
EDGE_WEIGHT = 2  # of the differences between neighbouring pixels, which a chequerboard would spoil


@torch.no_grad()
def examples_to_imitate(machine):
    """Latents, and the shipped generator's films for them."""
    teacher = Generator(Gan(), 1)
    start_generator(teacher)
    machine.place(teacher).eval()
    machine.seed("examples")
    latents = torch.randn(EXAMPLES, latent_length(Gan())).to(machine.device)
    with machine.autocast():
        return latents, torch.cat([teacher(some, _one_class(some)) for some in latents.split(16)])


def _one_class(latents):
    return latents.new_zeros(len(latents), dtype=torch.long)


class ImitationJob(loop.Job):
    def __init__(self, examples, spec, session):
        self.spec, self.machine = spec, session.machine
        self.latents, self.films = examples[0], resize_area(examples[1], spec.size)
        self.machine.seed(session.seed)
        self.module = self.machine.place(Generator(spec, 1))
        self.optimizers = [loop.optimizer_for(self.module.parameters(), spec)]

    def step(self, rows, done):
        _, loss = self.imitate(rows)
        self.machine.update(loss, self.optimizers[0])
        return {"loss": loss}

    def imitate(self, rows):
        """The generator's films for these examples, and how far they are from them."""
        known = self.latents[rows]
        latents = torch.cat([known, torch.randn(len(rows), self.spec.latent - known.shape[1]).to(known)], 1)
        with self.machine.autocast():
            films = self.module(latents, _one_class(latents))
        error = films - self.films[rows]
        edge_error = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
        return films, error.abs().mean() + EDGE_WEIGHT * edge_error


class SharpeningJob(GanJob):
    """The generator goes on imitating, in place of drawing layouts. Otherwise all its chests get the same ribs."""

    def __init__(self, films, imitation, spec, session):
        super().__init__(films, np.zeros(len(films), np.int64), 1, spec, session)
        for generator in (self.generator, self.average):
            generator.load_state_dict(imitation.module.state_dict())
        self.imitation, imitation.module = imitation, self.generator

    def generate(self, rows, real, labels):
        return self.imitation.imitate(torch.randint(EXAMPLES, (len(rows),)))


def pretrained(name, spec, examples, films, rows, session):
    imitating, sharpening = spec.model_copy(update=IMITATING), spec.model_copy(update=SHARPENING)
    imitation = ImitationJob(examples, imitating, session)
    loop.run(f"{name}-imitating", imitation, np.arange(EXAMPLES), imitating, session, Deadline())
    job = SharpeningJob(films, imitation, sharpening, session)
    loop.run(f"{name}-sharpening", job, rows, sharpening, session, Deadline())
    return job.average
