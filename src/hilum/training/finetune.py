"""One step of fine-tuning, for the training loop."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hilum.nets.classifier import Classifier
from hilum.recipes.schema import Recipe
from hilum.training import loop
from hilum.training.augment import augment
from hilum.training.examples import Examples
from hilum.training.features import extract, shared_out
from hilum.training.frozen_layers import FrozenLayers, can_skip_frozen_layers
from hilum.training.heads import weighted_loss
from hilum.training.machine import Machine
from hilum.training.validation import validation_scores

LARGEST_GRADIENT = 5.0
CURVE_ONLY_COST = 6  # checks that choose nothing, and only draw the learning curve, are this many times rarer


class FinetuneJob(loop.Job):
    module: Classifier

    def __init__(
        self,
        net: Classifier,
        examples: Examples,
        val: np.ndarray,
        weights: np.ndarray,
        recipe: Recipe,
        machine: Machine,
    ) -> None:
        """`weights` is (examples, questions)."""
        self.module, self.examples, self.val, self.recipe, self.machine = net, examples, val, recipe, machine
        self.weights = weights.astype(np.float32)
        smaller = [size for size in recipe.fit.sizes if size < net.size and net.any_size]
        self.sizes = [*smaller, net.size]

        # A falling rate ends at its best; choosing on a few validation films would only add noise.
        self.keep_best = recipe.fit.decay != "cosine" and len(np.unique(examples.strata[val])) > 1
        self.check_cost = len(val) if self.keep_best else len(val) * CURVE_ONLY_COST

        for backbone in net.parts:
            backbone.freeze(recipe.fit.frozen_stages, net.size)
        norms = [layer for layer in net.modules() if isinstance(layer, nn.BatchNorm2d)]
        self.fixed_norms = [layer for layer in norms if recipe.fit.fixed_norm or not layer.weight.requires_grad]
        self.optimizers = [loop.optimizer_for(net.parameters(), recipe.fit)]
        self.frozen = FrozenLayers(net, examples, machine) if can_skip_frozen_layers(net, recipe) else None

    def step(self, rows: np.ndarray, done: float) -> dict[str, Tensor]:
        self.module.train()
        for layer in self.fixed_norms:
            layer.eval()
        logits = self.module.head(self.frozen.features(rows)) if self.frozen else self._logits(rows, done)
        loss = weighted_loss(self.examples.task, logits, self.examples.targets[rows], self.weights[rows])
        self.machine.gradients(loss, self.optimizers[0])
        nn.utils.clip_grad_norm_(self.module.parameters(), LARGEST_GRADIENT)
        self.optimizers[0].step()
        return {"loss": loss}

    def _logits(self, rows: np.ndarray, done: float) -> Tensor:
        pictures = self.machine.tensor(self.examples.inputs(rows))
        size = self.sizes[int(done * len(self.sizes))]
        if size != self.module.size:
            antialias = self.machine.device.type != "mps"  # Apple GPUs lack it
            pictures = F.interpolate(pictures, size, mode="bilinear", antialias=antialias)
        pictures = augment(pictures, self.recipe.augment)
        with self.machine.autocast():
            return self.module(pictures)

    @torch.no_grad()
    def check(self) -> dict[str, Any]:
        self.module.eval()
        if self.frozen:
            features = shared_out(self.frozen.of_batches, self.module, self.val, self.machine)
        else:
            features = extract(self.module, self.examples, self.val, self.machine)
        logits = self.module.head(torch.from_numpy(features).to(self.machine.device)).cpu().numpy()
        return validation_scores(self.examples.task, logits, self.examples.targets[self.val])
