"""Pretraining Hilum's own GAN on the encoder's corpus, conditioned on each film's traits."""

import numpy as np
from torch import nn

from hilum.clock import Deadline
from hilum.nets.gan import THUMBNAIL_SIDE
from hilum.recipes.schema import Gan
from hilum.synthesis.layouts import Whitened, layouts_of
from hilum.synthesis.trainer import GanJob
from hilum.training import loop

SPEC = Gan(start="random", decay="cosine", batch=16, max_steps=10_000)
FIRST_TRAIT = THUMBNAIL_SIDE**2  # a latent holds a layout, then the traits, and then noise
LONG_AVERAGE = 0.997


class ConditionalJob(GanJob):
    """The traits take the place of a class: they are part of the latent, and the discriminator is told them."""

    def __init__(self, films, traits, session):
        super().__init__(films, np.zeros(len(films), np.int64), 1, SPEC, session)
        self.traits = Whitened(traits)
        self.layouts = layouts_of(films, traits, SPEC.latent)
        for head in self.discriminator.heads:
            head.label = nn.Linear(traits.shape[1], head.label.embedding_dim, bias=False)
            nn.init.zeros_(head.label.weight)
        self.machine.place(self.discriminator)
        self.optimizers[1] = loop.optimizer_for(self.discriminator.parameters(), SPEC)

    def conditions(self, rows, labels):
        return self.traits.codes[rows].to(self.machine.device) / self.traits.codes.shape[1] ** 0.5

    def random_latents(self, rows):
        latents, traits = super().random_latents(rows), self.traits.latents(rows)
        latents[:, FIRST_TRAIT : FIRST_TRAIT + traits.shape[1]] = traits
        return latents

    def average_decay(self, done):
        return LONG_AVERAGE if done > 0.25 else super().average_decay(done)


def pretrained(films, traits, rows, session):
    job = ConditionalJob(films, traits, session)
    loop.run("generator", job, rows, SPEC, session, Deadline())
    return job
