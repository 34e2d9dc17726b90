"""The record of one stage of training."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class History:
    steps: list[int] = field(default_factory=list)  # taken in each round
    points: list[dict[str, Any]] = field(default_factory=list)  # at each check: images seen, mean losses, scores
    planned: int = 0  # steps in the full schedule
    stopped_early: bool = False
    kept_best: bool = False  # whether it ended on the weights with the lowest validation loss
    sizes: list[int] = field(default_factory=list)  # of a classifier's pictures, in the order that they were shown

    @property
    def cut_short(self) -> bool:
        """Whether the time limit ended it."""
        return sum(self.steps) < self.planned and not self.stopped_early
