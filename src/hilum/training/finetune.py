"""Fine-tuning the whole classifier."""

from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn import functional as F

from hilum.nets.classifier import Classifier
from hilum.recipes.schema import Recipe
from hilum.training import loop
from hilum.training.augment import augment
from hilum.training.examples import Examples
from hilum.training.features import extract
from hilum.training.machine import Machine


def even_loss(logits: Tensor, labels: np.ndarray) -> float:
    """Cross-entropy with every class counting the same."""
    losses = F.cross_entropy(logits, torch.from_numpy(labels), reduction="none").numpy()
    return float(np.mean([losses[labels == label].mean() for label in np.unique(labels)]))


def validation_point(logits: Tensor, labels: np.ndarray) -> dict[str, Any]:
    present, chances = np.unique(labels), logits.log_softmax(1).nan_to_num().numpy()
    if len(present) < 2:
        return {}
    auc = np.mean([roc_auc_score(labels == label, chances[:, label]) for label in present])
    return {"val_loss": even_loss(logits, labels), "val_auc": float(auc)}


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
        self.module, self.examples, self.val, self.recipe, self.machine = net, examples, val, recipe, machine
        self.weights = torch.tensor(weights, dtype=torch.float32, device=machine.device)
        self.sizes = [size for size in recipe.fit.sizes if size < net.size and net.any_size] + [net.size]
        # A falling rate ends at its best; choosing on a few validation films would only add noise.
        self.keep_best = recipe.fit.decay != "cosine" and len(np.unique(examples.labels[val])) > 1
        self.check_cost = len(val) * (1 if self.keep_best else 6)
        for backbone in net.parts:
            backbone.freeze(recipe.fit.frozen_stages, net.size)
        self.fixed = [
            layer
            for layer in net.modules()
            if isinstance(layer, nn.BatchNorm2d) and (recipe.fit.fixed_norm or not layer.weight.requires_grad)
        ]
        self.optimizers = [loop.optimizer_for(net.parameters(), recipe.fit)]

    def step(self, rows: np.ndarray, done: float) -> dict[str, Tensor]:
        self.module.train()
        for layer in self.fixed:
            layer.eval()
        framed = self.machine.tensor(self.examples.framed(rows))
        if (size := self.sizes[int(done * len(self.sizes))]) != self.module.size:
            framed = F.interpolate(framed, size, mode="bilinear", antialias=self.machine.device.type != "mps")
        framed = augment(framed, self.recipe.augment)
        labels = torch.from_numpy(self.examples.labels[rows]).to(framed.device)
        with self.machine.autocast():
            logits = self.module(framed)
        loss = (F.cross_entropy(logits, labels, reduction="none") * self.weights[labels]).mean()
        self.machine.gradients(loss, self.optimizers[0])
        nn.utils.clip_grad_norm_(self.module.parameters(), 5.0, foreach=True)
        self.optimizers[0].step()
        return {"loss": loss}

    @torch.no_grad()
    def check(self) -> dict[str, Any]:
        features = extract(self.module, self.examples, self.val, self.machine)
        logits = self.module.head.eval()(features.to(self.machine.device)).cpu()
        return validation_point(logits, self.examples.labels[self.val])
