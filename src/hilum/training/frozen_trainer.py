"""Fitting a head on a fixed PyTorch backbone."""

import copy

import numpy as np
import torch

from hilum.clock import Deadline
from hilum.recipes.schema import Recipe
from hilum.training.examples import Examples
from hilum.training.feature_cache import FeatureCache
from hilum.training.features import extract, films_a_second
from hilum.training.heads import fit_head_on
from hilum.training.session import Session
from hilum.training.torch_classifier import TorchClassifier, new_classifier
from hilum.training.trainer import TrainingSet


class FrozenTrainer:
    def __init__(self, recipe: Recipe, examples: Examples, session: Session) -> None:
        self.recipe, self.examples, self.seed, self.machine = recipe, examples, session.seed, session.machine
        self.hardware = str(self.machine)
        self.untrained = new_classifier(recipe, examples, session)
        if self.machine.bf16:
            self._round_to_bf16()
        self.films_a_second = self.machine.once(lambda: films_a_second(self.untrained, self.machine))
        self.cache = FeatureCache(self._extract, len(self.untrained.head.centre), recipe.fit.views, session)
        self.features: FeatureCache | None = self.cache

    def fit(self, stage: str, training: TrainingSet, until: Deadline) -> TorchClassifier:
        backbones = self.untrained.backbones
        net = copy.deepcopy(self.untrained, memo={id(backbones): backbones})  # only the head is copied
        self.machine.seed(self.seed, "head")
        features = self.cache.take_every_view(training.rows)
        fit_head_on(net.head, features, self.examples, training.rows, training.weights, self.recipe.fit)
        fitted = TorchClassifier(net, self.examples, self.machine, self.cache.take)
        if self.recipe.head == "xgboost":
            fitted.add_trees(training, np.random.default_rng(self.seed), self.seed)
        return fitted

    def _extract(self, rows: np.ndarray, view: int) -> np.ndarray:
        self.machine.seed(self.seed, "view", view, int(rows[0]), self.machine.rank)
        changes = self.recipe.augment if view else None
        return extract(self.untrained, self.examples, rows, self.machine, changes)

    def _round_to_bf16(self) -> None:
        """Features are made in bf16 here, so the weights that are exported must be the ones that made them."""
        for layer in self.untrained.backbones.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
                layer.bfloat16().float()
