"""What a trainer is. There are three, and tests/training/test_trainers.py holds them to this contract.

| Trainer | File | Fits |
|---|---|---|
| `EncoderTrainer` | encoder_trainer.py | A linear head on Hilum's chest encoder, without torch |
| `FrozenTrainer` | frozen_trainer.py | A head on a fixed PyTorch backbone |
| `FinetuningTrainer` | finetuning_trainer.py | A whole PyTorch network |
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hilum.clock import Deadline
from hilum.model.network import Network, Outputs
from hilum.nets.registry import ENCODER
from hilum.recipes.schema import Recipe
from hilum.training.examples import Examples
from hilum.training.feature_cache import FeatureCache
from hilum.training.history import History
from hilum.training.session import Session

# Past this, further films chiefly teach a head the shortcut. It was chosen on the tasks of benchmarks/hospitals.py.
MOST_FILMS_WITH_SHORTCUT = 600


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a trainer may learn from. No film that will score the result is in it."""

    rows: np.ndarray  # of the examples; a row may repeat
    weights: np.ndarray  # (rows, questions)
    val: np.ndarray  # rows that are only watched, for the learning curves and for stopping
    shortcut: bool  # whether these films' labels were found to be guessable without the lungs


class Scorer(Protocol):
    """A fitted classifier, ready to be asked."""

    def outputs(self, rows: np.ndarray) -> Outputs:
        """For rows of the examples, without heat maps."""

    def run(self, inputs: np.ndarray, heat: bool = False) -> Outputs:
        """For any preprocessed pictures."""


@dataclass(frozen=True)
class Exported:
    """A classifier in the form that is saved."""

    network: Network
    scorer: Scorer  # gives just what `network` gives
    int8: bool = False
    note: str = ""  # for the methods text: what the int8 check found


class Fitted(Scorer, Protocol):
    history: History

    def export(self, train: np.ndarray, check: np.ndarray) -> Exported:
        """It may be quantised, with ranges from the `train` rows, if there are enough `check` rows to test that."""


class Trainer(Protocol):
    examples: Examples
    features: FeatureCache | None  # of a frozen backbone, on which a further fit costs next to nothing
    films_a_second: float  # through the network, forward
    hardware: str

    def fit(self, stage: str, training: TrainingSet, until: Deadline) -> Fitted:
        """A new classifier, which owes nothing to earlier calls. `stage` names its checkpoints."""


def trainer_for(recipe: Recipe, examples: Examples, session: Session) -> Trainer:
    """Each is imported when it is wanted, since two of them load torch."""
    if recipe.backbone == ENCODER:
        from hilum.training.encoder_trainer import EncoderTrainer

        return EncoderTrainer(recipe, examples, session)
    if recipe.fit.mode == "frozen":
        from hilum.training.frozen_trainer import FrozenTrainer

        return FrozenTrainer(recipe, examples, session)
    from hilum.training.finetuning_trainer import FinetuningTrainer

    return FinetuningTrainer(recipe, examples, session)


def measured_speed(run_batch: Callable[[], object], films: int) -> float:
    """Films a second, from the quickest of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()  # the monotonic clock ticks only 64 times a second on Windows
        run_batch()
        times.append(time.perf_counter() - start)
    return films / max(min(times), 1e-6)
