"""A fitted PyTorch classifier: asking it, and exporting it. The frozen and the fine-tuning trainer both make one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch

from hilum.model.network import ExportedNetwork, Outputs
from hilum.model.trees import Trees
from hilum.nets.classifier import Classifier, Explained
from hilum.recipes.schema import Recipe
from hilum.training import quantize
from hilum.training.examples import Examples
from hilum.training.export import classifier_graph, exporting
from hilum.training.features import batch_size, features_of
from hilum.training.heads import fit_trees
from hilum.training.history import History
from hilum.training.machine import Machine
from hilum.training.scorers import NetworkScorer
from hilum.training.session import Session
from hilum.training.trainer import Exported, TrainingSet

TREE_ROWS = 4000  # the most that XGBoost is fitted on
HEAD_BATCH = 512


def new_classifier(recipe: Recipe, examples: Examples, session: Session) -> Classifier:
    """With nothing learnt yet, on the device."""
    session.machine.seed(session.seed)
    net = Classifier(recipe, len(examples.task.names), independent=examples.task.findings)
    with exporting():  # a backbone that cannot be saved is refused now, and not after its training
        ExportedNetwork(classifier_graph(net))
    return session.machine.place(net)


@dataclass
class TorchClassifier:
    net: Classifier
    examples: Examples
    machine: Machine
    features_of_rows: Callable[[np.ndarray], np.ndarray]
    history: History = field(default_factory=History)
    trees: bytes | None = None

    def outputs(self, rows: np.ndarray) -> Outputs:
        return self._from_features(self.features_of_rows(rows))

    @torch.no_grad()
    def run(self, inputs: np.ndarray, heat: bool = False) -> Outputs:
        batches = self.machine.tensor(inputs).split(batch_size(self.machine))
        outputs = self._from_features(np.concatenate([features_of(self.net, b, self.machine) for b in batches]))
        if not heat:
            return outputs
        explained = Explained(self.net).eval()
        return outputs._replace(heat=np.concatenate([explained(batch)[2].cpu().numpy() for batch in batches]))

    def add_trees(self, training: TrainingSet, random: np.random.Generator, seed: int) -> None:
        """Put XGBoost, fitted on the pooled features, in place of the head."""
        examples = self.examples
        shown = examples.sample(training.rows, TREE_ROWS, random)
        features, labels = self.outputs(shown).features, examples.strata[shown]
        weights = sample_weights(examples, training, shown)[:, 0]
        self.trees = self.machine.once(lambda: fit_trees(features, labels, weights, seed))

    def export(self, train: np.ndarray, check: np.ndarray) -> Exported:
        graph, note = classifier_graph(self.net), ""
        small = None
        if len(check) >= quantize.FEWEST_CHECKED and not self.trees:
            random = np.random.default_rng(0)
            ranges = self.examples.sample(self.examples.real(train), quantize.FILMS_FOR_RANGES, random)
            check = np.random.default_rng(0).permutation(check)[: quantize.MOST_CHECKED]
            small, note = quantize.checked(self.net, graph, self.examples.inputs(ranges), self.examples.inputs(check))
        network = ExportedNetwork(small or graph, self.trees)
        return Exported(network, NetworkScorer(network, self.examples.inputs), small is not None, note)

    @torch.no_grad()
    def _from_features(self, features: np.ndarray) -> Outputs:
        pooled = torch.from_numpy(features)
        channels = self.net.eval().channels(pooled).numpy()
        if self.trees:
            return Outputs(Trees(self.trees).logits(channels), channels)
        logits = [self.net.head(part.to(self.machine.device)).cpu() for part in pooled.split(HEAD_BATCH)]
        return Outputs(torch.cat(logits).numpy(), channels)


def weights_by_row(examples: Examples, training: TrainingSet) -> np.ndarray:
    """The training set's weights, to be looked up by the examples' rows."""
    weights = np.zeros(examples.targets.shape)
    weights[training.rows] = training.weights
    return weights


def sample_weights(examples: Examples, training: TrainingSet, sample: np.ndarray) -> np.ndarray:
    """Weights under which a sample, drawn from the classes in turn, stands for the whole training set."""
    labels = examples.strata
    in_training, in_sample = np.bincount(labels[training.rows]), np.bincount(labels[sample])
    stands_for = in_training[labels[sample]] / in_sample[labels[sample]]
    return weights_by_row(examples, training)[sample] * stands_for[:, None]
