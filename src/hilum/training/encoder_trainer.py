"""The default trainer: a linear head on Hilum's chest encoder. It needs no torch, and keeps nothing of any film."""

from dataclasses import dataclass, field

import numpy as np

from hilum.anatomy.encoder import ChestEncoder
from hilum.clock import Deadline
from hilum.model.network import EncoderNetwork, Outputs
from hilum.recipes.schema import Recipe
from hilum.threads import CORES, in_workers
from hilum.training.examples import Examples
from hilum.training.feature_cache import FeatureCache
from hilum.training.history import History
from hilum.training.linear_head import fit_linear_head
from hilum.training.session import Session
from hilum.training.trainer import MOST_FILMS_WITH_SHORTCUT, Exported, TrainingSet, measured_speed
from hilum.training.weights import evidence_share
from hilum.words import count

BATCH = 8
# Deviations of the priors on the head's weights. Each finding has a variance of 1, and the general features share 1.
FINDINGS_SPREAD, GENERAL_SPREAD = 0.15, 1.25


class EncoderTrainer:
    def __init__(self, recipe: Recipe, examples: Examples, session: Session) -> None:
        self.recipe, self.examples, self.session = recipe, examples, session
        self.encoder = ChestEncoder()
        processes = session.processes.processes
        self.hardware = f"CPU, {count(CORES, 'thread')}" if processes == 1 else f"{processes} × CPU"
        blank = np.zeros((BATCH, 3, recipe.image.size, recipe.image.size), np.uint8)
        self.films_a_second = measured_speed(lambda: self.encoder.features(blank), BATCH)
        self.cache = FeatureCache(self._extract, self.encoder.width, recipe.fit.views, session)
        self.features: FeatureCache | None = self.cache

    def fit(self, stage: str, training: TrainingSet, until: Deadline) -> "EncoderClassifier":
        examples, views = self.examples, self.cache.views
        # Repeats, copies and further views bring no new evidence, so together they count as the films do.
        films = len(np.unique(examples.real(training.rows)))
        if training.shortcut:
            films = min(films, MOST_FILMS_WITH_SHORTCUT)
        weights = np.tile(training.weights, (views, 1)) * films / (views * len(training.rows))
        targets = np.tile(examples.targets[training.rows], (views, 1))
        spreads = self._spreads(evidence_share(examples, training.rows, training.weights)) / np.sqrt(
            self.recipe.fit.penalty
        )
        head = fit_linear_head(examples.task, self.cache.take_every_view(training.rows), targets, weights, spreads)
        return EncoderClassifier(EncoderNetwork(self.encoder, head), self.cache)

    def _spreads(self, evidence: float) -> np.ndarray:
        """The many general features are what a head overfits with, so they are held tighter when a class is scarce."""
        is_finding = np.arange(self.encoder.width) < len(self.encoder.findings)
        return np.where(is_finding, FINDINGS_SPREAD, GENERAL_SPREAD * np.sqrt(evidence))

    def _extract(self, rows: np.ndarray, view: int) -> np.ndarray:
        """Each process runs every n-th batch."""
        processes = self.session.processes
        starts = range(processes.rank * BATCH, len(rows), processes.processes * BATCH)
        if view:  # on this thread, since torch's random numbers must be drawn in order
            batches = [self._augmented(rows[start : start + BATCH], view) for start in starts]
            features = in_workers(self.encoder.features, batches)
        else:
            features = in_workers(lambda i: self.encoder.features(self.examples.inputs(rows[i : i + BATCH])), starts)
        parts = dict(processes.gather(list(zip(starts, features, strict=True))))
        return np.concatenate([parts[start] for start in sorted(parts)])

    def _augmented(self, rows: np.ndarray, view: int) -> np.ndarray:
        from hilum.training.augment import augment
        from hilum.training.machine import as_bytes

        machine = self.session.machine
        machine.seed(self.session.seed, "view", view, int(rows[0]))
        return as_bytes(augment(machine.tensor(self.examples.inputs(rows)), self.recipe.augment))


@dataclass
class EncoderClassifier:
    network: EncoderNetwork
    cache: FeatureCache
    history: History = field(default_factory=History)

    def outputs(self, rows: np.ndarray) -> Outputs:
        features = self.cache.take(rows)
        return Outputs(self.network.head.logits(features), features)

    def run(self, inputs: np.ndarray, heat: bool = False) -> Outputs:
        return self.network.run(inputs, heat)

    def export(self, train: np.ndarray, check: np.ndarray) -> Exported:
        """It is in its final form already."""
        return Exported(self.network, scorer=self)
