"""Training a generator against its discriminator."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from hilum.anatomy.graph import resized
from hilum.nets.gan import Discriminator, Generator, latent_length, start_as_dcgan
from hilum.nets.portable import resize_area
from hilum.recipes.schema import Augment, Gan
from hilum.stack import Stack
from hilum.synthesis.layouts import layouts_of
from hilum.synthesis.start import start_discriminator, start_generator
from hilum.training import loop
from hilum.training.augment import augment

# Applied to real and generated films alike, so that the discriminator cannot learn a few dozen images by heart.
# There is no flip, since the generator could then put the heart on either side.
JITTER = Augment(rotate=10, zoom=0.16, stretch=0.06, shift=0.1, brightness=0.1, contrast=0.25)
LAYOUT_SIDE = 16
LAYOUT_SHARE = 0.4  # of a batch's latents come from real films' layouts; the rest are random, as in sampling
# The moving average's decay begins at the first, and has risen by the second halfway through training.
AVERAGE_DECAY, AVERAGE_DECAY_RISE = 0.95, 0.04
# The shipped generator knows no classes. At its own rate, minutes would pass before samples looked like their class.
LABEL_RATE = 0.04
PREVIEWS = 4  # samples of each class kept at each check


class GanJob(loop.Job):
    """`average` is the generator to sample from: a moving average of the trained one's weights."""

    def __init__(self, films: Stack, labels: np.ndarray, classes: int, spec: Gan, session: loop.Session) -> None:
        self.films, self.labels, self.classes, self.spec = films, labels, classes, spec
        self.machine = session.machine
        self.machine.seed(session.seed)
        self.generator, self.discriminator = Generator(spec, classes), Discriminator(spec, classes)
        if spec.as_published:
            start_as_dcgan(self.generator)
            start_as_dcgan(self.discriminator)
        elif spec.start != "random":
            start_generator(self.generator)
            start_discriminator(self.discriminator, spec)
        self.average = copy.deepcopy(self.generator).requires_grad_(False).eval()

        parts = {"generator": self.generator, "discriminator": self.discriminator, "average": self.average}
        self.module = self.machine.place(nn.ModuleDict(parts))
        for network in self.discriminator.feature_networks:
            self.machine.place(network)
        self.optimizers = [self._generator_optimizer(), loop.optimizer_for(self.discriminator.parameters(), spec)]
        self.layouts = None
        if spec.layout and not spec.as_published:
            self.layouts = layouts_of(films, np.eye(classes)[labels], spec.latent)
        self.preview_latents = torch.randn(PREVIEWS, latent_length(spec)).repeat(classes, 1).to(self.machine.device)

    def _generator_optimizer(self) -> torch.optim.Optimizer:
        label = self.generator.label.weight
        optimizer = loop.optimizer_for((each for each in self.generator.parameters() if each is not label), self.spec)
        speed = 1 if self.spec.as_published or self.classes == 1 else LABEL_RATE / self.spec.rate
        optimizer.add_param_group({"params": [label], "speed": speed})
        return optimizer

    def step(self, rows: np.ndarray, done: float) -> dict[str, Tensor]:
        real = self.machine.tensor(np.stack([resized(film, self.spec.size) for film in self.films.take(rows)]))
        labels = torch.from_numpy(self.labels[rows]).to(self.machine.device)
        fake, layout_loss = self.generate(rows, real, labels)
        conditions = self.conditions(rows, labels)
        if not self.spec.as_published:
            real, fake = augment(real, JITTER), augment(fake, JITTER)

        # One pass over the fakes gives both networks their gradients.
        with self.machine.autocast(), parametrize.cached():
            real_scores, fake_scores = self.discriminator(real, conditions), self.discriminator(fake, conditions)
        discriminator_loss = self._discriminator_loss(real_scores, fake_scores)
        generator_loss = self._generator_loss(fake_scores)

        # The discriminator steps last, because the generator's gradients need its weights unchanged.
        generator_optimizer, discriminator_optimizer = self.optimizers
        self.machine.gradients(discriminator_loss, discriminator_optimizer, retain=True)
        self.machine.update(generator_loss + self.spec.layout * layout_loss, generator_optimizer)
        discriminator_optimizer.step()
        if not self.spec.as_published:
            self._update_average(self.average_decay(done))
        return {"generator": generator_loss, "discriminator": discriminator_loss}

    def conditions(self, rows: np.ndarray, labels: Tensor) -> Tensor:
        """What the discriminator is told of these films, and of the fakes that stand for them."""
        return labels

    def random_latents(self, rows: np.ndarray) -> Tensor:
        return torch.randn(len(rows), latent_length(self.spec))

    def average_decay(self, done: float) -> float:
        return AVERAGE_DECAY + AVERAGE_DECAY_RISE * min(1.0, 2 * done)

    def generate(self, rows: np.ndarray, real: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """A batch of fakes, and how far those that were given a real film's layout are from that layout."""
        latents = self.random_latents(rows)
        guided = max(1, int(len(rows) * LAYOUT_SHARE))
        if self.layouts:
            layouts = self.layouts.latents(rows[:guided])
            latents[:guided, : layouts.shape[1]] = layouts
        with self.machine.autocast():
            fake = self.generator(latents.to(real.device), labels)
        if not self.layouts:
            return fake, real.new_zeros(())
        return fake, resize_area((fake - real)[:guided], LAYOUT_SIDE).abs().mean()

    def _discriminator_loss(self, real_scores: list[Tensor], fake_scores: list[Tensor]) -> Tensor:
        """The papers' binary cross-entropy, or else a hinge loss, averaged over the heads."""
        losses = []
        for real, fake in zip(real_scores, fake_scores, strict=True):
            if self.spec.as_published:
                losses.append(F.softplus(-real).mean() + F.softplus(fake).mean())
            else:
                losses.append((1 - real).relu().mean() + (1 + fake).relu().mean())
        return torch.stack(losses).mean()

    def _generator_loss(self, fake_scores: list[Tensor]) -> Tensor:
        losses = [F.softplus(-fake) if self.spec.as_published else -fake for fake in fake_scores]
        return torch.stack([loss.mean() for loss in losses]).mean()

    @torch.no_grad()
    def _update_average(self, decay: float) -> None:
        averaged, current = self.average.state_dict(), self.generator.state_dict()
        for name, value in averaged.items():
            if value.is_floating_point():
                value.lerp_(current[name], 1 - decay)

    @torch.no_grad()
    def check(self) -> dict[str, Any]:
        if self.spec.as_published:  # the papers have no moving average, so theirs is a copy, which is made only now
            self._update_average(0)
        labels = torch.arange(self.classes, device=self.machine.device).repeat_interleave(PREVIEWS)
        films = self.average(self.preview_latents, labels)[:, 0]
        return {"samples": (films * 255).byte().cpu()}
