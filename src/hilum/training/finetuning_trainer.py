"""Fine-tuning a whole PyTorch classifier."""

import copy

import numpy as np

from hilum.clock import Deadline
from hilum.nets.classifier import Classifier
from hilum.recipes.schema import Recipe
from hilum.training import loop
from hilum.training.examples import Examples
from hilum.training.feature_cache import FeatureCache
from hilum.training.features import extract, films_a_second
from hilum.training.finetune import FinetuneJob
from hilum.training.heads import fit_head_on
from hilum.training.session import Session
from hilum.training.torch_classifier import TorchClassifier, new_classifier, sample_weights, weights_by_row
from hilum.training.trainer import TrainingSet

WATCHED = 192  # the most validation films that are looked at during training
FILMS_FOR_NORMALISATION = 256


class FinetuningTrainer:
    def __init__(self, recipe: Recipe, examples: Examples, session: Session) -> None:
        self.recipe, self.examples, self.session, self.machine = recipe, examples, session, session.machine
        self.hardware = str(self.machine)
        self.features: FeatureCache | None = None
        self.untrained = new_classifier(recipe, examples, session)
        self.films_a_second = self.machine.once(lambda: films_a_second(self.untrained, self.machine))

    def fit(self, stage: str, training: TrainingSet, until: Deadline) -> TorchClassifier:
        recipe, examples, seed = self.recipe, self.examples, self.session.seed
        net, random = copy.deepcopy(self.untrained), np.random.default_rng(seed)
        if recipe.image.is_learnt:
            sample = np.random.default_rng(seed).permutation(examples.real(training.rows))[:FILMS_FOR_NORMALISATION]
            net.normalize.fit(self.machine.tensor(examples.inputs(sample)))
        if recipe.fit.head_first:
            self._fit_head_first(net, training, random)

        watched = examples.sample(training.val, WATCHED, random)
        weights = weights_by_row(examples, training)
        weights /= weights[training.rows].mean()  # so that the learning rate means the same with any weights
        job = FinetuneJob(net, examples, watched, weights, recipe, self.machine)
        history = loop.run(stage, job, training.rows, recipe.fit, self.session, until)
        history.sizes = job.sizes
        net.zero_grad()

        fitted = TorchClassifier(
            net, examples, self.machine, lambda rows: extract(net, examples, rows, self.machine), history
        )
        if recipe.head == "xgboost":
            fitted.add_trees(training, random, seed)
        return fitted

    def _fit_head_first(self, net: Classifier, training: TrainingSet, random: np.random.Generator) -> None:
        # A GAN's samples take part too, since the head does most of a shortened run's learning.
        rows = self.examples.sample(np.unique(training.rows), self.recipe.fit.head_first, random)
        features = extract(net, self.examples, rows, self.machine)
        self.machine.seed(self.session.seed, "head")
        weights = sample_weights(self.examples, training, rows)
        fit_head_on(net.head, features, self.examples, rows, weights, self.recipe.fit)
