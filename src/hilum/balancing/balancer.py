"""What a balancer is given, and what it gives back. tests/balancing holds every balancer to this contract."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from hilum.clock import Deadline
from hilum.planning.budget import Budget
from hilum.planning.plan import Plan
from hilum.report.content import GanReport
from hilum.stack import Stack
from hilum.training.examples import Examples
from hilum.training.history import History
from hilum.training.session import Session
from hilum.training.trainer import Fitted, Trainer, TrainingSet
from hilum.training.weights import loss_weights, priors


def _nothing(rows: np.ndarray) -> np.ndarray:
    return rows[:0]


@dataclass(frozen=True, eq=False)
class Balance:
    """How one fold is trained. Rows are those of the examples."""

    rows: np.ndarray  # the training films that are kept
    weighted: bool  # whether the loss evens out the classes and the sites
    extra_rows: Callable[[np.ndarray], np.ndarray] = _nothing  # to add to any set of films that is fitted on
    # With a GAN:
    undersampled: int = 0  # the training films that are not kept
    samples: int = 0
    chests: float = 1  # the share of them that pass as chests, in the worst class
    gan_start: str = ""  # as `gan.start` names it
    gan_histories: Sequence[History] = ()
    gan_report: GanReport | None = None
    # Films that a GAN learnt from or a choice was made on. They cannot calibrate, even out of fold.
    cannot_calibrate: np.ndarray = field(default_factory=lambda: np.zeros(0, int))


@dataclass(frozen=True, eq=False)
class TrainingPart:
    """The films of one fold that may be learnt from. Its calibration and test films are not here."""

    stage: str  # names the fold's checkpoints
    rows: np.ndarray
    val: np.ndarray
    shortcut: bool  # whether these films' labels were found to be guessable without the lungs
    whole_films: Stack  # by row, before any preprocessing, for a GAN to learn from
    plan: Plan
    trainer: Trainer
    session: Session
    small: bool = True  # whether the fold has few training films, before any undersampling
    judge_gan: bool = False  # whether the report wants a GAN's samples judged

    @property
    def examples(self) -> Examples:
        return self.trainer.examples

    def fit(self, rows: np.ndarray, balance: Balance, until: Deadline, suffix: str = "") -> "FitWithPriors":
        """A classifier fitted on these films, and on whatever the balance adds to them."""
        rows = np.concatenate([rows, balance.extra_rows(rows)])
        weights = loss_weights(self.examples, rows, balance.weighted)
        fitted = self.trainer.fit(self.stage + suffix, TrainingSet(rows, weights, self.val, self.shortcut), until)
        return FitWithPriors(fitted, priors(self.examples, rows, weights))


@dataclass(frozen=True)
class FitWithPriors:
    fitted: Fitted
    priors: list[np.ndarray]  # for each question, the shares of its options that training in effect saw


class Balancer:
    description: ClassVar[str]  # for the manual
    methods: ClassVar[str]  # a sentence for the report
    evens_out: ClassVar[bool] = True  # whether rare classes are to be found as often as common ones
    adds_pictures: ClassVar[bool] = False
    needs_torch: ClassVar[bool] = False
    trains_gan: ClassVar[bool] = False
    works_with_findings: ClassVar[bool] = False

    def balance(self, part: TrainingPart, budget: Budget) -> Balance:
        raise NotImplementedError
